package temporal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/corral-run/corral/engine"
)

const (
	// heartbeatEvery is also how long a cancellation may take to arrive.
	heartbeatEvery = time.Second
	// startNews spares a quick child the report that it has started.
	startNews = 50 * time.Millisecond
	// maxNotes bounds what the host is sent. The worker logs them all.
	maxNotes = 8
)

// A lease is a worker's permission to run one child. Heartbeats tell the server
// that the worker lives, and reports show the worker that the host does.
type lease struct {
	worker *Worker
	task   activity.Info
	host   text
	began  time.Time
	term   time.Duration
	room   int // bytes in one message

	ctx     context.Context // the child's
	stop    context.CancelCauseFunc
	release func()

	turn    chan struct{} // held during a report
	news    chan struct{} // the child has started
	stepped chan struct{} // there are steps to send

	mu       sync.Mutex
	state    progress
	setbacks int // usage limits since the model last answered
}

func (w *Worker) newLease(ctx context.Context, task activity.Info, host text, readOnly bool) *lease {
	l := &lease{
		worker: w, task: task, host: clip(string(host)),
		room:  w.payloadBytes(ctx, task.Namespace),
		began: time.Now(), term: min(max(task.HeartbeatTimeout, minLease), maxLease),
		turn: make(chan struct{}, 1), news: make(chan struct{}, 1), stepped: make(chan struct{}, 1),
		state: progress{Claim: text(rand.Text()), Worker: text(w.cfg.Name), ReadOnly: readOnly},
	}
	l.ctx, l.stop = context.WithCancelCause(ctx)
	forgetHalt := context.AfterFunc(w.life, func() { l.stop(errShutdown) })

	// Heartbeats go on while a stopped child winds down.
	beating, stopBeating := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	tasks.Go(func() { l.beat(beating) })
	tasks.Go(l.keep)
	l.release = func() {
		forgetHalt()
		stopBeating()
		l.stop(nil)
		tasks.Wait()
	}
	return l
}

// beat goes through the client, since activity.RecordHeartbeat cancels the
// activity if the server is away for one interval, whatever is left of the lease.
func (l *lease) beat(ctx context.Context) {
	for sleep(ctx, heartbeatEvery) {
		err := l.worker.client.RecordActivityHeartbeat(ctx, l.task.TaskToken)
		if _, gone := errors.AsType[*serviceerror.NotFound](err); gone || sdk.IsCanceledError(err) {
			l.stop(errRecalled)
		}
	}
}

// keep renews the lease well before it expires.
func (l *lease) keep() {
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-l.news:
			sleep(l.ctx, startNews)
		case <-l.stepped:
			if sleep(l.ctx, stepNews); l.unheard() == 0 {
				continue // another report has taken them, and renewed the lease
			}
		case <-time.After(l.term / 3):
		}
		l.report()
	}
}

// claim reports whether the host lets this worker start the child.
func (l *lease) claim() bool {
	l.report()
	return l.ctx.Err() == nil
}

// report returns once the host has heard the progress so far and said to go on,
// or else the child's context has ended.
func (l *lease) report() {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	for hosts := &l.worker.hosts; l.ctx.Err() == nil; sleep(l.ctx, retryPause) {
		sent := l.progress()
		answer, err := l.ask(sent, hosts.deadline(l.host, l.began, l.term))
		if err == nil {
			hosts.answered(l.host)
			l.update(func(p *progress) { p.Transcript = p.Transcript.after(sent.Transcript.end()) })
			l.remind()
			if !answer.GoOn {
				l.stop(errRecalled)
			}
			return
		}
		if time.Now().After(hosts.deadline(l.host, l.began, l.term)) {
			l.worker.cfg.Logger.Warn("giving up an agent whose host does not answer", "workflow", l.workflowID(), "error", err)
			hosts.lapsed(l.host)
			l.stop(errLapsed)
		}
	}
}

func (l *lease) ask(report progress, deadline time.Time) (verdict, error) {
	ctx, cancel := context.WithDeadline(l.ctx, deadline)
	defer cancel()
	run := l.task.WorkflowExecution
	value, err := l.worker.client.QueryWorkflow(ctx, run.ID, run.RunID, reportQuery, encode(report))
	if err != nil {
		return verdict{}, err
	}
	var reply converter.RawValue
	if err := value.Get(&reply); err != nil {
		return verdict{}, err
	}
	return decode[verdict](reply)
}

func (l *lease) workflowID() string { return l.task.WorkflowExecution.ID }

// progress returns what to send next.
func (l *lease) progress() progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.state
	p.Models, p.Transcript = slices.Clone(p.Models), p.Transcript.head(min(l.room/4, maxBatchBytes))
	return p
}

func (l *lease) update(change func(*progress)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.state)
}

func (l *lease) started() {
	l.update(func(p *progress) { p.Started = true })
	l.news <- struct{}{}
}

// spend waits for the host, so that a child makes no model call past the budget.
func (l *lease) spend(u engine.Usage) {
	u.Model = string(clipName(u.Model))
	l.update(func(p *progress) { p.Models, l.setbacks = engine.AddByModel(p.Models, u.Beyond(engine.Usage{})), 0 })
	l.report()
}

// waitOut sits out a few short usage limits here, which keeps the child's
// conversation. It returns any other, which ends the attempt and frees the slot:
// the host knows how long its run may wait.
func (l *lease) waitOut(ctx context.Context, met engine.UsageLimit) error {
	const longest, most = 2 * time.Minute, 4
	if met == (engine.UsageLimit{}) {
		return nil
	}
	var setbacks int
	l.update(func(*progress) { l.setbacks++; setbacks = l.setbacks })
	if setbacks > most || time.Until(met.Until) > longest {
		return met
	}
	until := cmp.Or(met.Until, time.Now().Add(time.Second<<setbacks))
	l.update(func(p *progress) { p.Limit = limit{until, string(clip(met.Message))} })
	l.report()
	sleep(ctx, time.Until(until))
	return context.Cause(ctx)
}

func (l *lease) note(message string) {
	note := clip(message)
	l.worker.cfg.Logger.Info(string(note), "workflow", l.workflowID())
	l.update(func(p *progress) {
		if len(p.Notes) < maxNotes {
			p.Notes = append(p.Notes, note)
		}
	})
	l.report()
}
