//go:build soak && linux

package soak

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// usage is what the process holds.
type usage struct{ Goroutines, Descriptors, Mappings, ResidentMiB int }

func residentMiB(t testing.TB) int {
	statm, err := os.ReadFile("/proc/self/statm")
	require.NoError(t, err)
	var size, resident int
	_, err = fmt.Sscan(string(statm), &size, &resident)
	require.NoError(t, err)
	return resident * os.Getpagesize() >> 20
}

// settledUsage is taken after abandoned children have gone and Go has returned its free memory.
func settledUsage(t testing.TB) usage {
	time.Sleep(time.Second)
	runtime.GC()
	debug.FreeOSMemory()
	descriptors, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	return usage{runtime.NumGoroutine(), len(descriptors), strings.Count(string(maps), "\n"), residentMiB(t)}
}

// requireReturned allows for what is bounded but not constant: the sandbox's spare
// memories, and the Go runtime's own threads and arenas.
func requireReturned(t *testing.T, before usage) {
	after := settledUsage(t)
	t.Logf("before %+v, after %+v", before, after)
	require.LessOrEqual(t, after.Goroutines, before.Goroutines)
	require.LessOrEqual(t, after.Descriptors, before.Descriptors)
	require.LessOrEqual(t, after.Mappings, before.Mappings+40)
	require.LessOrEqual(t, after.ResidentMiB, before.ResidentMiB+32)
}
