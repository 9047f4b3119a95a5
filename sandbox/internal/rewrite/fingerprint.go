package rewrite

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"hash/crc32"
)

// source is this package's own code, so that no change to it can be forgotten. A test checks the list.
//
//go:embed callgraph.go code.go dispatch.go instruction.go meter.go module.go reader.go rewrite.go
var source embed.FS

// Fingerprint names what [Rewrite] would give, in a small part of the time that it
// takes. It tells builds apart, but would not stand up to a forged wasm.
func Fingerprint(wasm []byte, opts Options) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%d %08x %#v", len(wasm), crc32.ChecksumIEEE(wasm), opts)
	files, _ := source.ReadDir(".") // what is embedded can always be read
	for _, file := range files {
		text, _ := source.ReadFile(file.Name())
		sum.Write(text)
	}
	return fmt.Sprintf("%.16x", sum.Sum(nil))
}
