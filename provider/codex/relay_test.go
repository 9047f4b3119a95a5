//go:build unix

package codex

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider/internal/commands"
)

func TestRelay(t *testing.T) {
	dir, err := filepath.EvalSymlinks(pt.Dir(t, map[string]string{"sub/file": ""}))
	require.NoError(t, err)
	notes := make(chan string, 10)
	r := relay{
		policy: commands.Policy{Dir: dir, Allowed: []string{"printf:*", "yes", "ls file", "sh -c:*"}},
		note:   func(note string) { notes <- note }, dir: dir, bin: t.TempDir(), pipes: t.TempDir(),
	}
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	require.NoError(t, r.start(ctx, &helpers))
	shell := func(line string) string {
		cmd := exec.CommandContext(ctx, "/bin/sh", "-c", line)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + r.bin + ":" + os.Getenv("PATH"), "PLACE=inside"}
		out, _ := cmd.CombinedOutput()
		return string(out)
	}

	for line, want := range map[string]string{
		`outside printf '%s|' '' "it's" '$(a) *' 'b` + "\n'":             "|it's|$(a) *|b\n|",
		`sh -c 'echo out$PLACE; echo err >&2; exit 3'; echo $?`:          "out\nerr\n3\n",
		`echo 'echo $PLACE' | sh`:                                        "inside\n",
		`cd sub && ls file`:                                              "file\n",
		`yes | head -n 1`:                                                "y\n",
		strings.Repeat("outside printf x & ", 2*maxCalls) + "wait":       strings.Repeat("x", 2*maxCalls),
		`outside ls 2>/dev/null || echo refused`:                         "refused\n",
		`echo >` + quote(r.pipes) + `/bell; outside printf 'still here'`: "still here",
	} {
		assert.Equal(t, want, shell(line), line)
	}
	require.Len(t, notes, 1)
	assert.Contains(t, <-notes, "was refused the command")

	assert.Contains(t, shell("git push; echo status $?"), "status 1")
	assert.Contains(t, <-notes, "git push")
}

func FuzzReadRequest(f *testing.F) {
	f.Add("2\x00/dir\x00git\x00diff\x00")
	f.Add("99999999999\x00\x00")
	f.Fuzz(func(t *testing.T, request string) {
		if dir, words, err := readRequest(strings.NewReader(request)); err == nil {
			assert.NotEmpty(t, words)
			assert.Contains(t, request, "\x00"+dir+"\x00"+strings.Join(words, "\x00")+"\x00")
		}
	})
}
