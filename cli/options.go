package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider"
)

// options are the flags that several commands share.
type options struct {
	flags *pflag.FlagSet

	dryRun                           bool
	exec                             string
	provider, model, baseURL         string
	effort                           string
	allowWrite, allowShell, allowWeb bool
	allowCommands                    []string
	// personal is set if the agents work for this machine's user, and not for tenants or other hosts.
	personal *provider.Personal
	source   *Source
	// mayLackAgents is set for scripts, which can do without agents if they have functions.
	mayLackAgents bool

	limits config.Limits

	configPath, stateDir string
	noJournal            bool
	// needsStore is set for a command that cannot go on without one.
	needsStore bool
	// scratchDir, if set, has the store of a dry run, in place of any other.
	scratchDir             string
	resume, events, tenant string
	allowFailures, detach  bool
	// restored are the flags that a resumed run had, and that were not given again.
	restored map[string][]string
}

func (o *options) addSourceFlags(extra *Source) {
	o.text(&o.exec, "exec", "run `COMMAND` for each agent: prompt on standard input, answer on standard output")
	o.addProviderFlags()
	if o.source = extra; extra != nil {
		o.flags.AddFlagSet(extra.Flags)
	}
}

// providerFlags are those that set up the provider that --provider names.
var providerFlags = []string{"model", "effort", "base-url", "allow-write", "allow-command", "allow-shell", "allow-web"}

func (o *options) addProviderFlags() {
	f := o.flags
	o.text(&o.provider, "provider", "use `NAME`: openai, claude, codex, or one from the configuration file")
	o.text(&o.model, "model", "the provider's default `MODEL`")
	o.text(&o.effort, "effort", "the provider's default `EFFORT`, such as low or high")
	o.text(&o.baseURL, "base-url", "the `URL` of the provider's service")
	f.BoolVar(&o.allowWrite, "allow-write", false, "let the provider's agents write files")
	f.StringArrayVar(&o.allowCommands, "allow-command", nil, "let them run the commands that match `PATTERN`, such as 'go test:*'; may be repeated")
	f.BoolVar(&o.allowShell, "allow-shell", false, "let them run any command")
	f.BoolVar(&o.allowWeb, "allow-web", false, "let them search and fetch the web (claude and codex)")
}

func (o *options) keepsNoContent() bool { return o.dryRun && o.scratchDir == "" || o.noJournal }

// personally says that the agents work for this machine's user, on the workflow
// in the given file, if any.
func (o *options) personally(file string) {
	o.personal = &provider.Personal{ClaudeDir: config.ClaudeDir(), Workflow: file}
}

// workflows finds the saved workflows for runs in dir.
func (o *options) workflows(dir string) engine.Resolver {
	if o.personal == nil {
		return engine.SavedWorkflows(dir)
	}
	return engine.PersonalWorkflows(dir, o.personal.ClaudeDir, o.personal.Workflow)
}

func (o *options) addAgentLimitFlags() {
	o.flags.Var(&o.limits.Concurrency, "concurrency", "agents at once (default 16)")
	o.flags.Var(&o.limits.AgentTimeout, "agent-timeout", "one agent's running time (default 1h)")
}

// addHostFlags adds the flags of a command that starts runs.
func (o *options) addHostFlags(extra *Source) {
	o.flags.BoolVar(&o.dryRun, "dry-run", false, "rehearse for free: agents answer with placeholders")
	o.addSourceFlags(extra)
	o.addAgentLimitFlags()
	f := o.flags
	f.Var(&o.limits.MaxAgents, "max-agents", "agents in all (default 1000)")
	f.Var(&o.limits.CPU, "cpu", "the script's computing time (default 60s, and 5s between waits)")
	f.Var(&o.limits.Memory, "memory", "the script's memory (default 128MiB)")
	f.Var(&o.limits.Timeout, "timeout", "cancel a run after this long")
	f.Var(&o.limits.MaxWait, "max-wait", "wait this long at most for a provider's usage limit to lift (default 10m; 12h for --detach, ralph, mcp and serve)")
	f.Var(&o.limits.Budget, "budget", "end a run once its agents have used this many `TOKENS`")
	o.addStateFlags()
	f.BoolVar(&o.noJournal, "no-journal", false, "keep no answers, so that a run cannot be resumed")
}

// addSingleRunFlags adds the flags of a command that does one run and reports on it.
func (o *options) addSingleRunFlags(a *app) {
	o.flags.BoolVar(&a.json, "json", false, "print one object with the value, the failures and the costs")
	o.flags.BoolVar(&o.detach, "detach", false, "print the run's id, and go on in a process of its own")
	o.text(&o.events, "events", "write the run's events to `FILE` as JSON Lines")
	o.text(&o.resume, "resume", "reuse the answers of the run with this `ID`")
	o.addHostFlags(a.ext.Source)
}

func (o *options) addAllowFailuresFlag() {
	o.flags.BoolVar(&o.allowFailures, "allow-failures", false, "exit with 0, and not 4, if the run completes but loses an agent or an item")
}

// addLookupFlags adds the flags of a command that finds stored runs.
func (o *options) addLookupFlags(a *app) {
	o.flags.BoolVar(&a.json, "json", false, "print JSON")
	o.addTenantFlag()
	o.addStateFlags()
}

func (o *options) addTenantFlag() {
	o.text(&o.tenant, "tenant", "look among the runs of the HTTP server's tenant `NAME`")
}

func (o *options) addStateFlags() {
	o.addConfigFlag()
	o.text(&o.stateDir, "state-dir", "keep the runs in `DIR` (default ~/.local/state/corral)")
}

func (o *options) addConfigFlag() {
	o.text(&o.configPath, "config", "read `FILE` in place of the user's configuration file")
}

// text adds a flag that cannot be blank. An unset shell variable would otherwise
// turn --verify or --resume off without a word.
func (o *options) text(value *string, name, usage string) {
	o.flags.Func(name, usage, func(text string) error {
		if strings.TrimSpace(text) == "" {
			return errors.New("it cannot be empty")
		}
		*value = text
		return nil
	})
}

// refuseAny fails if one of the named flags was given, saying why after its name.
func (o *options) refuseAny(why string, names ...string) error {
	for _, name := range names {
		if o.flags.Changed(name) {
			return fmt.Errorf("--%s %s", name, why)
		}
	}
	return nil
}
