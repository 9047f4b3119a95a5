package ralph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
)

// A Check judges the parent's workspace once a worker claims to have finished.
// It returns nil to accept the claim. An error's text is shown to the next
// worker, and its first line is logged as an event. It must return soon after
// ctx ends. A panic fails the loop.
type Check func(ctx context.Context, parent engine.Parent) error

var errCheckPanicked = errors.New("the host's check panicked")

// verify runs the check. The failure is empty if it passed; an error ends the loop.
func (l *loop) verify(ctx context.Context) (failure string, err error) {
	round := l.res.AgentsStarted
	l.events.log(fmt.Sprintf("Checking the claim of round %d", round))
	err = l.runCheck(ctx)
	switch {
	case ctx.Err() != nil:
		return "", engine.Errorf(engine.ErrCancelled, "round %d: cancelled during the check: %w", round, context.Cause(ctx))
	case errors.Is(err, errCheckPanicked):
		return "", engine.Errorf(engine.ErrAgentResult, "round %d: %w", round, err)
	case err == nil:
		l.events.log("The check passed")
		return "", nil
	}
	failure = cmp.Or(strings.TrimSpace(strings.ToValidUTF8(err.Error(), "\uFFFD")), "no reason was given")
	firstLine, _, _ := strings.Cut(failure, "\n")
	l.events.log("The check failed: " + chars.Cut(firstLine, 200, "…"))
	return failure, nil
}

// runCheck calls the check, and abandons it if it outstays its time and the grace.
func (l *loop) runCheck(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, l.cfg.VerifyTimeout, fmt.Errorf("it did not finish within %v", l.cfg.VerifyTimeout))
	defer cancel()
	verdict := make(chan error, 1)
	go func() {
		err := errCheckPanicked
		defer func() {
			if p := recover(); p != nil {
				l.cfg.Logger.Error("check panicked", "run", l.req.ID, "panic", p)
			}
			verdict <- err
		}()
		err = l.cfg.Verify(ctx, l.req.Parent)
	}()
	select {
	case err := <-verdict:
		if ctx.Err() == nil {
			return err
		}
		return cmp.Or(err, context.Cause(ctx))
	case <-ctx.Done():
	}
	select {
	case err := <-verdict:
		return cmp.Or(err, context.Cause(ctx)) // too late to pass
	case <-time.After(l.grace()):
		return context.Cause(ctx)
	}
}

// handoff fits a disproved report and the check's failure into the limit
// together. A report is never cut: one that would leave the failure less than a
// quarter of the room is left out.
func handoff(report *Report, failure string, limit int) (*Report, string) {
	room := limit - report.size()
	if room < min(chars.Len(failure), limit/4) {
		report, room = nil, limit
	}
	return report, shorten(failure, room)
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
