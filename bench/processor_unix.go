//go:build unix

package main

import (
	"syscall"
	"time"
)

// processorTime is what all of this process's threads have used, in the kernel too.
func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
