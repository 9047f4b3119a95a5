package temporal

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/corral-run/corral/engine"
)

const (
	// renewals is how many heartbeats, and how many reports, there are to a lease.
	renewals = 3
	// followAfter spares a quick child the watch on its workflow's history.
	followAfter = time.Second
	// startNews spares a quick child the report that it has started.
	startNews = 50 * time.Millisecond
	// maxNotes bounds what the host is sent. The worker logs them all.
	maxNotes = 8
)

// A lease is a worker's permission to run one child. Heartbeats tell the server
// that the worker lives, and reports show the worker that the host does. The
// workflow's history tells the worker of a cancellation, or of a new host.
type lease struct {
	worker *Worker
	task   activity.Info
	term   time.Duration
	room   int // bytes in one message

	ctx     context.Context // the child's
	stop    context.CancelCauseFunc
	release func()

	turn    chan struct{} // held during a report
	news    chan struct{} // the child has started
	stepped chan struct{} // there are steps to send
	moved   chan struct{} // there is a new host

	mu       sync.Mutex
	state    progress
	with     standing
	setbacks int // usage limits since the model last answered
}

func (w *Worker) newLease(ctx context.Context, task activity.Info, host text, readOnly bool) *lease {
	l := &lease{
		worker: w, task: task,
		room: w.payloadBytes(ctx, task.Namespace),
		term: min(max(task.HeartbeatTimeout, minLease), maxLease),
		turn: make(chan struct{}, 1), news: make(chan struct{}, 1), stepped: make(chan struct{}, 1), moved: make(chan struct{}, 1),
		state: progress{Claim: text(rand.Text()), Worker: text(w.cfg.Name), ReadOnly: readOnly},
	}
	l.ctx, l.stop = context.WithCancelCause(ctx)
	l.reportTo(clip(string(host)), l.workflowID())
	forgetHalt := context.AfterFunc(w.life, func() { l.stop(errShutdown) })

	// Heartbeats go on while a stopped child winds down.
	beating, stopBeating := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	tasks.Go(func() { l.beat(beating) })
	tasks.Go(l.keep)
	tasks.Go(l.follow)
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
	renewed := time.Now()
	for pause := l.term / renewals; sleep(ctx, pause); {
		sent := time.Now()
		inTime, cancel := context.WithDeadline(ctx, renewed.Add(l.term))
		err := l.worker.client.RecordActivityHeartbeat(inTime, l.task.TaskToken)
		cancel()
		if isNotFound(err) || sdk.IsCanceledError(err) {
			l.stop(errRecalled)
			err = nil
		}
		switch pause = retryPause; {
		case err == nil:
			renewed, pause = sent, l.term/renewals
		case time.Since(renewed) >= l.term: // the server gives the agent up about now
			l.stop(errLapsed)
			return
		}
	}
}

// nudge leaves word in a channel with room for one, unless there is some already.
func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// keep renews the lease well before it expires, and goes on looking for a host that is away.
func (l *lease) keep() {
	renew := time.NewTicker(l.term / renewals)
	defer renew.Stop()
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-l.news:
			sleep(l.ctx, startNews)
		case <-l.stepped:
			if sleep(l.ctx, stepNews); len(l.unheard().Steps) == 0 || l.standing().away() {
				continue // another report has taken them, or none can
			}
		case <-l.moved:
		case <-renew.C:
		}
		l.reach(true)
		renew.Reset(l.term / renewals)
	}
}

// claim reports whether the host lets this worker start the child.
func (l *lease) claim() bool { return l.report() && l.ctx.Err() == nil }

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
	for !l.report() && l.standing().Budgeted {
		if !sleep(l.ctx, retryPause) {
			return
		}
	}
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
