//go:build !linux

package sandbox

const hugePage = 0

func willGrow([]byte, int) {}

func discard([]byte) bool { return false }
