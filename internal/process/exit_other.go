//go:build unix && !linux

package process

import "syscall"

// An exitWatch does nothing here, so waiting for a process holds a thread.
// Package capacity bounds how many do.
type exitWatch struct{}

func (exitWatch) request(*syscall.SysProcAttr) {}
func (exitWatch) await()                       {}
