package tool

import (
	"fmt"
	"strings"

	"github.com/corral-run/corral/engine"
)

// A manual is a description being put together from what holds in one deployment.
type manual struct{ strings.Builder }

func (m *manual) add(format string, args ...any) { fmt.Fprintf(m, format, args...) }

func (m *manual) addIf(holds bool, format string, args ...any) {
	if holds {
		m.add(format, args...)
	}
}

// capabilities is empty for a bad route, which every call then reports.
func (c Config) capabilities() engine.Capabilities {
	can, _ := c.Runner.Engine.Capabilities(c.Route)
	return can
}

// describeWorkflow puts first what no script can do without, since some clients
// keep only the first 2,048 characters.
func (c Config) describeWorkflow() string {
	can, claudeCode := c.capabilities(), c.Dialect == engine.ClaudeCode
	limits, _ := c.Runner.Engine.Limits().Lower(c.Limits) // every call reports a bad one
	functions, timers := c.functions(), ", timers"
	if claudeCode {
		timers = ""
	}
	var m manual
	m.add("Run a JavaScript script that coordinates many agents, and wait for its result. Use it only when the person asks for a workflow.\n\n")
	m.addIf(claudeCode, "Open the script with `export const meta = {name: '...', description: '...'}`, a plain literal. The rest ")
	m.addIf(!claudeCode && !c.DetectDialect, "Give meta as its own argument, with no `export` in the script. The script ")
	m.addIf(!claudeCode && c.DetectDialect, "Give meta as its own argument. The script ")
	m.add(`is the body of an async function in plain JavaScript: use await, and return JSON data. Its globals:
- agent(prompt, options?) starts one agent and resolves to its final text, or to null if it failed. `)
	m.addIf(!can.InheritsContext, "An agent sees none of this conversation, so its prompt must stand alone. ")
	m.addIf(can.StructuredOutput, "With options.schema (a JSON Schema whose root is an object) it resolves to a matching object instead. ")
	m.add(`options.label and options.phase name it in the progress view.
- pipeline(items, ...stages) takes each item through the stages on its own, waiting for no other item. A stage is called with (previous, item, index); at first, previous is the item. Prefer it for work in steps.
- parallel(thunks) calls an array of functions at once, and waits for them all.
- phase(title) groups the agents that follow; log(message) reports progress.
- args is the args argument.
`)
	m.addIf(len(functions) > 0, "- tools has the host's functions, declared at the end. They are far cheaper than agents, and throw if they fail.\n")
	m.addIf(!c.Runner.Engine.HasAgents(), "There are no agents here, so do not call agent.\n")
	m.add(`Both pipeline and parallel keep positions. An item whose function throws becomes null, so check for null. Misusing a global or exceeding a limit fails the whole run.
There are no files, network%s or modules: agents do the work. Await every agent before returning.
At most %d agents run at once (the rest queue), and %d in all.

Example:
const notes = await pipeline(args.files,
  (file) => agent('List the bugs in ' + file, {label: file, phase: 'Find'}),
  (bugs, file) => bugs && agent('Check these claims about ' + file + ':\n' + bugs, {label: file, phase: 'Verify'}))
return {notes: notes.filter(Boolean), failed: notes.filter((n) => n === null).length}

`, timers, limits.MaxConcurrent, limits.MaxAgents)

	m.add("More options of agent: model, and provider (the model's vendor), if the host allows the name; leave them out unless the person names one")
	m.addIf(claudeCode && can.Effort, "; effort, such as 'low' or 'high'")
	m.addIf(claudeCode && can.AgentType, "; agentType, which is 'general-purpose', the read-only 'Explore', or one defined in .claude/agents")
	m.addIf(claudeCode && can.Worktree, "; isolation: 'worktree', for a git worktree of its own, kept only if changed")
	m.addIf(claudeCode, ". Any other option is ignored.\n")
	m.addIf(!claudeCode, ". Any other option is an error.\n")
	m.addIf(!claudeCode && c.DetectDialect, "A Claude Code workflow, which opens with `export const meta`, runs as it would there, and needs no meta argument.\n")
	m.addIf(!can.StructuredOutput, "These agents cannot be given a schema.\n")
	m.addIf(can.StructuredOutput && !claudeCode, "A schema may use only: type (one name, never a list), properties, required, "+
		"additionalProperties (a boolean), items, enum and const (beside a scalar type), oneOf (without type), title, description, default and examples.\n")
	m.addIf(!claudeCode, "A stage runs even when the one before gave null. ")
	m.addIf(claudeCode, "A stage that gives null ends its item. budget.total, budget.spent() and budget.remaining() count tokens "+
		"(total is null and remaining is Infinity without a budget). setTimeout and clearTimeout work. ")
	m.addIf(claudeCode && c.Workflows != nil, "workflow(name, args) runs a saved workflow, one level deep, within this run's limits. ")
	m.addIf(c.Ask, "ask(text, {schema?, timeout?}) asks the person, and resolves to their text, to a value that fits the schema, or to null after timeout milliseconds. ")
	m.add("The result cannot hold functions, NaN, cycles, or objects such as Map, Set and Date")
	m.addIf(!claudeCode, ", nor undefined inside it")
	m.add(".\n\nLimits: %d items in one pipeline or parallel; %v of computing between waits and %v in all; %s of memory; "+
		"%s of script; %s of args; %s for a prompt, the result, or all logs together; %v for one agent, which then gives null. ",
		limits.MaxItems, limits.CPUStretch, limits.CPUTime, size(limits.Memory),
		size(limits.ScriptBytes), size(limits.ArgsBytes), size(limits.OutputBytes), limits.AgentTimeout)
	m.add("The answer lists failed agents and errors thrown in items, and is cut at %d characters, so return a digest.", c.MaxResultChars)
	if c.describeRun(&m); len(functions) > 0 {
		m.add("\n\n%s", Declarations(functions))
	}
	return m.String()
}

