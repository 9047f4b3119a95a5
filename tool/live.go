package tool

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/runs"
)

// maxWorkingListed keeps an answer short that a model may ask for many times.
const maxWorkingListed = 5

// A liveRun is what a model is told of a run that goes on.
type liveRun struct {
	RunID         string            `json:"runId"`
	State         runs.State        `json:"state"`
	Until         time.Time         `json:"until,omitzero"`
	Phase         string            `json:"phase,omitzero"`
	AgentsStarted int               `json:"agentsStarted,omitzero"`
	AgentsRunning int               `json:"agentsRunning,omitzero"`
	AgentsEnded   int               `json:"agentsEnded,omitzero"`
	AgentsFailed  int               `json:"agentsFailed,omitzero"`
	Working       []string          `json:"working,omitzero"`
	Questions     []waitingQuestion `json:"questions,omitzero"`
	Usage         engine.Usage      `json:"usage,omitzero"`
	Notes         []string          `json:"notes"`
}

func (j *job) inBackground(id string) Result {
	return j.live(liveRun{RunID: id, State: runs.Running}, fmt.Sprintf("Run %s is going on in the background.\n", id))
}

// soFar says how far a live run has come.
func (j *job) soFar(ctx context.Context, s *runs.Status) Result {
	run := liveRun{
		RunID: s.RunID, State: s.State, Until: s.Until, Usage: s.Usage, AgentsStarted: s.AgentsStarted,
		AgentsRunning: s.Agents.Running, AgentsEnded: s.Agents.Completed + s.Agents.Failed + s.Agents.Cancelled, AgentsFailed: s.Agents.Failed,
	}
	if s.OpenQuestions > 0 && s.Agents.Running+s.Agents.Queued == 0 { // the store is told of that only after a moment
		run.State = runs.Waiting
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Run %s is %s", run.RunID, run.State)
	if !run.Until.IsZero() {
		fmt.Fprintf(&text, " until %s", stamp(run.Until))
	}
	if s.Phase != nil {
		run.Phase = oneLine(s.Phase.Title, maxLabelChars)
		fmt.Fprintf(&text, ", in phase %q", run.Phase)
	}
	fmt.Fprintf(&text, ". Agents: %d started, %d running, %d ended, %d failed.\n", run.AgentsStarted, run.AgentsRunning, run.AgentsEnded, run.AgentsFailed)
	for _, c := range s.Working[:min(len(s.Working), maxWorkingListed)] {
		line := fmt.Sprintf("Agent %d (%s): %s", c.Seq, oneLine(c.Label, maxLabelChars), oneLine(cmp.Or(c.Doing.Tool, string(c.Doing.Kind), "working"), maxLabelChars))
		run.Working = append(run.Working, line)
		text.WriteString("- " + line + "\n")
	}
	if s.OpenQuestions > 0 {
		text.WriteString(j.addQuestions(ctx, &run))
	}
	return j.live(run, text.String())
}

func (j *job) live(run liveRun, text string) Result {
	run.Notes = append(append(run.Notes, fmt.Sprintf(`For its result, call runs with action "wait" and runId %q.`, run.RunID)), j.notes...)
	return Result{Text: text + strings.Join(run.Notes, "\n"), Structured: jsontext.Marshal(run), Run: Finished{RunID: run.RunID}}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
