//go:build !linux && !darwin

package cpuclock

import "time"

func threadTime() time.Duration { return 0 }
