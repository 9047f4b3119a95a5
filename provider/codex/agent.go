package codex

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/capacity"
	"github.com/corral-run/corral/provider/internal/agentproc"
	"github.com/corral-run/corral/provider/internal/agentspec"
)

// An agent is one child, which may take several runs of the program.
type agent struct {
	provider *Provider
	req      engine.AgentRequest
	spec     agentspec.Spec

	dir         string   // spec.Dir with no links in it, as the sandbox needs it
	tools       []string // settings
	systemRules rules    // if it is confined
}

// confined reports whether the agent's commands are kept from secrets and from
// the rest of the machine. The whole shell includes the right to read anything.
func (a *agent) confined() bool { return !a.spec.Permissions.Shell }

// work runs the program. A user's workflow was often written for other models,
// so an effort that this one rejects is dropped.
func (a *agent) work(ctx context.Context) (engine.AgentResult, error) {
	result, err := a.run(ctx)
	if a.provider.policy.Personal != nil && a.spec.Effort != "" && agentspec.Mentions(result.Message, agentspec.EffortPhrases...) {
		a.req.Note(fmt.Sprintf("the model does not take the effort %q, so it used its own", a.spec.Effort))
		a.req.Report(agentproc.Retry(result.Message))
		a.spec.Effort = ""
		return a.run(ctx)
	}
	return result, err
}

// run runs the program once, and leaves nothing behind.
func (a *agent) run(ctx context.Context) (engine.AgentResult, error) {
	ctx, release, err := capacity.Reserve(ctx) // relayed commands share the program's place, and so never queue behind it
	if err != nil {
		return engine.AgentResult{}, err
	}
	defer release()
	scratch, err := newScratch()
	if err != nil {
		return engine.AgentResult{}, err
	}
	defer os.RemoveAll(scratch)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	sandbox := a.openSandbox()
	if a.confined() {
		if sandbox, err = a.confine(ctx, scratch, &helpers); err != nil {
			return engine.AgentResult{}, err
		}
	}
	output := &stream{
		agent: a,
		inUse: map[string]bool{},
		meter: agentproc.Meter{Report: func(u engine.Usage) { a.req.ReportUsage(a.spec.Priced(u)) }},
		stop:  stop,
		pause: func(limit engine.UsageLimit) {
			helpers.Go(func() {
				if err := a.req.WaitOut(ctx, limit); err != nil {
					stop(err)
				}
			})
		},
	}
	args := append(a.arguments(), sandbox...)
	if strict, ok := strictSchema(a.req.Schema); ok {
		file := filepath.Join(scratch, "schema.json")
		if err := os.WriteFile(file, strict, 0o600); err != nil {
			return engine.AgentResult{}, err
		}
		args, output.strict = append(args, "--output-schema="+file), true
	}
	child, err := a.provider.cli.Start(ctx, agentproc.Call{
		Args:   append(args, "-"), // the prompt is on standard input
		Dir:    a.dir,
		Prompt: a.prompt(),
		Env:    a.environment(),
		Reader: output,
	})
	if err != nil {
		return engine.AgentResult{}, err
	}
	defer child.Close()
	return child.Wait()
}

// newScratch makes a private folder, and returns a path to it that has no links.
func newScratch() (string, error) {
	temp, err := filepath.Abs(os.TempDir())
	if err == nil {
		temp, err = filepath.EvalSymlinks(temp)
	}
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(temp, "corral-")
}

// arguments joins each value to its flag, so that no value can become one.
func (a *agent) arguments() []string {
	args := slices.Concat([]string{"exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-user-config", "--ignore-rules"},
		configure(a.provider.settings...), configure(a.tools...))
	if a.spec.Model != "" {
		args = append(args, "--model="+a.spec.Model)
	}
	if a.spec.Effort != "" {
		args = append(args, configure(fmt.Sprintf("model_reasoning_effort=%q", a.spec.Effort))...)
	}
	return args
}

// configure returns the flags for settings, each of which is a line of TOML.
func configure(settings ...string) []string {
	flags := make([]string, len(settings))
	for i, setting := range settings {
		flags[i] = "--config=" + setting
	}
	return flags
}

func (a *agent) environment() []string {
	// Codex runs git status outside its sandbox, and so a repository's filters.
	// It does without when git finds no repository.
	env := []string{"GIT_DIR=" + os.DevNull, "RUST_LOG=" + logFilter, "NO_COLOR=1"}
	if key := a.provider.key; key != "" {
		env = append(env, keyVariable+"="+key)
	}
	return env
}

func (a *agent) prompt() string {
	prompt := a.req.Prompt
	if instructions := strings.TrimSpace(a.spec.Instructions + "\n\n" + a.sandboxAdvice()); instructions != "" {
		prompt = instructions + "\n\nYour task:\n" + prompt
	}
	if a.req.Schema != nil {
		prompt += "\n\nYour final message must be one JSON value, and nothing else, that satisfies this JSON Schema:\n" + string(a.req.Schema)
	}
	return prompt
}
