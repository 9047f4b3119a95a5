package engine

import "github.com/corral-run/corral/bridge"

// A Dialect is a set of rules for scripts.
type Dialect int

const (
	// Standard is the contract of DeepSeek Harness workflows.
	Standard Dialect = iota
	// ClaudeCode runs the workflow files that Claude Code saves.
	ClaudeCode
)

// rules holds every difference between the dialects.
type rules struct {
	bridge.Rules
	options   []string // of agent()
	anySchema bool     // rather than the subset
	lenient   bool     // unknown options and fields of meta are ignored, as are the usual ways to say "none"
}

var dialects = [...]rules{
	Standard: {
		options: []string{"label", "phase", "schema", "provider", "model"},
	},
	ClaudeCode: {
		Rules:     bridge.Rules{NullEndsItem: true, DropUndefined: true, Composable: true},
		options:   []string{"label", "phase", "schema", "provider", "model", "effort", "agentType", "isolation", "disallowedTools", "bashCommandClamp"},
		anySchema: true,
		lenient:   true,
	},
}

func (d Dialect) rules() (*rules, error) {
	if d < 0 || int(d) >= len(dialects) {
		return nil, Errorf(ErrInvalidArgument, "there is no dialect %d", d)
	}
	return &dialects[d], nil
}
