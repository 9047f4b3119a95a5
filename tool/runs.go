package tool

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
	"github.com/corral-run/corral/internal/desk"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/runs"
)

const (
	listLength = 20
	// The default wait is well within the minute after which many clients give up on a call.
	defaultWaitSeconds = 30
	maxWaitSeconds     = 3600
	forever            = time.Duration(math.MaxInt64)
)

// Runs returns the tool that lists, waits for, reads and cancels the runs of
// cfg's tenant and directory. Offer it whenever [Config.KeepsRuns], as the
// other tools then refer to it.
func Runs(cfg Config) Tool {
	c := cfg.withDefaults()
	return Tool{
		Name:         "runs",
		Description:  describeRuns(),
		Policy:       "Use the runs tool to follow a background run, and to find a run whose call was cut short before you start it afresh.",
		InputSchema:  runsInput(),
		OutputSchema: runsOutput(),
		Call:         c.caller(c.MaxResultChars, (*job).runs),
	}
}

func (j *job) runs(ctx context.Context) (Result, error) {
	action, id, before := j.in.text("action"), j.in.text("runId"), j.in.text("before")
	offset, _ := j.in.count("offset", 0)
	seconds, given := j.in.count("seconds", 0)
	if !given {
		seconds = defaultWaitSeconds
	}
	patience := time.Duration(min(seconds, maxWaitSeconds)) * time.Second
	switch action {
	case "list":
	case "wait", "read", "cancel":
		if id == "" {
			j.in.complain("%s needs a runId", action)
		}
	default:
		j.in.complain(`action must be "list", "wait", "read" or "cancel"`)
	}
	j.in.refuseUnknown()
	if err := j.in.err(); err != nil {
		return Result{}, err
	}

	if action == "list" {
		return j.list(ctx, before)
	}
	rec, err := j.cfg.find(ctx, id)
	if err != nil {
		return Result{}, err
	}
	if action != "wait" {
		j.call.Ask = nil
	}
	switch action {
	case "wait":
		return j.await(ctx, rec, patience, j.boundedAnswer)
	case "read":
		return j.await(ctx, rec, 0, func(fin Finished) Result { return j.page(fin, offset) })
	}
	if err := j.manager.Cancel(ctx, j.cfg.Parent.Tenant, id); err != nil {
		return Result{}, err
	}
	return j.await(ctx, rec, patience, afterCancel)
}

// await answers for a run once it is no longer live, or says how far it has come
// when patience or ctx runs out.
func (j *job) await(ctx context.Context, rec runs.Record, patience time.Duration, answer func(Finished) Result) (Result, error) {
	live := rec.State.Live()
	if !live {
		patience = defaultWaitSeconds * time.Second
	}
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	alarm := time.AfterFunc(patience, stop)
	defer alarm.Stop()
	var onEntry func(engine.Entry) // of a run that is not live, only the end need be read
	var asking sync.WaitGroup
	if live {
		onEntry = j.call.OnEntry
	}
	if live && patience > 0 && j.cfg.mayAsk() && (j.call.Ask != nil || j.untilAsked) {
		d := desk.New(j.manager, j.cfg.Parent.Tenant)
		onEntry = func(e engine.Entry) {
			if d.Notice(e); j.call.OnEntry != nil {
				j.call.OnEntry(e)
			}
		}
		asking.Go(func() {
			defer stop()
			// Whatever ends this, the answer lists what is still open.
			_ = d.Serve(waiting, func(ctx context.Context, q engine.Question, refusal error) (json.RawMessage, error) {
				alarm.Stop() // a person takes their time
				defer alarm.Reset(patience)
				return j.asker(d)(ctx, q, refusal)
			})
		})
	}
	fin, err := j.manager.Follow(waiting, j.cfg.Parent.Tenant, rec.RunID, onEntry)
	overdue := waiting.Err() != nil
	stop()
	asking.Wait()
	switch {
	case err == nil:
		return answer(fin), nil
	case !overdue:
		return Result{}, err
	}
	return j.look(ctx, rec.RunID, answer)
}

