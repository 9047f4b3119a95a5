package codex

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/corral-run/corral/internal/secret"
	"github.com/corral-run/corral/provider/internal/commands"
)

// A relay runs git and the allowed commands for a sandbox, in which they could
// not work. A script stands in for each program on the sandbox's PATH, and passes
// its arguments here through named pipes, since the sandbox allows no sockets.
//
// Any command can use those pipes, so nothing that comes through them is trusted:
// the policy decides. A command that goes around the script finds no .git.
type relay struct {
	policy commands.Policy
	keys   secret.Keys
	note   func(string)
	dir    string // the agent's directory, as the sandbox names it
	bin    string // the folder for the scripts
	pipes  string // the folder for the pipes
}

// anyProgram is the script that takes a whole command, for programs that are not run from the PATH.
const anyProgram = "outside"

// standIn is the script. It rings for a ticket, which names three new pipes. It
// writes its request to the first, copies the output from the second, and reads
// the status and standard error from the third. The status "inside" tells it to
// run the real program in the sandbox after all.
const standIn = `#!/bin/sh
bin=%s pipes=%s
PATH=${PATH%%%%"$bin":*}${PATH#*"$bin":}
set -- "${0##*/}" "$@"
echo >"$pipes/bell" || exit
call=$pipes/$(command -p dd if="$pipes/tickets" bs=%d count=1 2>/dev/null)
exec 3<"$call.output" 4<"$call.end"
printf '%%s\0' "$#" "$(pwd -P)" "$@" >"$call.request"
command -p cat <&3
exec 3<&-
read -r status <&4
[ "$status" = inside ] && exec "$@" 4<&-
command -p cat <&4 >&2
exit "$status"
`

const ticketBytes = 16

func (a *agent) relay(bin, pipes string) relay {
	// The shell that a host gives to Codex is inside the sandbox. An agent type
	// that asks for a part of it must not get that part outside.
	policy := a.spec.Commands
	policy.Shell = false
	return relay{policy: policy, keys: a.provider.cli.Keys, note: a.req.Note, dir: a.dir, bin: bin, pipes: pipes}
}

func (r relay) writeScripts() error {
	script := fmt.Appendf(nil, standIn, quote(r.bin), quote(r.pipes), ticketBytes)
	for _, pattern := range append([]string{"git", anyProgram}, r.policy.Allowed...) {
		if name := programOf(pattern); strings.Trim(name, ".") != "" && !strings.ContainsAny(name, "/*") {
			if err := os.WriteFile(filepath.Join(r.bin, name), script, 0o700); err != nil {
				return err
			}
		}
	}
	return nil
}

// readRequest reads a count, a directory and that many words, each ended by a zero byte.
func readRequest(from io.Reader) (dir string, words []string, err error) {
	const maxBytes = 1 << 20
	reader := bufio.NewReader(io.LimitReader(from, maxBytes))
	next := func() (word string) {
		if err == nil {
			word, err = reader.ReadString(0)
		}
		return strings.TrimSuffix(word, "\x00")
	}
	count, _ := strconv.Atoi(next())
	dir = next()
	for len(words) < count && err == nil {
		words = append(words, next())
	}
	if err == nil && len(words) == 0 {
		err = errors.New("there is no command")
	}
	return dir, words, err
}

// run carries out a request, and returns the status for the script.
func (r relay) run(ctx context.Context, dir string, words []string, stdout, stderr io.Writer) string {
	script := words[0]
	if script == anyProgram {
		words = words[1:]
	}
	var line string
	if below, _ := filepath.Rel(r.dir, dir); below != "." {
		line = "cd " + quote("./"+below) + " && "
	}
	for _, word := range words {
		line += quote(word) + " "
	}
	status, err := r.policy.Run(ctx, line, r.keys, stdout, stderr)
	if refusal, ok := errors.AsType[*commands.Refusal](err); ok {
		if script != "git" && script != anyProgram {
			return "inside" // allowing one use of a program takes no other away
		}
		r.note(refusal.Note)
	}
	if err != nil && !errors.Is(err, syscall.EPIPE) { // the reader has had enough
		fmt.Fprintln(stderr, err)
		status = 1
	}
	return strconv.Itoa(status)
}

// quote makes a word of any text for a POSIX shell.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'"'"'`) + "'" }
