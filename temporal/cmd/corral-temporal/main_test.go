package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// asCommand makes the test binary the command itself.
const asCommand = "CORRAL_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

func TestMisuse(t *testing.T) {
	for line, want := range map[string]string{
		"run -":                                   "--queue NAME",
		"run - --queue q --exec cat":              "give only one",
		"run - --exec cat --lease 5s":             "--lease goes only with --queue",
		"run - --queue q --model m":               "--model goes only with --provider",
		"run - --queue q":                         "may not use --queue",
		"worker":                                  "choose where agents come from",
		"worker --dry-run":                        "unknown flag: --dry-run",
		"worker --tenant acme":                    "NAME=DIR",
		"worker --tenant acme=absent":             "not a directory",
		"worker --tenant acme=. --tenant bolt=..": "holds or is that of tenant",
		"worker --provider openai --model m --allow-write --read-only": "--read-only does not go with",
	} {
		home := t.TempDir()
		cmd := exec.CommandContext(t.Context(), os.Args[0], strings.Fields(line)...)
		cmd.Dir, cmd.Stdin = home, strings.NewReader("return 1")
		// A missing profile stops any case that gets as far as the server.
		cmd.Env = []string{asCommand + "=1", "HOME=" + home, "CORRAL_DEPTH=1", "OPENAI_API_KEY=dummy", "TEMPORAL_PROFILE=absent"}
		out, err := cmd.CombinedOutput()
		require.Error(t, err, line)
		assert.Contains(t, string(out), want, line)
	}
}
