package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// delayFirstCollection lets the heap reach 16 MiB, and not 4, before it is first
// collected. Loading the engine makes enough garbage for four collections, which
// would be a tenth of the cost of a short run. After the first, the pace is as usual.
func delayFirstCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(400)
	// A pointer is in an allocation of its own, so the first collection frees it.
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
