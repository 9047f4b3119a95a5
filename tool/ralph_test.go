package tool_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/internal/tooltest"
)

func ralph(t *testing.T, cfg tool.Config, input string) tool.Result {
	return tool.Ralph(cfg).Call(t.Context(), tool.Call{Input: []byte(input)})
}

func TestRalphReportsAClaimAsAClaim(t *testing.T) {
	res := ralph(t, tooltest.New(t).Config, `{"objective":"ship","maxRounds":1.0,"verify":"true"}`)
	assert.Equal(t, `{"status":"complete","roundsStarted":1,"report":`+tooltest.Report+`}`, value(t, res))
	assert.Contains(t, res.Text, "The worker reported completion after 1 round")
	assert.Contains(t, res.Text, `had no effect: ["verify"]`)
	assert.NotContains(t, res.Text, "verified")
}

func TestRalphRefusesBadRoundCaps(t *testing.T) {
	h := tooltest.New(t)
	for _, rounds := range []string{"0", "-0", "-1", "1.5", `"3"`, "true", "257", "1e300"} {
		res := ralph(t, h.Config, `{"objective":"ship","maxRounds":`+rounds+`}`)
		assert.ErrorIs(t, res.Run.Err, engine.ErrInvalidArgument)
		assert.Regexp(t, "maxRounds.*"+rounds, res.Text)
	}
	for _, input := range []string{`{}`, `{"objective":3}`, `{"objective":"\u2028"}`} {
		assert.Contains(t, ralph(t, h.Config, input).Text, "objective")
	}
	assert.Zero(t, h.Started.Load())
}

func TestRalphIsOneRunInTheRecordAndTheJournal(t *testing.T) {
	h := tooltest.New(t)
	h.Config.Ralph.Verify = func(context.Context, engine.Parent) error { return errors.New(strings.Repeat("red ", 9999)) }
	first := ralph(t, h.Config, `{"objective":"ship","maxRounds":3}`)
	assert.Contains(t, value(t, first), `"budget-limited"`)
	assert.Contains(t, first.Text, "red red")
	assert.Equal(t, 16_384, chars.Len(first.Text))
	records := h.Records(t, first.Run.RunID)
	assert.Len(t, records, 8)
	assert.Equal(t, "budget-limited", records[len(records)-1].Status)

	second := ralph(t, h.Config, `{"objective":"ship","maxRounds":3,`+resumeFrom(first)+`}`)
	assert.Equal(t, value(t, first), value(t, second))
	assert.EqualValues(t, 3, h.Started.Load())
}
