package ralph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/corral-run/corral/engine"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var quiet = slog.New(slog.DiscardHandler)

func continuing(summary string) string {
	return fmt.Sprintf(`{"status":"continue","summary":"%s","evidence":[],"nextSteps":["go on"],"blocker":""}`, summary)
}

func complete(summary string) string {
	return fmt.Sprintf(`{"status":"complete","summary":"%s","evidence":["tests pass"],"nextSteps":[],"blocker":""}`, summary)
}

const blocked = `{"status":"blocked","summary":"stuck","evidence":[],"nextSteps":[],"blocker":"no licence"}`

// workers answers each live round with its next reply, at ten tokens a round.
type workers struct {
	can engine.Capabilities
	eng *engine.Engine

	mu      sync.Mutex
	replies []string // a report, "fail", "break", "hang" or "text"
	prompts []string
	work    func(nth int) // optional: what a worker does first, counting from 1
}

func hire(t testing.TB, replies ...string) *workers {
	w := &workers{can: engine.Capabilities{StructuredOutput: true, Usage: true}, replies: replies}
	return w.open(t)
}

func (w *workers) open(t testing.TB) *workers {
	var err error
	w.eng, err = engine.New(engine.Config{Providers: map[string]engine.Provider{"workers": w}, Logger: quiet})
	require.NoError(t, err)
	t.Cleanup(w.eng.Close)
	return w
}

func (w *workers) Capabilities() engine.Capabilities { return w.can }

func (w *workers) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	reply := w.replies[len(w.prompts)]
	w.prompts = append(w.prompts, req.Prompt)
	if w.work != nil {
		w.work(len(w.prompts))
	}
	return engine.ChildFunc(func() (engine.AgentResult, error) {
		req.ReportUsage(engine.Usage{InputTokens: 7, OutputTokens: 3})
		switch reply {
		case "fail":
			return engine.Failed(engine.ReasonRefusal, "would rather not"), nil
		case "break":
			return engine.AgentResult{}, errors.New("the line went dead")
		case "text":
			return engine.AgentResult{Text: "all done"}, nil
		case "hang":
			<-ctx.Done()
			return engine.Failed(engine.ReasonAborted, ""), nil
		}
		return engine.AgentResult{Value: json.RawMessage(reply)}, nil
	}), nil
}

func (w *workers) run(ctx context.Context, cfg Config, req Request) (Result, error) {
	if req.Objective == "" {
		req.Objective = "ship the parser"
	}
	req.Parent.ID, cfg.Logger = "test", quiet
	return Run(ctx, w.eng, cfg, req)
}

func (w *workers) play(t testing.TB, cfg Config, req Request) Result {
	t.Helper()
	res, err := w.run(t.Context(), cfg, req)
	require.NoError(t, err)
	return res
}

// failing is a check that fails the given number of times, and then passes.
func failing(times int, message string) Check {
	return func(context.Context, engine.Parent) error {
		if times--; times >= 0 {
			return errors.New(message)
		}
		return nil
	}
}
