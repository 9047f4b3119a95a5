package agentspec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/corral-run/corral/engine"
)

// missingTools notes the tools that an agent type lists and the host does not give.
func (p Policy) missingTools(spec Spec, def Definition, req engine.AgentRequest) {
	var missing, flags []string
	for _, rule := range def.Tools {
		tool, part := parseRule(rule)
		flag := ""
		switch {
		case slices.Contains(writeTools, tool) && !p.Permissions.Write && !def.ReadOnly:
			flag = "--allow-write"
		case slices.Contains(webTools, tool) && !p.browses():
			flag = p.webFlag()
		case strings.HasPrefix(tool, "mcp__"):
			flag = "no flag (agents get no MCP servers)"
		case tool != "bash" || p.Permissions.Shell || def.ReadOnly:
		case part == "*":
			flag = "--allow-command or --allow-shell"
		case spec.Commands.Check(strings.TrimRight(part, ":* ")) != nil:
			flag = "--allow-command"
		}
		if flag != "" && len(missing) < 8 {
			missing, flags = append(missing, fmt.Sprintf("%.60s", rule)), append(flags, flag)
		}
	}
	if missing != nil {
		slices.Sort(flags)
		req.Note(fmt.Sprintf("agentType %.80q does without %s, which it lists; it would take %s",
			req.AgentType, strings.Join(missing, ", "), strings.Join(slices.Compact(flags), ", and ")))
	}
}

func (p Policy) browses() bool { return p.Permissions.Web && p.WebTools }

func (p Policy) webFlag() string {
	if p.WebTools {
		return "--allow-web"
	}
	return "--allow-web, with the provider claude or codex"
}

// cues are the usual ways in which a prompt asks for more than reading.
var cues = sync.OnceValue(func() (c struct{ command, write, web *regexp.Regexp }) {
	const programs = `git|gh|npm|npx|pnpm|yarn|bun|node|deno|tsc|go|cargo|make|pytest|python3?|uv|pip|ruff|mvn|gradle|dotnet|docker|curl|bash`
	c.command = regexp.MustCompile("(?:`|(?i:\\brun:?|\\bexecute:?) +)((?:" + programs + ") +[a-z][\\w-]*|pytest|make)\\b([^`\\n]{0,200}`)?")
	c.write = regexp.MustCompile(`(?i)\b(?:write|edit) tool\b|\b(?:write|save) (?:[\w']+ ){0,4}to \S*[./]\w|\bwrite \S*/\S+\.\w|` +
		`(?:^|[.:\n] *)(?:implement|fix|refactor|apply|(?:edit|modify|update|create) (?:the |a |this )?files?)\b`)
	c.web = regexp.MustCompile(`\bWeb(?:Search|Fetch)\b|(?i)\bsearch the (?:web|internet)\b|\bweb[ _]search`)
	return c
})

// promptWants notes what a prompt seems to ask for that its agent cannot do. It
// goes by wording, so it is only for preflight, and can be wrong either way.
func (p Policy) promptWants(spec Spec, def Definition, req engine.AgentRequest) {
	const maxScanned, maxCommands = 64 << 10, 20
	prompt := req.Prompt[:min(len(req.Prompt), maxScanned)]
	var refused []string
	for _, match := range cues().command.FindAllStringSubmatch(prompt, maxCommands) {
		name, whole := match[1], match[1]+strings.TrimSuffix(match[2], "`")
		if !slices.Contains(refused, name) && spec.Commands.Check(name) != nil && spec.Commands.Check(whole) != nil {
			refused = append(refused, name)
			if !p.Permissions.Shell {
				req.Note(fmt.Sprintf("a prompt mentions the command %q, which agents may not run; --allow-command '%s:*' would allow it", name, name))
			}
		}
	}
	if !p.Permissions.Write && !def.ReadOnly && (req.Worktree || cues().write.MatchString(prompt)) {
		req.Note("an agent seems meant to change files, which agents may not; --allow-write would allow it")
	}
	if !p.browses() && cues().web.MatchString(prompt) {
		req.Note("a prompt asks for the web, which agents cannot reach; it would take " + p.webFlag())
	}
}
