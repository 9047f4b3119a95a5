package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/ralph"
	"github.com/corral-run/corral/tool"
)

func playRalph(t *testing.T, c gjson.Result) {
	s, expect, config := newStage(t, c), c.Get("expect"), c.Get("ralph.config")
	s.arm(s.abort)
	res := tool.Ralph(tool.Config{
		Runner: tool.Runner{Engine: s.Engine},
		Parent: engine.Parent{ID: "parent"},
		Ralph: ralph.Config{
			MaxRounds:       int(config.Get("maxRounds").Int()),
			MaxHandoffChars: int(config.Get("maxHandoffChars").Int()),
		},
	}).Call(s.ctx, tool.Call{Input: raw(c.Get("ralph.input")), OnEvent: s.listen})
	if len(s.events.Events()) > 0 {
		s.requireInvariants(t)
	}

	require.Equal(t, expect.Get("failed").Bool(), res.IsError, res.Text)
	if !res.IsError {
		require.Equal(t, spelled(expect.Get("value")), spelled(gjson.GetBytes(res.Structured, "result")))
	}
	requireMentions(t, expect, res.Text)
	prompts := s.providers[0].Prompts()
	require.Len(t, prompts, int(expect.Get("agentsStarted").Int()))
	for round, want := range expect.Get("prompts").Array() {
		for _, part := range texts(want.Get("has")) {
			require.Contains(t, prompts[round], part)
		}
		for _, part := range texts(want.Get("lacks")) {
			require.NotContains(t, prompts[round], part)
		}
	}
}
