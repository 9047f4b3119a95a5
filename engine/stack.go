package engine

// presize grows a new goroutine's stack in one step, while there is nothing on
// it to copy. Left to double on demand, it costs a short run a tenth of its time.
//
//go:noinline
func presize() {
	var frame [4 << 10]byte
	keep(&frame)
}

//go:noinline
func keep(*[4 << 10]byte) {}
