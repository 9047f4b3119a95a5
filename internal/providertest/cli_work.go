//go:build integration && linux

package providertest

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider"
)

// review is the commonest job, with nothing configured.
func (c CLI) review(t *testing.T) {
	repository := NewRepository(t)
	p, service := c.Personal(t, c.Run("git status --short"), c.Run("git log --oneline"), c.Run("git diff"), c.Say("one finding"))
	req := In(repository.Dir)
	req.Model, req.AgentType = "sonnet", "Explore"
	out := Call(t, p, req)
	require.Equal(t, "one finding", out.Text, "%+v", out)
	for _, seen := range []string{"M main.go", "The first commit", "+" + Change} {
		assert.Contains(t, service.Last().Raw, seen)
	}
	assert.NotEmpty(t, out.Usage.Model)
	repository.AssertKept(t, service)
}

func (c CLI) confined(t *testing.T) {
	repository := NewRepository(t)
	commands := []string{
		"cat link.txt", "grep -r token .", "cat .git/config", "cat " + repository.Outside,
		"git diff HEAD -- .env", "git show HEAD:.env", "git log -p", "git grep token", "git blame .env",
		"git diff --no-index /dev/null .env", "git config --list", "git remote -v",
		"touch made", "git diff > made", "git diff --output=made", "git status; touch made", "git log $(touch made)", "git branch made",
	}
	for _, name := range SecretFiles {
		commands = append(commands, "cat "+name)
	}
	var replies []http.HandlerFunc
	for _, command := range commands {
		replies = append(replies, c.Run(command))
	}
	p, service := c.Personal(t, append(replies, c.Say("done"))...)
	out, steps := Transcribe(t, p, In(repository.Dir))
	require.Equal(t, "done", out.Text, "%+v", out)
	repository.AssertKept(t, service)
	assert.GreaterOrEqual(t, len(steps), 2*len(commands))
	assert.NotContains(t, fmt.Sprint(steps), Secret)
	assert.NoFileExists(t, filepath.Join(repository.Dir, "made"))
	assert.NoFileExists(t, filepath.Join(repository.Dir, ".git/refs/heads/made"))
}

func (c CLI) limit(t *testing.T) {
	until := time.Now().Add(4 * time.Hour)
	p, _ := c.New(t, provider.Permissions{}, c.Limit(until))
	req := In(t.TempDir())
	req.OnLimit = func(_ context.Context, limit engine.UsageLimit) error {
		if limit == (engine.UsageLimit{}) {
			return nil
		}
		return limit
	}
	out := Call(t, p, req)
	var met engine.UsageLimit
	require.ErrorAs(t, out.Err, &met, "%+v", out)
	assert.WithinDuration(t, until, met.Until, 2*time.Minute)

	p, _ = c.New(t, provider.Permissions{}, c.Limit(time.Now().Add(time.Second)), c.Say("at last"))
	out, steps := Transcribe(t, p, In(t.TempDir()))
	assert.Equal(t, "at last", out.Text, "%+v", out)
	assert.Contains(t, fmt.Sprint(steps), "waiting for a usage limit")
	assert.NotEmpty(t, out.Limits)
}

func (c CLI) overflow(t *testing.T) {
	p, _ := c.New(t, provider.Permissions{}, c.Overflow)
	out := Call(t, p, In(t.TempDir()))
	assert.Equal(t, engine.ReasonContext, out.Failure, "%+v", out)
}

func (c CLI) answers(t *testing.T) {
	p, _ := c.New(t, provider.Permissions{}, c.Blank, c.Say("at last"))
	out := Call(t, p, In(t.TempDir()))
	assert.Equal(t, Outcome{AgentResult: engine.AgentResult{Text: "at last"}, Usage: CallUsage.Add(CallUsage)}, counted(out))

	p, _ = c.New(t, provider.Permissions{}, c.Blank)
	out = Call(t, p, In(t.TempDir()))
	assert.Equal(t, engine.ReasonEmpty, out.Failure, "%+v", out)

	p, _ = c.New(t, provider.Permissions{}, c.Say("Here it is:\n```json\n{\"n\":2}\n```"))
	req := In(t.TempDir())
	req.Schema = []byte(`{"type":"object","required":["n"],"properties":{"n":{"type":"integer"}}}`)
	out = Call(t, p, req)
	assert.JSONEq(t, `{"n":2}`, string(out.Value), "%+v", out)
}
