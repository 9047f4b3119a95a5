//go:build !linux

package sandbox

func willGrow([]byte, int) {}
