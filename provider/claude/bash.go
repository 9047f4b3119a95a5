package claude

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/provider/internal/commands"
)

// bashTool stands in for the program's own, whose rules go by a command's first
// words and which runs those that it thinks harmless, such as "cat .env", unasked.
func bashTool(policy commands.Policy) tool {
	return tool{
		Name:        "Bash",
		Description: "Run a command line in the working directory, where each call starts afresh. " + policy.Describe(),
		InputSchema: []byte(`{"type":"object","required":["command"],"properties":{"command":{"type":"string"},` +
			`"timeout":{"type":"number","description":"In milliseconds. Default 120000, at most 600000."}}}`),
		run: (*toolbox).bash,
	}
}

func (b *toolbox) bash(ctx context.Context, args gjson.Result) (string, error) {
	timeout := time.Duration(min(cmp.Or(max(0, args.Get("timeout").Int()), 120_000), 600_000)) * time.Millisecond
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("stopped after %v", timeout))
	defer cancel()
	out := &excerpt{end: process.Tail{Limit: maxOutputBytes / 4}}
	status, err := b.spec.Commands.Run(ctx, args.Get("command").Str, b.keys, out, out)
	if refusal, ok := errors.AsType[*commands.Refusal](err); ok {
		b.note(refusal.Note)
	}
	if err == nil && status != 0 {
		err = fmt.Errorf("exit status %d", status)
	}
	return out.String(), err
}

// An excerpt keeps both ends of a command's output: a diff is read from its
// start, and a test's verdict comes last.
type excerpt struct {
	mu    sync.Mutex
	start []byte
	end   process.Tail
}

func (e *excerpt) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	n := min(len(p), maxOutputBytes-e.end.Limit-len(e.start))
	e.start = append(e.start, p[:n]...)
	_, err := e.end.Write(p[n:])
	return len(p), err
}

func (e *excerpt) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.end.Dropped() == 0 {
		return string(e.start) + e.end.String()
	}
	return fmt.Sprintf("%s\n[%d bytes left out; ask for less at a time, such as one file]\n%s", e.start, e.end.Dropped(), &e.end)
}
