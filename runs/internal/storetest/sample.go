package storetest

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

// The prompts depend on the seed and the clock, so the answers match only if those are kept too.
const sampleScript = `phase('work')
const first = await agent('paid ' + Math.random() + ' ' + Date.now(), {label: 'first'})
log('so far')
const rest = await parallel(args.map((word) => () => agent(word + '\0')))
return [first[1], rest, await agent('last')]`

// MakeSample gives a store a completed run, its retry, and a run that is at its last
// agent. It then calls dump, to write the sample of a format.
func MakeSample(t *testing.T, store runs.Store, dump func()) {
	var lasts int
	m := Manage(t, runs.Config{Store: store}, func(prompt string) string {
		if prompt == "last" {
			if lasts++; lasts == 2 {
				time.Sleep(time.Second) // for the call to be stored, which an agent does not wait for
				dump()
			}
		}
		return prompt
	})
	for _, run := range [][2]string{{"done", ""}, {"retry", "done"}, {"stopped", ""}} {
		req := Request(run[0], sampleScript)
		req.Args, req.ResumeFrom = []byte(`["b","c"]`), run[1]
		fin, err := m.Run(t.Context(), req)
		require.NoError(t, err)
		require.NoError(t, fin.Err)
	}
}

// CheckSample reads and resumes the runs of a sample, whose ledger must have so many tokens.
func CheckSample(t *testing.T, store runs.Store, tokens int64) {
	var asked []string
	const century = 100 * 365 * 24 * time.Hour
	m := Manage(t, runs.Config{Store: store, Retention: runs.Retention{ContentAge: century, RecordAge: century, UsageAge: century}}, func(prompt string) string {
		asked = append(asked, prompt)
		return prompt
	})

	summaries, _, err := m.List(t.Context(), "", runs.ListOptions{})
	require.NoError(t, err)
	var listed []string
	for _, run := range summaries {
		listed = append(listed, fmt.Sprintf("%s %s %d", run.RunID, run.State, run.AgentsStarted))
	}
	assert.Equal(t, []string{"stopped interrupted 4", "retry completed 4", "done completed 4"}, listed)

	const value = `["a",["b\u0000","c\u0000"],"last"]`
	details, err := m.Get(t.Context(), "", "done", true)
	require.NoError(t, err)
	assert.Equal(t, value, string(details.Result.Value))
	assert.Equal(t, `["b","c"]`, string(details.Args))
	assert.Len(t, details.Records, 10)
	assert.Equal(t, []string{"first", "work", "b\x00"}, []string{details.Calls[0].Label, details.Calls[0].Phase, details.Calls[1].Prompt})

	assert.Equal(t, value, string(Finish(t, m, "retry").Value))
	assert.Empty(t, asked)
	recovered := Finish(t, m, "stopped")
	assert.Equal(t, []string{"stopped", value}, []string{recovered.RunID, string(recovered.Value)})
	assert.Equal(t, []string{"last"}, asked)

	byModel, err := m.Usage(t.Context(), "", time.Time{}, time.Now().Add(century))
	require.NoError(t, err)
	var all engine.Usage
	for _, usage := range byModel {
		all = all.Add(usage)
	}
	assert.Equal(t, tokens, all.Total())
}
