package agentspec

import (
	"slices"
	"strings"
	"unicode"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider"
	"github.com/corral-run/corral/provider/internal/commands"
)

// Tools are named in rules as Claude Code names them: Bash is a whole tool, and
// Bash(git diff:*) a part of it.
var (
	writeTools = []string{"write", "edit", "multiedit"}
	readTools  = []string{"read", "grep", "glob"}
	webTools   = []string{"webfetch", "websearch"}
)

// splitRules separates rules that were written in one string. It keeps nil apart from none.
func splitRules(lists []string) []string {
	if lists == nil {
		return nil
	}
	rules := []string{}
	for _, list := range lists {
		depth := 0
		rules = append(rules, strings.FieldsFunc(list, func(r rune) bool {
			switch r {
			case '(':
				depth++
			case ')':
				depth--
			}
			return depth <= 0 && (r == ',' || unicode.IsSpace(r))
		})...)
	}
	return rules
}

// parseRule returns a rule's tool in lower case, and its part, which is * for the whole.
func parseRule(rule string) (tool, part string) {
	tool, part, partial := strings.Cut(rule, "(")
	if part = strings.TrimSpace(strings.TrimSuffix(part, ")")); !partial || part == "" {
		part = "*"
	}
	return strings.ToLower(tool), part
}

// partsOf returns the parts of some tools that rules name.
func partsOf(rules []string, tools ...string) []string {
	parts := []string{}
	for _, rule := range rules {
		if tool, part := parseRule(rule); tool == "*" || slices.Contains(tools, tool) {
			parts = append(parts, part)
		}
	}
	return parts
}

// narrow sets what a child may do: what the host allows, less what its agent
// type does not ask for and what is disallowed. Only commands can be given or
// taken in part. Of any other tool, a partial rule gives nothing and takes all.
func (s *Spec) narrow(host provider.Permissions, def Definition, req engine.AgentRequest) {
	disallowed := slices.Concat(def.DisallowedTools, splitRules(req.DisallowedTools))
	denied := func(tools ...string) bool { return len(partsOf(disallowed, tools...)) > 0 }
	wanted := func(tools ...string) bool {
		return def.Tools == nil || slices.Contains(partsOf(def.Tools, tools...), "*")
	}
	for _, tool := range slices.Concat(readTools, webTools) {
		if denied(tool) || slices.Contains(webTools, tool) && !wanted(tool) {
			s.denied = append(s.denied, tool)
		}
	}

	s.Commands = commands.Policy{Dir: s.Dir, Shell: host.Shell, Allowed: host.Commands}
	switch {
	case def.ReadOnly:
		s.Commands.Only = []string{}
	case !wanted("bash"):
		s.Commands.Only = partsOf(def.Tools, "bash")
	}
	if req.CommandClamp != nil {
		s.Commands.Only = both(s.Commands.Only, partsOf(splitRules(req.CommandClamp), "bash"))
	}
	if denied("bash") {
		s.Commands.Denied = partsOf(disallowed, "bash")
	}
	if s.Commands.Only != nil && len(s.Commands.Only) == 0 || slices.Contains(s.Commands.Denied, "*") {
		s.Commands.Shell, s.Commands.Allowed, s.Commands.Only = false, nil, nil
	}

	s.Permissions = provider.Permissions{
		Write:    host.Write && !def.ReadOnly && wanted(writeTools...) && !denied(writeTools...),
		Shell:    s.Commands.Shell && s.Commands.Only == nil && s.Commands.Denied == nil,
		Commands: s.Commands.Allowed,
		Web:      host.Web && (!s.Denies("WebFetch") || !s.Denies("WebSearch")),
	}
	if s.Commands.Shell && !s.Permissions.Shell { // a part of the shell
		s.Permissions.Commands = s.Commands.Only
		if s.Commands.Only == nil {
			s.Permissions.Commands = []string{"*"}
		}
	}
}

// both returns patterns for commands that match one of a, where nil is all, and
// one of b. It keeps only the patterns that are in both, which may be too few.
func both(a, b []string) []string {
	switch {
	case slices.Contains(b, "*"):
		return a
	case a == nil:
		return b
	}
	return slices.DeleteFunc(b, func(pattern string) bool { return !slices.Contains(a, pattern) })
}
