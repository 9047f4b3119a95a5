package agentproc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/internal/secret"
)

const maxLineBytes = 64 << 20

// A CLI is a coding agent's program, which reports its work line by line.
type CLI struct {
	Path string // absolute, so that no working directory can supply another
	// Key is the one that the host chose for it, if any.
	Key string
	// Keys are struck from what it says, and kept from it but for [Call.Login].
	Keys secret.Keys
}

// FindCLI looks for program. If keyVariable is not empty, it must hold a key.
func FindCLI(program, keyVariable string, secretVariables []string) (CLI, error) {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return CLI{}, fmt.Errorf("cannot find %s; install it, or configure its path: %w", program, err)
	}
	key := secret.FromEnv(keyVariable)
	if keyVariable != "" && key == "" {
		return CLI{}, fmt.Errorf("%s holds no API key", keyVariable)
	}
	return CLI{Path: path, Key: key, Keys: secret.NewKeys(key, append([]string{keyVariable}, secretVariables...)...)}, nil
}

// A Call is one run of a [CLI].
type Call struct {
	Args   []string
	Dir    string
	Prompt string
	// Input, if set, replaces Prompt, as [process.Command.Input] does.
	Input io.Reader
	Env   []string
	// Login names the inherited credentials that the program gets. It gets no others.
	Login []string
	// Scratch, if set, is a file to remove afterwards.
	Scratch string
	Reader  Reader
}

// A Reader follows the output of one [Call]. Its methods are never called concurrently.
type Reader interface {
	// Event takes a line of standard output. An error stops the program;
	// [Unusable] and [engine.UsageLimit] are then the child's own error.
	Event(line []byte) error
	// Log takes a line of standard error, and reports whether it was meant for the reader.
	Log(line []byte) bool
	// Result is the outcome that the output gave, or nil.
	Result() *engine.AgentResult
}

// Start runs the program as a child.
func (c CLI) Start(ctx context.Context, call Call) (engine.Child, error) {
	var reading sync.Mutex
	stderr := process.NewStderr()
	events := &lines{mu: &reading, take: call.Reader.Event}
	log := &lines{mu: &reading, take: func(line []byte) error {
		if !call.Reader.Log(line) {
			fmt.Fprintln(stderr, c.Keys.Redact(string(line)))
		}
		return nil
	}}
	child, err := Start(ctx, process.Command{
		Args: append([]string{c.Path}, call.Args...),
		Dir:  call.Dir,
		Hide: func(name, value string) bool {
			return c.Keys.InVariable(name, value) && !slices.Contains(call.Login, name)
		},
		Env:    call.Env,
		Stdin:  strings.ToValidUTF8(call.Prompt, "\ufffd"),
		Input:  call.Input,
		Stdout: events, Stderr: log,
	}, func(exit error) (engine.AgentResult, error) {
		if err := errors.Join(events.flush(), log.flush()); err != nil && (exit == nil || process.Exited(exit)) {
			exit = err
		}
		return c.outcome(call.Reader, exit, stderr.String())
	})
	if err != nil {
		_ = os.Remove(call.Scratch)
		return nil, err
	}
	return tidyChild{child, call.Scratch}, nil
}

func (c CLI) outcome(reader Reader, exit error, stderr string) (engine.AgentResult, error) {
	result := reader.Result()
	if reason, ok := errors.AsType[Unusable](exit); ok {
		return engine.AgentResult{}, fmt.Errorf("%w: %s", engine.ErrProviderUnusable, c.Keys.Redact(string(reason)))
	}
	if limit, ok := errors.AsType[engine.UsageLimit](exit); ok {
		limit.Message = c.Keys.Redact(limit.Message)
		return engine.AgentResult{}, limit
	}
	if reason, ok := errors.AsType[GiveUp](exit); ok {
		return engine.Failed(engine.ReasonError, c.Keys.Redact(string(reason))), nil
	}
	switch {
	case result == nil && process.Exited(exit) && (strings.Contains(stderr, "error: unknown option") || strings.Contains(stderr, "error: unexpected argument")):
		return engine.AgentResult{}, fmt.Errorf("%w: %s is too old; update it. It says: %s", engine.ErrProviderUnusable, c.Path, strings.TrimSpace(stderr))
	case exit != nil && (result == nil || !process.Exited(exit)):
		return Failure(exit, stderr), nil
	case result == nil:
		return engine.Failed(engine.ReasonError, strings.TrimSpace("the program ended without an answer\n"+stderr)), nil
	}
	result.Text, result.Message = c.Keys.Redact(result.Text), c.Keys.Redact(result.Message)
	if result.Value != nil {
		result.Value = []byte(c.Keys.Redact(string(result.Value)))
	}
	return *result, nil
}

// Unusable is a [Reader]'s error for a fault that every other child would meet too.
type Unusable string

func (u Unusable) Error() string { return string(u) }

// GiveUp is a [Reader]'s error for a child that has failed, though its program would go on trying.
type GiveUp string

func (g GiveUp) Error() string { return string(g) }

// Scratch writes a private temporary file for a [Call].
func Scratch(content []byte) (path string, err error) {
	f, err := os.CreateTemp("", "corral-")
	if err != nil {
		return "", err
	}
	_, err = f.Write(content)
	if err := errors.Join(err, f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(f.Name()))
	}
	return filepath.Abs(f.Name())
}

type tidyChild struct {
	engine.Child
	scratch string
}

func (c tidyChild) Close() error {
	defer os.Remove(c.scratch)
	return c.Child.Close()
}

// lines hands on what is written to it, a bounded line at a time.
type lines struct {
	mu      *sync.Mutex
	take    func(line []byte) error
	partial []byte
}

func (l *lines) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if len(l.partial)+len(piece) > maxLineBytes {
			l.partial = nil
			return 0, process.ErrTooLarge
		}
		l.partial = append(l.partial, piece...)
		if piece[len(piece)-1] == '\n' {
			if err := l.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (l *lines) flush() error {
	line := bytes.TrimSpace(l.partial)
	l.partial = l.partial[:0]
	if len(line) == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.take(line)
}
