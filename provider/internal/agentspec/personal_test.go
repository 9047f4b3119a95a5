//go:build unix

package agentspec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	pt "github.com/corral-run/corral/internal/providertest"
	"github.com/corral-run/corral/provider"
)

func resolveNoting(t *testing.T, p Policy, req engine.AgentRequest) (spec Spec, notes string, err error) {
	req.OnNote = func(note string) { notes += note }
	spec, err = p.Resolve(t.Context(), req)
	return spec, notes, err
}

func TestClaudeCodesModelsNeedNoConfiguration(t *testing.T) {
	other := Policy{Names: []string{"acme"}, Models: provider.Models{Default: "small"}, Personal: &provider.Personal{}}
	claude, strict, listed := other, other, other
	claude.ClaudeModels, strict.Personal, listed.Models.Allowed = true, nil, []string{"large"}
	req := pt.In(t.TempDir())
	for _, req.Model = range []string{"sonnet", "Opus", "sonnet[1m]", "claude-haiku-4-5-20251001", "us.anthropic.claude-opus-4-1-v1:0", "claude-opus-4@20250514"} {
		spec, notes, err := resolveNoting(t, claude, req)
		require.NoError(t, err)
		assert.Equal(t, []string{req.Model, ""}, []string{spec.Model, notes})

		spec, notes, err = resolveNoting(t, other, req)
		require.NoError(t, err)
		assert.Equal(t, "small", spec.Model)
		assert.Contains(t, notes, `its default model, "small", answers instead`)

		for _, p := range []Policy{strict, listed} {
			_, err = p.Resolve(t.Context(), req)
			assert.ErrorContains(t, err, "aliases or allow_models")
		}
	}
	for _, req.Model = range []string{"gpt-dear", "--help", "claude-x y", "sonnet\n"} {
		_, err := claude.Resolve(t.Context(), req)
		assert.ErrorIs(t, err, engine.ErrUnsupportedOption, req.Model)
	}
}

func TestEffort(t *testing.T) {
	p, req := policy(), pt.In(t.TempDir())
	p.Models.Effort, p.Personal = "low", &provider.Personal{}
	for word, want := range map[string]string{"": "low", "HIGH": "high", "huge": "low"} {
		req.Effort = word
		spec, notes, err := resolveNoting(t, p, req)
		require.NoError(t, err)
		assert.Equal(t, want, spec.Effort)
		assert.Equal(t, word == "huge", strings.Contains(notes, "ignored"))
	}
	p.Models.Effort = "huge"
	assert.ErrorContains(t, p.Check(), "low, high")
}

func TestAgentsGetTheProjectsNotes(t *testing.T) {
	top := pt.Dir(t, map[string]string{
		".git/HEAD": "", "CLAUDE.md": "\ufeffUse tabs.\r\nAlways.\r\n", "AGENTS.md": "Use tabs.\nAlways.", ".env": "TOKEN=hush",
		"app/AGENTS.md": "Mind the app.", "big/CLAUDE.md": strings.Repeat("é", 40_000), "sly/x": "",
	})
	require.NoError(t, os.Symlink("../.env", filepath.Join(top, "sly/CLAUDE.md")))
	p := policy()
	in := func(dir string) (string, string) {
		spec, notes, err := resolveNoting(t, p, pt.In(filepath.Join(top, dir)))
		require.NoError(t, err)
		assert.Contains(t, spec.Instructions, "A program reads your answer")
		return spec.Instructions, notes
	}
	text, _ := in("app")
	assert.Contains(t, text, "Mind the app.")
	assert.NotContains(t, text, "tabs", "a tenant sees nothing above its directory")

	p.Personal = &provider.Personal{}
	text, notes := in("app")
	assert.Regexp(t, `(?s)from CLAUDE.md:\n\nUse tabs.\nAlways.\n\n[^\n]*app/AGENTS.md:\n\nMind the app.$`, text)
	assert.Equal(t, 1, strings.Count(text, "tabs"))
	assert.Empty(t, notes)

	text, notes = in("sly")
	assert.NotContains(t, text, "hush")
	assert.Contains(t, notes, "sly/CLAUDE.md")

	text, notes = in("big")
	assert.Less(t, len(text), 66<<10)
	assert.Contains(t, notes, "only the start")
}

func TestPrices(t *testing.T) {
	p := policy()
	p.Models.Prices = map[string]provider.Price{"small": {Input: 2, Output: 10, Cached: 0.5}}
	spec, err := p.Resolve(t.Context(), pt.In(t.TempDir()))
	require.NoError(t, err)
	used := engine.Usage{InputTokens: 1000, CachedTokens: 400, OutputTokens: 100, Model: "small-2026", Cost: 1}
	assert.Equal(t, engine.Dollars(0.0024), spec.Priced(used).Cost)
	assert.Equal(t, "small", spec.Priced(engine.Usage{InputTokens: 1}).Model)
}
