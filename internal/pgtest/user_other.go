//go:build !linux

package pgtest

import (
	"os/exec"
	"syscall"
)

const quit = syscall.SIGQUIT

func handOver(string) error { return nil }

func confine(*exec.Cmd) {}
