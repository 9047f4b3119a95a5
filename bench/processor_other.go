//go:build !unix

package main

import "time"

// processorTime is zero here, which leaves out the rows that need it.
func processorTime() time.Duration { return 0 }
