package temporal

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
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

// A standing is how a lease stands with its host.
type standing struct {
	host     text   // as [hosts] knows it
	workflow string // where it takes reports
	since    time.Time
	// current ends when another host takes over.
	current context.Context
	replace context.CancelFunc

	verdict             // the latest that let the child go on
	awaySince time.Time // zero while the host attends to it
}

func (s standing) away() bool { return !s.awaySince.IsZero() }

func (l *lease) standing() standing {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.with
}

// reportTo makes a host the lease's own.
func (l *lease) reportTo(host text, workflow string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.with.replace != nil {
		l.with.replace()
	}
	l.with = standing{host: host, workflow: workflow, since: time.Now(), verdict: l.with.verdict}
	l.with.current, l.with.replace = context.WithCancel(l.ctx)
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

// follow hears at once of what heartbeats would bring late, or never. Reading a history is not billed.
func (l *lease) follow() {
	run, seen := l.task.WorkflowExecution, int64(0)
	for sleep(l.ctx, followAfter) {
		for event, err := range history(l.ctx, l.worker.client, run.ID, run.RunID) {
			if err != nil {
				break
			}
			id, moved := strings.CutPrefix(event.GetWorkflowExecutionSignaledEventAttributes().GetSignalName(), takeOverSignal)
			switch kind := event.GetEventType(); {
			case kind == enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCEL_REQUESTED, kind == enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED:
				l.stop(errRecalled)
			case moved && event.GetEventId() > seen: // after an error, the history is read from its start
				seen = event.GetEventId()
				l.reportTo(text(id), id)
				nudge(l.moved)
			}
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
func (l *lease) claim() bool {
	l.report()
	return l.ctx.Err() == nil
}

// report returns once the host has heard the progress so far and said to go on,
// or is away, or else the child's context has ended.
func (l *lease) report() {
	if !l.standing().away() {
		l.reach(false)
	}
}

// reach sends reports until one is answered, or the host counts as away. If it does already, one is sent only to seek it.
func (l *lease) reach(seek bool) {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	for hosts := &l.worker.hosts; l.ctx.Err() == nil; sleep(l.ctx, retryPause) {
		with := l.standing()
		deadline := hosts.deadline(with.host, with.since, l.term)
		if with.away() {
			if deadline = time.Now().Add(l.term / renewals); !seek {
				return
			}
		}
		sent := l.progress()
		answer, err := l.ask(with, sent, deadline)
		switch {
		case with.current.Err() != nil: // so the next goes to the new host
		case err == nil && !answer.Away:
			hosts.answered(with.host)
			l.heard(sent, answer)
			return
		case err == nil || with.away():
			l.missHost(with, err)
			return
		case time.Now().After(hosts.deadline(with.host, with.since, l.term)):
			hosts.lapsed(with.host)
			l.missHost(with, err)
			return
		}
	}
}

// heard takes a host's answer to a report.
func (l *lease) heard(sent progress, answer verdict) {
	l.update(func(p *progress) {
		p.Transcript, p.NotesHeard = p.Transcript.after(sent.Transcript.end()), len(sent.Notes)
		if l.with.awaySince = (time.Time{}); answer.GoOn {
			l.with.verdict = answer
		}
	})
	if l.remind(); !answer.GoOn {
		l.stop(errRecalled)
	}
}

// missHost notes that the host is away, and stops the child if it may not go on so any longer.
func (l *lease) missHost(with standing, err error) {
	logger := l.worker.cfg.Logger.With("workflow", l.workflowID())
	if err != nil {
		logger = logger.With("error", err)
	}
	switch {
	case with.HostWait == 0 || with.away() && time.Since(with.awaySince) >= with.HostWait:
		logger.Warn("giving up an agent whose host does not answer")
		l.stop(errLapsed)
	case !with.away():
		logger.Info("an agent goes on without its host", "for", with.HostWait)
		l.update(func(*progress) {
			if with.current.Err() == nil {
				l.with.awaySince = time.Now()
			}
		})
	}
}

func (l *lease) ask(with standing, report progress, deadline time.Time) (verdict, error) {
	ctx, cancel := context.WithDeadline(with.current, deadline)
	defer cancel()
	value, err := l.worker.client.QueryWorkflow(ctx, with.workflow, "", reportQuery, encode(report))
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
	for l.mustWaitForHost() && sleep(l.ctx, retryPause) {
		l.report()
	}
}

func (l *lease) mustWaitForHost() bool {
	with := l.standing()
	return with.Budgeted && with.away()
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
