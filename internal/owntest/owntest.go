//go:build unix

// Package owntest runs a test in a process of its own, so that it can be killed
// or given lower limits.
package owntest

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const insideVariable = "CORRAL_OWN_TEST"

// Command returns a command that runs only this test again.
func Command(t *testing.T) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(t, err)
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.timeout=5m", "-test.run="+pattern)
	cmd.Env = append(os.Environ(), insideVariable+"=1")
	return cmd
}

// WithDescriptors runs this test again in a process that can have only so many
// descriptors open. It returns true in that process, where the test should go on.
func WithDescriptors(t *testing.T, limit uint64) bool {
	if os.Getenv(insideVariable) != "" {
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: limit}))
		return true
	}
	out, err := Command(t).CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS: "+t.Name())
	return false
}
