package agentspec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
)

const reviewer = `---
name: reviewer
description: Use when: code changes. Examples: <example>
user: "look at this
</example>
tools: Read, Grep, Bash # no edits
model: "sonnet"
effort: high
---

Review the code.
---
Be brief.
`

var unrestricted = provider.Permissions{Write: true, Shell: true}

func policy() Policy {
	return Policy{
		Names: []string{"acme"}, Efforts: []string{"low", "high"}, Permissions: unrestricted,
		Models: provider.Models{Default: "small", Aliases: map[string]string{"sonnet": "medium"}},
	}
}

func TestDefinitionsAsPeopleSaveThem(t *testing.T) {
	want := Definition{Name: "reviewer", Model: "sonnet", Effort: "high", Instructions: "Review the code.\n---\nBe brief.", Tools: []string{"Read", "Grep", "Bash"}}
	for _, text := range []string{
		reviewer,
		"\ufeff" + strings.ReplaceAll(reviewer, "\n", "\r\n"),
		"\n \n<!-- a\nlicence -->\n# note\n" + reviewer,
		strings.Replace(reviewer, "---\n", "--- \n# note\n\n", 1),
		strings.Replace(reviewer, "Read, Grep, Bash", "[Read, Grep, 'Bash']", 1),
		strings.Replace(reviewer, " Read, Grep, Bash", "\n  - Read\n  - Grep\n  - Bash", 1),
		strings.Replace(reviewer, " Read, Grep, Bash", "\n- Read\n- Grep\n- Bash", 1),
		strings.Replace(reviewer, " Read, Grep, Bash", "\tRead Grep Bash", 1),
	} {
		got, err := parseDefinition(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "prose", "---\nname: a", "prose\n---\nname: a\n---", "---\ntools: [Read\n---", "---\n  tools: Read\n---", strings.Repeat("\n", 1<<20) + reviewer} {
		_, err := parseDefinition(text)
		assert.Error(t, err, "%.50q", text)
	}
}

func TestResolve(t *testing.T) {
	dir := pt.Dir(t, map[string]string{
		".claude/agents/team/code.md": reviewer, ".claude/agents/README.md": "prose",
		".claude/agents/dear.md": "---\nmodel: opus\n---", ".claude/agents/apart.md": "---\nmodel: inherit\nisolation: worktree\n---",
	})
	resolve := func(req engine.AgentRequest) (Spec, error) {
		req.Parent.Dir = dir
		return policy().Resolve(t.Context(), req)
	}
	for _, name := range []string{"reviewer", "code"} {
		spec, err := resolve(engine.AgentRequest{AgentType: name, Provider: "acme", Effort: "low"})
		require.NoError(t, err)
		assert.Equal(t, []any{dir, "medium", "low", provider.Permissions{Shell: true}}, []any{spec.Dir, spec.Model, spec.Effort, spec.Permissions})
		assert.Contains(t, spec.Instructions, "Review the code.\n---\nBe brief.")
	}
	for want, req := range map[string]engine.AgentRequest{
		`["acme"]`:           {Provider: "other"},
		`["low" "high"]`:     {Effort: "huge"},
		`["small" "sonnet"]`: {Model: "opus"},
		`"dear" names a`:     {AgentType: "dear"},
		`front matter`:       {AgentType: "README"},
		`needs a worktree`:   {AgentType: "apart"},
		`"README" (which does not load), "apart", "dear", "reviewer"`: {AgentType: "../agents/dear"},
	} {
		_, err := resolve(req)
		assert.ErrorIs(t, err, engine.ErrUnsupportedOption)
		assert.ErrorContains(t, err, want)
	}

	moved := pt.In(t.TempDir())
	moved.AgentType = "apart"
	spec, err := policy().Resolve(InWorktreeOf(t.Context(), dir), moved)
	require.NoError(t, err)
	assert.Equal(t, []any{moved.Parent.Dir, "small", unrestricted}, []any{spec.Dir, spec.Model, spec.Permissions})

	_, err = policy().Resolve(t.Context(), pt.In(""))
	assert.ErrorContains(t, err, "no directory")
}

func TestIdentityFollowsWhatAnswers(t *testing.T) {
	identify := func(change func(*Policy, *engine.AgentRequest)) string {
		p, req := policy(), pt.In(".")
		change(&p, &req)
		identity, err := p.Identify(req)
		require.NoError(t, err)
		return identity
	}
	base := identify(func(*Policy, *engine.AgentRequest) {})
	assert.Equal(t, base, identify(func(_ *Policy, r *engine.AgentRequest) { r.Model, r.Label = "small", "x" }))
	for _, change := range []func(*Policy, *engine.AgentRequest){
		func(p *Policy, _ *engine.AgentRequest) { p.Service = "other" },
		func(p *Policy, _ *engine.AgentRequest) { p.Models.Default = "sonnet" },
		func(p *Policy, _ *engine.AgentRequest) { p.Permissions.Shell = false },
		func(_ *Policy, r *engine.AgentRequest) { r.AgentType = "Plan" },
		func(p *Policy, _ *engine.AgentRequest) { p.Permissions.Web = true },
		func(p *Policy, _ *engine.AgentRequest) { p.Models.Effort = "low" },
	} {
		assert.NotEqual(t, base, identify(change))
	}
}

func TestIdentityIsThatOfReleasedJournals(t *testing.T) {
	dir := pt.Dir(t, map[string]string{".claude/agents/code.md": reviewer, "CLAUDE.md": "Use tabs."})
	p, req := policy(), pt.In(dir)
	p.Service, p.Personal, req.AgentType = "acme", &provider.Personal{}, "reviewer"
	identity, err := p.Identify(req)
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf(`"acme" dir=%q model="medium" effort="high" write=false shell=true worktree=false `+
		`instructions="Review the code.\n---\nBe brief."`, dir), identity)
}

func FuzzDefinition(f *testing.F) {
	f.Add(reviewer)
	f.Add("---\ntools: &a [*a]\n---")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "\ufeff") || len(text) > maxDefinitionBytes/4 {
			t.Skip()
		}
		plain, plainErr := parseDefinition(text)
		dos, dosErr := parseDefinition("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))
		assert.Equal(t, plain, dos)
		assert.Equal(t, plainErr, dosErr)
	})
}
