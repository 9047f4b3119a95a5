// Package commands decides which commands an agent may run.
package commands

// Policy is the commands of one agent. Patterns are as in Claude Code's
// Bash(...) rules: "git diff:*", "go test *" or "make lint".
type Policy struct {
	// Dir is the agent's directory, absolute.
	Dir string
	// Personal says that the agent works for this machine's user. Otherwise it
	// sees nothing above Dir, and nothing of the home folder.
	Personal bool

	// Shell and Allowed are what the host gives, besides read-only git.
	Shell   bool
	Allowed []string
	// Only, unless it is nil, narrows that to the commands that also match one
	// of its patterns. It never takes read-only git away.
	Only []string
	// Denied takes away the commands that match, whatever gave them. "*" takes all.
	Denied []string
}
