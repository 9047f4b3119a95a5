//go:build integration && !linux

package isolated

import (
	"os/exec"
	"testing"
)

func unshare(t *testing.T, _ *exec.Cmd) { t.Skip("isolation needs Linux network namespaces") }
