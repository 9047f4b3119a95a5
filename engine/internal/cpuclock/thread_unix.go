//go:build linux || darwin

package cpuclock

import (
	"time"

	"golang.org/x/sys/unix"
)

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // stays zero if refused
	return time.Duration(now.Nano())
}