func (c Config) describeRalph() string {
	cfg := c.Ralph.WithDefaults()
	var m manual
	m.add(`Work towards one objective in rounds, and wait for the outcome. Use it only when the person asks for a Ralph loop or for fresh agents to keep at something.

Each round is a new agent in the same workspace. It is given only the objective, its round number and the previous round's short report, and none of this conversation, so the objective must stand alone and say how to tell that it is met.

The outcome's status is "complete" or "blocked" when a worker reports that, and "budget-limited" when the rounds (at most %d) run out. `, cfg.MaxRounds)
	m.addIf(cfg.StopWhenStalled, `It is "stalled" when rounds stop making progress, so that more of them would not help. `)
	m.addIf(cfg.Retries == 0, `A worker that fails, or gives an invalid report, fails the call. `)
	m.addIf(cfg.Retries > 0, `A round whose worker fails, or gives an invalid report, has %d tries in all, and then fails the call. `, 1+cfg.Retries)
	m.addIf(cfg.Verify == nil, `Nothing checks a worker's claim: confirm it before you rely on it.`)
	m.addIf(cfg.Verify != nil, `The host checks each claim of completion, and the loop goes on if the check fails; "verified" is true only if it passed.`)
	c.describeRun(&m)
	return m.String()
}

// describeRun adds what holds for both tools.
func (c Config) describeRun(m *manual) {
	m.addIf(c.TokenBudget > 0, " A run ends with an error once its agents have used %d tokens.", c.TokenBudget)
	m.addIf(c.Timeout > 0, " A run is cancelled after %v.", c.Timeout)
	m.addIf(c.KeepsRuns(), " For a long run, set run_in_background and use the runs tool. If a run stops early, call again with "+
		"resumeFromRunId, alone or with changed arguments: agents that finished, and whose prompts and earlier steps are unchanged, are not run again.")
}

func describeRuns() string {
	return fmt.Sprintf(`Look after this directory's workflow and ralph runs, including those of earlier sessions and of calls that timed out.
- list: the latest %d, newest first.
- wait: a run's result, or how far it has come after so many seconds (%d by default; 0 only looks). The run goes on either way.
- read: a page of a long result, from offset.
- cancel: stop a run. The answers that it has are kept.
To go on with a run that is interrupted, cancelled or failed, call the tool that started it with only resumeFromRunId.`, listLength, defaultWaitSeconds)
}

func size[N int | int64](bytes N) string {
	switch {
	case bytes%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", bytes>>20)
	case bytes%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", bytes>>10)
	}
	return fmt.Sprintf("%d bytes", bytes)
}
