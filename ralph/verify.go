package ralph

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
	"github.com/corral-run/corral/internal/jsontext"
)

// A Check judges the parent's workspace once a worker claims to have finished.
// It returns nil to accept the claim. An error's text is shown to the next
// worker, and its first line is logged as an event. It must return soon after
// ctx ends. A panic fails the loop.
type Check func(ctx context.Context, parent engine.Parent) error

// ErrCannotRun marks the error of a [Check] that judged nothing, because it could
// not be run at all. See [Config.StopWhenStalled].
var ErrCannotRun = errors.New("the check cannot be run")

var errCheckPanicked = errors.New("the host's check panicked")

// verdict is the Verdict of loop.js.
type verdict struct {
	Status   string `json:"status"`
	Headline string `json:"headline"`
	Failure  string `json:"failure"`
	Crowded  bool   `json:"crowded"`
}

// The statuses of a verdict.
const (
	checkPassed    = "passed"
	checkFailed    = "failed"
	checkCannotRun = "cannot-run"
	checkPanicked  = "panicked"
)

// A verifier gives the script the host's check.
type verifier struct {
	cfg   Config
	grace time.Duration
}

// function declares the check read-only, so that one that a crash cut short is run
// again. It keeps its own time, since what a slow check printed is worth waiting for.
func (v verifier) function() engine.Function {
	return engine.Function{Name: "check", Run: v.judge, ReadOnly: true, Timeout: math.MaxInt64}
}

func (v verifier) judge(ctx context.Context, call engine.Call, input json.RawMessage) (json.RawMessage, error) {
	err := v.run(ctx, call)
	out := verdict{Status: checkFailed}
	switch {
	case ctx.Err() != nil: // a verdict would be recorded, and believed after a restart
		return nil, ctx.Err()
	case err == nil:
		return jsontext.Marshal(verdict{Status: checkPassed, Headline: "The check passed"}), nil
	case errors.Is(err, errCheckPanicked):
		out.Status = checkPanicked
	case errors.Is(err, ErrCannotRun):
		out.Status = checkCannotRun
	}
	failure := cmp.Or(strings.TrimSpace(strings.ToValidUTF8(err.Error(), "\uFFFD")), "no reason was given")
	firstLine, _, _ := strings.Cut(failure, "\n")
	out.Headline = "The check failed: " + chars.Cut(firstLine, 200, "…")
	out.Failure, out.Crowded = handoff(int(gjson.GetBytes(input, "reportChars").Int()), failure, v.cfg.MaxHandoffChars)
	return jsontext.Marshal(out), nil
}

// run calls the check, and abandons it if it outstays its time and the grace.
func (v verifier) run(ctx context.Context, call engine.Call) error {
	ctx, cancel := context.WithTimeoutCause(ctx, v.cfg.VerifyTimeout, fmt.Errorf("it did not finish within %v", v.cfg.VerifyTimeout))
	defer cancel()
	done := make(chan error, 1)
	go func() {
		err := errCheckPanicked
		defer func() {
			if p := recover(); p != nil {
				v.cfg.Logger.Error("check panicked", "run", call.RunID, "panic", p)
			}
			done <- err
		}()
		err = v.cfg.Verify(ctx, call.Parent)
	}()
	select {
	case err := <-done:
		if ctx.Err() == nil {
			return err
		}
		return cmp.Or(err, context.Cause(ctx))
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return cmp.Or(err, context.Cause(ctx)) // too late to pass
	case <-time.After(v.grace):
		return context.Cause(ctx)
	}
}

// handoff fits a disproved report and the check's failure into the limit
// together. A report is never cut: one that would leave the failure less than a
// quarter of the room is left out.
func handoff(reportChars int, failure string, limit int) (told string, crowded bool) {
	room := limit - reportChars
	if room < min(chars.Len(failure), limit/4) {
		room, crowded = limit, true
	}
	return shorten(failure, room), crowded
}

// shorten drops the middle of a long text, keeping more of the end, where
// programs tend to sum up.
func shorten(text string, limit int) string {
	const gap = "\n[…]\n"
	if chars.Len(text) <= limit {
		return text
	}
	head := chars.Cut(text, limit/3, gap)
	return head + chars.Tail(text, limit-chars.Len(head))
}
