package commands

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os/exec"
	"strings"
	"sync"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/internal/secret"
)

// readOnlyTime bounds a line of an agent that can only read.
const readOnlyTime = 2 * time.Minute

// A shell runs the syntax that [Policy.checkNode] allows. It is used in place
// of a general interpreter because it has no builtins that reach files, and
// because one small budget covers all that a line expands.
type shell struct {
	*session
	dir       string // free of links
	variables map[string]string
	status    int

	stdin          io.Reader // nil for none
	stdout, stderr io.Writer
}

// A session is what all the subshells of a line share.
type session struct {
	policy Policy
	keys   secret.Keys
	bounds
	budget
}

func (p Policy) interpret(ctx context.Context, line string, keys secret.Keys, stdout, stderr io.Writer) (int, error) {
	statements, err := p.parse(line)
	if err != nil {
		return 0, err
	}
	b, err := p.bounds()
	if err != nil {
		return 0, err
	}
	if !p.grants() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, readOnlyTime, errors.New("the command took too long; ask for less"))
		defer cancel()
	}
	writing := new(sync.Mutex)
	sh := &shell{
		session: &session{policy: p, keys: keys, bounds: b},
		dir:     b.start, variables: map[string]string{},
		stdout: &lockedWriter{writing, cmp.Or(stdout, io.Discard)}, stderr: &lockedWriter{writing, cmp.Or(stderr, io.Discard)},
	}
	if stdout == stderr {
		sh.stderr = sh.stdout // which keeps a command's two streams in order
	}
	err = sh.runAll(ctx, statements)
	return sh.status, err
}

// A lockedWriter lets the commands of a pipeline share the caller's writers.
type lockedWriter struct {
	mu *sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}

func (sh *shell) subshell() *shell {
	sub := *sh
	sub.variables = maps.Clone(sh.variables)
	return &sub
}

func (sh *shell) runAll(ctx context.Context, statements []*syntax.Stmt) error {
	for _, statement := range statements {
		if err := sh.run(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// run leaves the statement's exit status in sh. An error ends the whole line.
func (sh *shell) run(ctx context.Context, statement *syntax.Stmt) error {
	if err := cmp.Or(context.Cause(ctx), sh.spend(statementCost)); err != nil {
		return err
	}
	stdin, stdout, stderr := sh.stdin, sh.stdout, sh.stderr
	defer func() { sh.stdin, sh.stdout, sh.stderr = stdin, stdout, stderr }()
	for _, r := range statement.Redirs {
		if err := sh.redirect(ctx, r); err != nil {
			return err
		}
	}
	err := sh.runCommand(ctx, statement.Cmd)
	if statement.Negated {
		sh.status = 1 - min(sh.status, 1)
	}
	return err
}

func (sh *shell) redirect(ctx context.Context, r *syntax.Redirect) error {
	stream := &sh.stdout
	if r.N != nil && r.N.Value == "2" {
		stream = &sh.stderr
	}
	switch r.Op {
	case syntax.DplOut:
		*stream = map[string]io.Writer{"1": sh.stdout, "2": sh.stderr}[staticWord(r.Word)]
	case syntax.RdrOut, syntax.AppOut:
		*stream = io.Discard
	case syntax.RdrAll, syntax.AppAll:
		sh.stdout, sh.stderr = io.Discard, io.Discard
	case syntax.RdrIn:
		sh.stdin = nil
	default:
		text, err := sh.document(ctx, r)
		sh.stdin = strings.NewReader(text)
		return err
	}
	return nil
}

func (sh *shell) runCommand(ctx context.Context, command syntax.Command) error {
	switch c := command.(type) {
	case *syntax.CallExpr:
		return sh.call(ctx, c)
	case *syntax.Block:
		return sh.runAll(ctx, c.Stmts)
	case *syntax.Subshell:
		sub := sh.subshell()
		err := sub.runAll(ctx, c.Stmts)
		sh.status = sub.status
		return err
	case *syntax.BinaryCmd:
		if c.Op == syntax.Pipe || c.Op == syntax.PipeAll {
			return sh.pipe(ctx, c)
		}
		if err := sh.run(ctx, c.X); err != nil || (sh.status == 0) != (c.Op == syntax.AndStmt) {
			return err
		}
		return sh.run(ctx, c.Y)
	case *syntax.IfClause:
		for ; c != nil; c = c.Else {
			sh.status = 0
			if err := sh.runAll(ctx, c.Cond); err != nil {
				return err
			}
			if sh.status == 0 {
				return sh.runAll(ctx, c.Then)
			}
		}
	case *syntax.ForClause:
		loop := c.Loop.(*syntax.WordIter)
		items, err := sh.fields(ctx, loop.Items)
		for i := 0; err == nil && i < len(items); i++ {
			sh.variables[loop.Name.Value] = items[i]
			err = sh.runAll(ctx, c.Do)
		}
		return err
	}
	sh.status = 0
	return nil
}

// errReaderDone stops the left side of a pipe, as SIGPIPE would.
var errReaderDone = errors.New("the rest of the pipeline has ended")

func (sh *shell) pipe(ctx context.Context, c *syntax.BinaryCmd) error {
	r, w := io.Pipe()
	left, right := sh.subshell(), sh.subshell()
	left.stdout, right.stdin = w, r
	if c.Op == syntax.PipeAll {
		left.stderr = w
	}
	leftDone := make(chan error)
	go func() {
		err := left.run(ctx, c.X)
		w.Close()
		leftDone <- err
	}()
	err := right.run(ctx, c.Y)
	r.CloseWithError(errReaderDone)
	if leftErr := <-leftDone; !errors.Is(leftErr, errReaderDone) {
		err = cmp.Or(leftErr, err)
	}
	sh.status = right.status
	return err
}

func (sh *shell) call(ctx context.Context, call *syntax.CallExpr) error {
	args, err := sh.fields(ctx, call.Args)
	if err != nil {
		return err
	}
	sh.status = 0
	var env []string
	for _, assign := range call.Assigns {
		value, err := sh.literal(ctx, assign.Value)
		if err != nil {
			return err
		}
		if len(args) == 0 {
			sh.variables[assign.Name.Value] = value
		}
		env = append(env, assign.Name.Value+"="+value)
	}
	if len(args) == 0 {
		return nil
	}
	act, err := sh.policy.judge(append(env, args...))
	if err == nil {
		sh.status, err = act(ctx, sh)
	}
	return err
}

// program runs a program as it is, with some NAME=value pairs added to its environment.
func program(env, args []string) action {
	return func(ctx context.Context, sh *shell) (int, error) {
		err := process.Run(ctx, process.Command{
			Args: args, Dir: sh.dir, Env: env, Hide: sh.keys.InVariable,
			Input: sh.stdin, Stdout: sh.stdout, Stderr: sh.stderr,
		})
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return sh.fail(127, err)
		}
		return exitStatus(err)
	}
}
