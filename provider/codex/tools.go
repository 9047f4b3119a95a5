package codex

import (
	"slices"
	"strings"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/internal/agentspec"
)

// toolSettings chooses Codex's tools for a child. Its one tool for commands does
// the work of Bash, Read, Grep and Glob, so it cannot do without only some of
// them; a call that asks for that is refused.
func toolSettings(spec agentspec.Spec, note func(string)) ([]string, error) {
	settings := []string{`web_search="` + webSearch(spec, note) + `"`}
	canRead := []bool{!spec.Denies("Read"), !spec.Denies("Grep"), !spec.Denies("Glob")}
	switch {
	case !slices.Contains(canRead, true) && spec.Commands.None() && !spec.Permissions.Write:
		return append(settings, "features.shell_tool=false", "features.view_image=false"), nil
	case slices.Contains(canRead, false):
		return nil, engine.Errorf(engine.ErrUnsupportedOption,
			"codex reads files with commands, so it cannot disallow Read, Grep or Glob unless all three, Bash and Write are disallowed; change disallowedTools, or use another provider")
	case spec.Commands.None():
		note("codex reads files with commands, so an agent without Bash still runs them in its sandbox, with no git and no network")
		return settings, nil
	}
	for _, pattern := range spec.Commands.Denied {
		if programOf(pattern) != "git" { // which alone cannot work without corral
			return nil, engine.Errorf(engine.ErrUnsupportedOption,
				"codex cannot disallow Bash(%.80s): of single commands, it can disallow only git's; disallow all of Bash, or use another provider", pattern)
		}
	}
	if spec.Commands.Shell && !spec.Permissions.Shell {
		note("codex cannot give a part of the shell, so an agent whose Bash is narrowed has no network and sees only its directory; --allow-command runs a command outside that sandbox")
	}
	return settings, nil
}

// webSearch returns the mode of Codex's one web tool, which both searches and
// opens pages. In the mode "cached" it has only the service's own index.
func webSearch(spec agentspec.Spec, note func(string)) string {
	switch {
	case !spec.Permissions.Web:
		return "disabled"
	case spec.Denies("WebSearch"):
		note("codex fetches pages with its search tool, so an agent without WebSearch has no WebFetch either")
		return "disabled"
	case spec.Denies("WebFetch"):
		return "cached"
	}
	return "live"
}

// programOf returns the first word of a pattern for commands.
func programOf(pattern string) string {
	program, _, _ := strings.Cut(strings.TrimSuffix(strings.TrimSpace(pattern), ":*"), " ")
	return program
}