// look answers for a run as it is now.
func (j *job) look(ctx context.Context, id string, answer func(Finished) Result) (Result, error) {
	run, err := j.manager.Get(context.WithoutCancel(ctx), j.cfg.Parent.Tenant, id, false)
	switch {
	case err != nil:
		return Result{}, err
	case run.Result != nil && run.Result.Err == nil && run.Result.Value == nil:
		return Result{}, engine.Errorf(engine.ErrInvalidArgument, "run %q completed, but its result is no longer kept", id)
	case run.Result != nil:
		return answer(*run.Result), nil
	case ctx.Err() != nil:
		j.notes = append(j.notes, fmt.Sprintf("The wait ended early (%v), which may leave the run interrupted. %s", context.Cause(ctx), howToGoOn(id)))
	}
	return j.soFar(context.WithoutCancel(ctx), &run.Status), nil
}

// boundedAnswer is [job.answer] with only the first page of a long value, which a
// client that shows the structured form would otherwise put before the model whole.
func (j *job) boundedAnswer(fin Finished) Result {
	text, d := j.render(fin)
	res := Result{Text: text, IsError: fin.Err != nil, Run: Finished{RunID: fin.RunID}}
	switch d.State = fin.State(); {
	case res.IsError:
	case d.NextOffset == nil:
		res.Structured = d.withResult(fin.Value)
	default:
		res.Structured = jsontext.With(jsontext.Marshal(d), "text", jsontext.Marshal(d.shown))
	}
	return res
}

// A page is a piece of a result's body. Offsets count bytes, so that finding one costs nothing.
type page struct {
	RunID      string     `json:"runId"`
	State      runs.State `json:"state"`
	Offset     int        `json:"offset"`
	NextOffset int        `json:"nextOffset,omitzero"`
	Size       int        `json:"size"`
	Text       string     `json:"text"`
}

func (j *job) page(fin Finished, offset int64) Result {
	_, body := bodyOf(fin)
	if offset > int64(len(body)) {
		return Refused(engine.Errorf(engine.ErrInvalidArgument, "offset is %d, but the result ends at %d", offset, len(body)))
	}
	p := page{RunID: fin.RunID, State: fin.State(), Offset: int(offset), Size: len(body)}
	for p.Offset < len(body) && !utf8.RuneStart(body[p.Offset]) {
		p.Offset--
	}
	head := func(end int, more string) string {
		return fmt.Sprintf("Run %s, bytes %d to %d of %d. %s\n", p.RunID, p.Offset, end, p.Size, more)
	}
	// Two units hold any character, so that every page gets further.
	p.Text = chars.Head(body[p.Offset:], max(j.maxChars-len(head(p.Size, howToRead(p.RunID, p.Size))), 2))
	end, more := p.Offset+len(p.Text), "This is the last page."
	if end < p.Size {
		p.NextOffset, more = end, howToRead(p.RunID, end)
	}
	return Result{Text: head(end, more) + p.Text, Structured: jsontext.Marshal(p), Run: Finished{RunID: p.RunID}}
}

func afterCancel(fin Finished) Result {
	d := detailsOf(fin, nil)
	d.State = fin.State()
	var text strings.Builder
	d.writeTo(&text, d.State)
	return Result{Text: text.String(), Structured: jsontext.Marshal(d), Run: Finished{RunID: fin.RunID}}
}

// A listing is a page of runs, the latest first.
type listing struct {
	Runs   []runs.Summary `json:"runs"`
	Before string         `json:"before,omitzero"`
}

func (j *job) list(ctx context.Context, before string) (Result, error) {
	own, err := j.cfg.latest(ctx, before, listLength+1)
	if err != nil {
		return Result{}, err
	}
	l := listing{Runs: own[:min(len(own), listLength)]}
	var text strings.Builder
	for i := range l.Runs {
		run := &l.Runs[i]
		run.Name = oneLine(run.Name, maxLabelChars)
		fmt.Fprintf(&text, "- %s %q: %s. Started %s. Agents: %d started, %d failed.\n",
			run.RunID, run.Name, strings.TrimSpace(string(run.State)+" "+run.Status+string(run.Code)), stamp(run.Started), run.AgentsStarted, run.AgentsFailed)
	}
	if len(own) == 0 {
		text.WriteString("There are no runs.")
	} else if len(own) > listLength {
		l.Before = own[listLength-1].RunID
		fmt.Fprintf(&text, "For older ones, list again with before %q.", l.Before)
	}
	return Result{Text: text.String(), Structured: jsontext.Marshal(l)}, nil
}
