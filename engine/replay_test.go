package engine_test

import (
	"encoding/json"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

// keyLog is a journal that has no answers, and lists the keys that it is given.
type keyLog struct{ keys []string }

func (*keyLog) Seed() uint64                                { return 1 }
func (*keyLog) Lookup(string) (json.RawMessage, int, error) { return nil, 0, nil }

func (l *keyLog) Append(key string, _ json.RawMessage) error {
	l.keys = append(l.keys, key)
	return nil
}

// Keys are part of the journal's format: with others, stored runs would be paid for again.
func TestJournalKeysAreStable(t *testing.T) {
	var journal keyLog
	h := newHost(t, describing, engine.Config{})
	h.start(engine.Request{Journal: &journal, Dialect: engine.ClaudeCode, Parent: engine.Parent{Dir: "/project"}, Script: `
		await agent('first', {label: 'not part of the key'})
		await agent('{}', {schema: {type: 'object'}, model: 'm', provider: 'p', effort: 'low', agentType: 'a', isolation: 'worktree'})`}).finish()
	require.Equal(t, []string{"7bef4f5ec67f980d387caa9dda0da478", "83c5530a9a949939ae7e839f14934a3e"}, journal.keys)
}

// slowToIdentify never says what would answer a call.
type slowToIdentify struct {
	engine.Provider
	asked   chan<- struct{}
	release <-chan struct{}
}

func (p slowToIdentify) Identify(engine.AgentRequest) (string, error) {
	p.asked <- struct{}{}
	<-p.release
	return "", nil
}

func TestIdentifyingHoldsUpNeitherCoresNorCancellation(t *testing.T) {
	asked, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	h := newHost(t, slowToIdentify{describing, asked, release}, engine.Config{})
	var stuck []*liveRun
	for range runtime.GOMAXPROCS(0) + 1 {
		stuck = append(stuck, h.start(engine.Request{Script: "await agent('p')", Journal: &keyLog{}}))
		<-asked
	}
	requireValue(t, "1", h.run("return 1"))
	for _, run := range stuck {
		run.Cancel("")
		require.Equal(t, engine.Cancelled, run.Wait().StopReason)
	}
}
