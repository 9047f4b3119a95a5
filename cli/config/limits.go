package config

import (
	"cmp"

	"github.com/corral-run/corral/engine"
)

// Limits bound one run.
type Limits struct {
	Concurrency  Count    `toml:"concurrency"`
	MaxAgents    Count    `toml:"max_agents"`
	MaxCalls     Count    `toml:"max_calls"`
	MaxFunctions Count    `toml:"max_functions"`
	MaxItems     Count    `toml:"max_items"`
	CPU          Duration `toml:"cpu"`
	CPUStretch   Duration `toml:"cpu_stretch"`
	Memory       Size     `toml:"memory"`
	ScriptSize   Size     `toml:"script_size"`
	ArgsSize     Size     `toml:"args_size"`
	AnswerSize   Size     `toml:"answer_size"`
	OutputSize   Size     `toml:"output_size"`
	AgentTimeout Duration `toml:"agent_timeout"`
	MaxWait      Duration `toml:"max_wait"`
	Grace        Duration `toml:"grace"`
	Timeout      Duration `toml:"timeout"`
	Budget       Count    `toml:"budget"`
}

// Or returns l with what it leaves unset taken from other.
func (l Limits) Or(other Limits) Limits {
	return Limits{
		Concurrency:  cmp.Or(l.Concurrency, other.Concurrency),
		MaxAgents:    cmp.Or(l.MaxAgents, other.MaxAgents),
		MaxCalls:     cmp.Or(l.MaxCalls, other.MaxCalls),
		MaxFunctions: cmp.Or(l.MaxFunctions, other.MaxFunctions),
		MaxItems:     cmp.Or(l.MaxItems, other.MaxItems),
		CPU:          cmp.Or(l.CPU, other.CPU),
		// Whoever grants a time means the script to be able to use it.
		CPUStretch:   cmp.Or(l.CPUStretch, l.CPU, other.CPUStretch, other.CPU),
		Memory:       cmp.Or(l.Memory, other.Memory),
		ScriptSize:   cmp.Or(l.ScriptSize, other.ScriptSize),
		ArgsSize:     cmp.Or(l.ArgsSize, other.ArgsSize),
		AnswerSize:   cmp.Or(l.AnswerSize, other.AnswerSize),
		OutputSize:   cmp.Or(l.OutputSize, other.OutputSize),
		AgentTimeout: cmp.Or(l.AgentTimeout, other.AgentTimeout),
		MaxWait:      cmp.Or(l.MaxWait, other.MaxWait),
		Grace:        cmp.Or(l.Grace, other.Grace),
		Timeout:      cmp.Or(l.Timeout, other.Timeout),
		Budget:       cmp.Or(l.Budget, other.Budget),
	}
}

// Engine returns the limits that the engine keeps: all but Timeout and Budget.
func (l Limits) Engine() engine.Limits {
	return engine.Limits{
		MaxConcurrent: l.Concurrency.Int(),
		MaxAgents:     l.MaxAgents.Int(),
		MaxCalls:      l.MaxCalls.Int(),
		MaxFunctions:  l.MaxFunctions.Int(),
		MaxItems:      l.MaxItems.Int(),
		CPUTime:       l.CPU.Duration(),
		CPUStretch:    cmp.Or(l.CPUStretch, l.CPU).Duration(),
		Memory:        l.Memory.Int64(),
		ScriptBytes:   l.ScriptSize.Int(),
		ArgsBytes:     l.ArgsSize.Int(),
		AnswerBytes:   l.AnswerSize.Int(),
		OutputBytes:   l.OutputSize.Int(),
		AgentTimeout:  l.AgentTimeout.Duration(),
		MaxWait:       l.MaxWait.Duration(),
		Grace:         l.Grace.Duration(),
	}
}

// Quota bounds many runs together.
type Quota struct {
	Runs   Count `toml:"runs"`
	Agents Count `toml:"agents"`
	Memory Size  `toml:"memory"`
}

// Engine returns q as the engine takes it.
func (q Quota) Engine() engine.Quota {
	return engine.Quota{Runs: q.Runs.Int(), Agents: q.Agents.Int(), Memory: q.Memory.Int64()}
}
