//go:build unix

package ralph

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

func TestCommandCheckRunsInTheWorkspace(t *testing.T) {
	parent := engine.Parent{Dir: t.TempDir()}
	check := CommandCheck("echo looking; echo missing >&2; test -f done")
	assert.EqualError(t, check(t.Context(), parent), "exit status 1\nlooking\nmissing\n")
	require.NoError(t, os.WriteFile(filepath.Join(parent.Dir, "done"), nil, 0o600))
	assert.NoError(t, check(t.Context(), parent))
}

func TestCommandCheckKeepsItsTextFromTheModel(t *testing.T) {
	parent := engine.Parent{Dir: t.TempDir()}
	require.NoError(t, os.WriteFile(filepath.Join(parent.Dir, "SECRET.sh"), []byte("#!/bin/sh\necho \"$0: 3 tests fail\"; exit 1\n"), 0o700))
	for command, told := range map[string]string{
		"SECRET --flag":                  "not found",
		"true && ./no/SECRET":            "exit status 127",
		"if SECRET (":                    "syntax error",
		"printf half; cat < SECRET":      "half",
		"set -x; test SECRET = x":        "exit status 1",
		"./SECRET.sh --strict":           "[the check]: 3 tests fail",
		"sh SECRET.sh":                   "[the check]: 3 tests fail",
		"cd .\n./SECRET.sh":              "[the check]: 3 tests fail",
		"ps -o args= -p $$; ! : SECRET":  "exit status 1",
		"yes | head -c 9000000; SECRET ": "not found",
	} {
		err := CommandCheck(command)(t.Context(), parent)
		require.ErrorContains(t, err, told, command)
		assert.NotContains(t, err.Error(), "SECRET", command)
		assert.Less(t, len(err.Error()), maxCheckOutput+100)
	}
	assert.EqualError(t, CommandCheck("SECRET")(t.Context(), engine.Parent{Dir: filepath.Join(parent.Dir, "gone")}),
		"it could not be started in the workspace")
}

func TestCommandsThatCannotBeRun(t *testing.T) {
	parent := engine.Parent{Dir: t.TempDir()}
	require.NoError(t, os.WriteFile(filepath.Join(parent.Dir, "plain.sh"), []byte("true\n"), 0o600))
	for _, command := range []string{"no-such-program -q", "true && ./missing", "./plain.sh", "if true (", " "} {
		assert.ErrorIs(t, CommandCheck(command)(t.Context(), parent), ErrCannotRun, command)
	}
	for _, command := range []string{"false", "echo syntax error: not found; exit 2", "no-such-program; false", "kill -9 $$"} {
		err := CommandCheck(command)(t.Context(), parent)
		require.Error(t, err, command)
		assert.NotErrorIs(t, err, ErrCannotRun, command)
	}
}

func TestAShortCommandIsHiddenOnlyAsAWord(t *testing.T) {
	assert.Equal(t, "X: no makefile", ownTextPattern(" make\n").ReplaceAllString("make: no makefile", "X"))
}

func TestABlankCommandNeverPasses(t *testing.T) {
	assert.Error(t, CommandCheck(" \n")(t.Context(), engine.Parent{}))
}

func TestCommandCheckHidesVariables(t *testing.T) {
	t.Setenv("SOME_KEY", "secret")
	t.Setenv("SOME_SETTING", "plain")
	assert.NoError(t, CommandCheck(`test "$SOME_KEY$SOME_SETTING" = plain`, "SOME_KEY")(t.Context(), engine.Parent{}))
}

func TestASlowCommandIsKilledAndFails(t *testing.T) {
	cfg := Config{MaxRounds: 1, Verify: CommandCheck("sleep 600 & sleep 600"), VerifyTimeout: 50 * time.Millisecond}
	res := hire(t, complete("a")).play(t, cfg, Request{})
	assert.Contains(t, res.Outcome.CheckFailure, "did not finish within 50ms")
}
