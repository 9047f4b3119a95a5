package temporal

import (
	"context"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/converter"
)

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

// report returns once the host has heard the progress so far, or is away, or the
// child's context has ended. It reports whether it was the first of these.
func (l *lease) report() bool { return !l.standing().away() && l.reach(false) }

// reach sends reports until one is answered, or the host counts as away. To a host
// that does already, it sends one if seek is set, and otherwise none.
func (l *lease) reach(seek bool) (heard bool) {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	for hosts := &l.worker.hosts; l.ctx.Err() == nil; sleep(l.ctx, retryPause) {
		with := l.standing()
		deadline := hosts.deadline(with.host, with.since, l.term)
		if with.away() {
			if !seek {
				return false
			}
			deadline = time.Now().Add(l.term / renewals)
		}
		sent := l.progress()
		answer, err := l.ask(with, sent, deadline)
		switch {
		case with.current.Err() != nil: // so the next goes to the new host
		case err == nil && !answer.Away:
			hosts.answered(with.host)
			l.take(answer, sent)
			return true
		case err == nil || with.away():
			l.missHost(with, err)
			return false
		case time.Now().After(hosts.deadline(with.host, with.since, l.term)):
			hosts.lapsed(with.host)
			l.missHost(with, err)
			return false
		}
	}
	return false
}

// take acts on a host's answer to a report.
func (l *lease) take(answer verdict, sent progress) {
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
