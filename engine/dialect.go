package engine

// A Dialect is a set of rules for scripts.
type Dialect int

const (
	// Standard is the contract of DeepSeek Harness workflows.
	Standard Dialect = iota
	// ClaudeCode runs the workflow files that Claude Code saves.
	ClaudeCode
)
