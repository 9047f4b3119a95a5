package agentspec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
)

// abilities lists what a child can do, of a few telling things.
func abilities(spec Spec) string {
	var can []string
	add := func(name string, has bool) {
		if has {
			can = append(can, name)
		}
	}
	add("read", !spec.Denies("Read"))
	add("write", spec.Permissions.Write)
	add("web", spec.Permissions.Web)
	for _, command := range []string{"git diff", "go test ./...", "rm x"} {
		add(strings.Fields(command)[0], spec.Commands.Check(command) == nil)
	}
	return strings.Join(can, " ")
}

func TestToolsOnlyNarrow(t *testing.T) {
	all, tests := provider.Permissions{Write: true, Shell: true, Web: true}, provider.Permissions{Commands: []string{"go test:*"}}
	for _, c := range []struct {
		host   provider.Permissions
		fields string
		call   engine.AgentRequest
		want   string
	}{
		{all, "name: a", engine.AgentRequest{}, "read write web git go rm"},
		{all, "tools: *", engine.AgentRequest{}, "read write web git go rm"},
		{all, "tools:", engine.AgentRequest{}, "read write web git go rm"},
		{all, "tools: []", engine.AgentRequest{}, "read git"},
		{all, "tools: Edit, Bash(go test:*), WebFetch", engine.AgentRequest{}, "read write web git go"},
		{all, "tools: Edit(docs/**)", engine.AgentRequest{}, "read git"},
		{all, "disallowedTools: Write, Bash(rm:*)", engine.AgentRequest{}, "read web git go"},
		{all, "permissionMode: plan", engine.AgentRequest{}, "read web git"},
		{all, "name: a", engine.AgentRequest{AgentType: "Explore"}, "read web git"},
		{all, "name: a", engine.AgentRequest{DisallowedTools: []string{"Bash", "WebSearch, WebFetch"}}, "read write"},
		{all, "name: a", engine.AgentRequest{DisallowedTools: []string{"Read(private/**)", "edit"}}, "web git go rm"},
		{all, "name: a", engine.AgentRequest{DisallowedTools: []string{"*"}}, ""},
		{all, "name: a", engine.AgentRequest{CommandClamp: []string{"Bash(go test:*)"}}, "read write web git go"},
		{all, "tools: Bash(rm:*)", engine.AgentRequest{CommandClamp: []string{"Bash(go test:*)"}}, "read git"},
		{tests, "name: a", engine.AgentRequest{}, "read git go"},
		{tests, "tools: Bash(rm:*)", engine.AgentRequest{}, "read git"},
		{provider.Permissions{}, "tools: Bash, Write, WebFetch\npermissionMode: bypassPermissions", engine.AgentRequest{}, "read git"},
	} {
		p, req := policy(), c.call
		p.Permissions, req.Parent.Dir = c.host, pt.Dir(t, map[string]string{".claude/agents/a.md": "---\n" + c.fields + "\n---"})
		if req.AgentType == "" {
			req.AgentType = "a"
		}
		spec, err := p.Resolve(t.Context(), req)
		require.NoError(t, err)
		assert.Equal(t, c.want, abilities(spec), "%+v", c)
		if strings.Contains(c.want, "write") || strings.Contains(c.want, "go") {
			assert.False(t, spec.Permissions.ReadOnly(), "%+v", c)
		}
	}
}

func preflight(t *testing.T, p Policy, req engine.AgentRequest) (notes []string) {
	req.OnNote = func(note string) { notes = append(notes, note) }
	require.NoError(t, p.Preflight(req))
	return notes
}

func TestPreflightNamesMissingTools(t *testing.T) {
	p := policy()
	p.Permissions, p.WebTools = provider.Permissions{}, true
	req := pt.In(pt.Dir(t, map[string]string{".claude/agents/a.md": "---\ntools: Read, Edit, Bash(git diff:*), Bash(npm test:*), WebSearch\n---"}))
	req.AgentType = "a"
	assert.Equal(t, []string{
		`agentType "a" does without Edit, Bash(npm test:*), WebSearch, which it lists; it would take --allow-command, and --allow-web, and --allow-write`,
	}, preflight(t, p, req))

	req.AgentType = ""
	for prompt, want := range map[string]string{
		"Run `git diff main...HEAD` and `git log`, and go through it. Suggest a fix.": "",
		"Check with `npm test -- --watch=false`.":                                     "--allow-command 'npm test:*'",
		"Then run git commit.":                  "--allow-command 'git commit:*'",
		"Write your findings to docs/report.md": "--allow-write",
		"Here is a bug.\nFix it.":               "--allow-write",
		"Use WebSearch.":                        "--allow-web",
	} {
		req.Prompt = prompt
		if notes := preflight(t, p, req); want == "" {
			assert.Empty(t, notes, prompt)
		} else if assert.Len(t, notes, 1, prompt) {
			assert.Contains(t, notes[0], want)
		}
		granted := p
		granted.Permissions = provider.Permissions{Write: true, Shell: true, Web: true}
		assert.Empty(t, preflight(t, granted, req), prompt)
	}
}
