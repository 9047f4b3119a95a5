package dryrun_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/dryrun"
)

var _ engine.Idler = (*dryrun.Provider)(nil)

func TestPlanIsThatOfSlowAgents(t *testing.T) {
	for script, want := range map[string]dryrun.Plan{
		`return 1`: {Phases: []dryrun.PhasePlan{}},
		`for (let i = 0; i < 5; i++) await agent('x')`:                     {Agents: 5, Peak: 1, Phases: []dryrun.PhasePlan{{Title: "", Agents: 5, Peak: 1}}},
		`phase('Wide'); await parallel(Array(100).fill(() => agent('x')))`: {Agents: 100, Peak: 16, Phases: []dryrun.PhasePlan{{Title: "Wide", Agents: 100, Peak: 16}}},
		// The stages overlap, and the script computes between them.
		`await pipeline([1, 2, 3], () => agent('x', {phase: 'Find'}), () => {
			for (let i = 0; i < 3e5; i++);
			return parallel(Array(4).fill(() => agent('x', {phase: 'Verify'})))
		})
		await agent('x', {phase: 'Report'})`: {Agents: 16, Peak: 12, Phases: []dryrun.PhasePlan{{Title: "Find", Agents: 3, Peak: 3}, {Title: "Verify", Agents: 12, Peak: 12}, {Title: "Report", Agents: 1, Peak: 1}}},
	} {
		for range 3 {
			_, plan := rehearse(t, script)
			require.Equal(t, want, plan, script)
		}
	}
}

func TestAQueueIsNotALoop(t *testing.T) {
	res, _ := rehearse(t, `return (await parallel(Array(500).fill(() => ask('find', {bugs: list})))).flatMap(r => r.bugs).length`)
	assert.Equal(t, "1000", string(res.Value))
}
