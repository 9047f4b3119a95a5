// Package command runs a shell command for each agent: the prompt on standard
// input, the answer on standard output, and a non-zero exit for a failed child.
//
// The call's options are in CORRAL_SCHEMA, CORRAL_MODEL, CORRAL_PROVIDER,
// CORRAL_EFFORT and CORRAL_AGENT_TYPE, each unset if the call has none. With a
// schema, the answer must be JSON. CORRAL_CALL_KEY is the same when a call is made
// again, after a crash or in a retry. The lines of standard error are the
// agent's transcript.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/internal/secret"
	"github.com/corral-run/corral/provider/internal/agentproc"
)

// Config sets up a [Provider].
type Config struct {
	// Command is the host's own text, for sh or cmd.exe. It runs in the parent's directory.
	Command string
	// MaxOutputBytes bounds an answer; a command that writes more is stopped.
	// The default is 16 MiB.
	MaxOutputBytes int
}

// Provider runs one command.
type Provider struct {
	command   string
	maxOutput int
	program   program
	keys      secret.Keys // the command inherits them, and its errors may quote them
}

// New returns a provider. It runs nothing yet.
func New(cfg Config) (*Provider, error) {
	if strings.TrimSpace(cfg.Command) == "" {
		return nil, errors.New("the command is empty")
	}
	if cfg.MaxOutputBytes < 0 {
		return nil, errors.New("the bound on a command's output is negative")
	}
	return &Provider{
		command:   cfg.Command,
		maxOutput: cmp.Or(cfg.MaxOutputBytes, 16<<20),
		keys:      secret.NewKeys(""),
		program:   program{name: programName(cfg.Command)},
	}, nil
}

// Capabilities implements [engine.Provider].
func (*Provider) Capabilities() engine.Capabilities {
	return engine.Capabilities{StructuredOutput: true, Effort: true, AgentType: true}
}

// Identify implements [engine.Identifier].
func (p *Provider) Identify(req engine.AgentRequest) (string, error) {
	env, err := environment(options(req))
	return fmt.Sprintf("command %q dir=%q env=%q", p.command, req.Parent.Dir, env), err
}

// Start implements [engine.Provider].
func (p *Provider) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	options := options(req)
	env, err := environment(options)
	if err != nil {
		return nil, err
	}
	if err := p.program.check(ctx, req.Parent.Dir); err != nil {
		return nil, err
	}
	stdout, stderr := &process.Buffer{Limit: p.maxOutput}, process.NewStderr()
	narrator := &agentproc.Narrator{Report: req.Report, Keys: p.keys}
	log := io.Writer(stderr)
	if req.OnStep != nil {
		log = io.MultiWriter(stderr, narrator)
	}
	return agentproc.Start(ctx, process.Command{
		Shell: p.command,
		Dir:   req.Parent.Dir,
		// Under another workflow, these would be those of the outer call.
		Hide: func(name, _ string) bool {
			return slices.ContainsFunc(options, func(o option) bool { return o.variable == name })
		},
		Env:    append(env, "CORRAL_CALL_KEY="+req.Key), // which is no part of the identity
		Stdin:  req.Prompt,
		Stdout: stdout, Stderr: log,
	}, func(exit error) (engine.AgentResult, error) {
		narrator.Flush()
		if errors.Is(exit, process.ErrTooLarge) {
			exit = fmt.Errorf("%w: over %d bytes", exit, p.maxOutput)
		}
		if exit != nil {
			return agentproc.Failure(exit, p.keys.Redact(stderr.String())), nil
		}
		answer := strings.TrimPrefix(stdout.String(), "\ufeff")
		if req.Schema != nil {
			return agentproc.Structured(answer), nil
		}
		return engine.AgentResult{Text: process.WithoutLineEnd(answer)}, nil
	})
}

type option struct{ name, variable, value string }

func options(req engine.AgentRequest) []option {
	return []option{
		{"schema", "CORRAL_SCHEMA", string(req.Schema)},
		{"model", "CORRAL_MODEL", req.Model},
		{"provider", "CORRAL_PROVIDER", req.Provider},
		{"effort", "CORRAL_EFFORT", req.Effort},
		{"agentType", "CORRAL_AGENT_TYPE", req.AgentType},
	}
}

func environment(options []option) ([]string, error) {
	var env []string
	for _, o := range options {
		if err := o.check(); err != nil {
			return nil, err
		}
		if o.value != "" {
			env = append(env, o.variable+"="+o.value)
		}
	}
	return env, nil
}

func (o option) check() error {
	if o.name == "schema" {
		if limit := agentproc.MaxArgumentBytes(); len(o.value) > limit {
			return engine.Errorf(engine.ErrUnsupportedSchema, "the schema is %d bytes, and %s holds %d; use a smaller one", len(o.value), o.variable, limit)
		}
		return nil
	}
	const maxNameBytes = 1024
	unsafe := "\x00"
	if runtime.GOOS == "windows" {
		unsafe += "\r\n\"&|<>^%!()" // cmd.exe parses a line after it expands %NAME%
	}
	if len(o.value) > maxNameBytes || strings.ContainsAny(o.value, unsafe) {
		return engine.Errorf(engine.ErrUnsupportedOption, "%s %.80q cannot go in %s; use at most %d bytes, and none of %q", o.name, o.value, o.variable, maxNameBytes, unsafe)
	}
	return nil
}
