package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/desk"
	"github.com/corral-run/corral/runs"
)

// Question is one that a run has for a person.
type Question struct {
	RunID string
	engine.Question
	// Refusal, if set, is why their last answer to it was not taken.
	Refusal error
}

var errNobody = errors.New("nobody can be asked here")

// functions are those that a script has. A bad list is for every call to report.
func (c Config) functions() []engine.Function {
	all, _ := c.Runner.Engine.Functions(c.Parent.Tenant, c.Functions)
	return all
}

func (c Config) mayAsk() bool {
	return c.Ask || slices.ContainsFunc(c.functions(), func(f engine.Function) bool { return f.Approval })
}

func (j *job) asker(d *desk.Desk) desk.Asker {
	return func(ctx context.Context, q engine.Question, refusal error) (json.RawMessage, error) {
		if j.call.Ask != nil && !j.call.Nested {
			return j.call.Ask(ctx, Question{d.RunID(), q, refusal})
		}
		// One that is soon over, or that nobody could find, is left to time out.
		if !q.Until.IsZero() && (time.Until(q.Until) < defaultWaitSeconds*time.Second || !j.mayLeave()) {
			<-ctx.Done()
		}
		return nil, errNobody
	}
}

func (j *job) mayLeave() bool { return j.cfg.KeepsRuns() && !j.call.Nested }

// runAsking is [runs.Manager.Run], but for a question that gets no answer. The run
// is then left to wait in the background, so that the model can tell the person.
func (j *job) runAsking(ctx context.Context, req runs.Request) (fin Finished, left bool, err error) {
	d := desk.New(j.manager, j.cfg.Parent.Tenant)
	// The run may outlast the call, and must then neither tell it nor keep it in memory.
	listener := new(atomic.Pointer[Call])
	listener.Store(&j.call)
	defer listener.Store(nil)
	req.OnEvent = func(e engine.Event) {
		if call := listener.Load(); call != nil && call.OnEvent != nil {
			call.OnEvent(e)
		}
	}
	req.OnEntry = func(e engine.Entry) {
		d.Notice(e)
		if call := listener.Load(); call != nil && call.OnEntry != nil {
			call.OnEntry(e)
		}
	}

	running, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	if ctx.Err() != nil {
		stop(context.Cause(ctx))
	}
	defer context.AfterFunc(ctx, func() { stop(context.Cause(ctx)) })()
	type ending struct {
		fin Finished
		err error
	}
	ended, manager := make(chan ending, 1), j.manager
	go func() {
		defer stop(nil)
		fin, err := manager.Run(running, req)
		ended <- ending{fin, err}
	}()
	if why := d.Serve(running, j.asker(d)); why != nil && j.mayLeave() && ctx.Err() == nil {
		return Finished{RunID: d.RunID()}, true, nil
	} else if why != nil {
		stop(fmt.Errorf("its question got no answer, and it cannot be left to wait: %w", why))
	}
	end := <-ended
	return end.fin, false, end.err
}

// A waitingQuestion is what a model is told of a question, so that it can tell the person.
type waitingQuestion struct {
	Seq   int    `json:"seq"`
	Text  string `json:"text"`
	Input string `json:"input,omitzero"`
}

func (j *job) addQuestions(ctx context.Context, run *liveRun) (text string) {
	open, _ := j.manager.Questions(ctx, j.cfg.Parent.Tenant, run.RunID) // its state still says that it waits
	for _, q := range open[:min(len(open), maxWorkingListed)] {
		brief := waitingQuestion{q.Seq, oneLine(q.Text, maxCauseChars), oneLine(string(q.Input), maxCauseChars)}
		run.Questions = append(run.Questions, brief)
		text += fmt.Sprintf("- Question %d: %q %s\n", brief.Seq, brief.Text, brief.Input)
	}
	if len(open) == 0 {
		return ""
	}
	note := "Only a person may answer a question, so tell them of it, and do not answer it yourself."
	if j.cfg.HowToAnswer != nil {
		note += " They can do that with: " + j.cfg.HowToAnswer(run.RunID)
	}
	run.Notes = append(run.Notes, note)
	return text
}
