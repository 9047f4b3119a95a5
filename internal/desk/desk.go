// Package desk brings the questions of one run to a person, and takes the answers back.
package desk

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

// A Desk follows a run through the entries of its log. Those only say when to
// look: they include questions that were answered long ago.
type Desk struct {
	manager *runs.Manager
	tenant  string
	changed chan struct{}

	mu       sync.Mutex
	runID    string
	closed   map[int]bool // for each question that the log has had
	asking   int
	withdraw func() // takes back the one that is being asked
}

// New returns a desk for one of a tenant's runs.
func New(manager *runs.Manager, tenant string) *Desk {
	return &Desk{manager: manager, tenant: tenant, changed: make(chan struct{}, 1), closed: map[int]bool{}}
}

// Notice takes the next entry of the run's log, and never blocks.
func (d *Desk) Notice(e engine.Entry) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch _, asked := d.closed[e.Seq]; {
	case e.Type == engine.EventStart:
		d.runID = e.RunID
	case e.Type == engine.EventQuestion:
		d.closed[e.Seq] = false
		d.lookAgain()
	case asked && (e.Type == engine.EntryReply || e.Ends()):
		if d.closed[e.Seq] = true; d.asking == e.Seq {
			d.withdraw()
		}
		d.lookAgain()
	}
}

func (d *Desk) lookAgain() {
	select {
	case d.changed <- struct{}{}:
	default:
	}
}

// RunID is known once the log has begun.
func (d *Desk) RunID() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.runID
}

// Watch calls see with the open questions whenever there are some and they may
// have changed. It returns the first error, or nil once ctx has ended.
func (d *Desk) Watch(ctx context.Context, see func(open []engine.Question) error) error {
	for {
		select {
		case <-d.changed:
		case <-ctx.Done():
			return nil
		}
		open, err := d.manager.Questions(ctx, d.tenant, d.RunID())
		if err == nil && len(open) > 0 {
			err = see(open)
		}
		if err != nil && ctx.Err() == nil {
			d.lookAgain() // for whoever watches next
			return err
		}
	}
}

// An Asker gets a person's answer, as JSON. Its context ends if the question is
// closed meanwhile. If their last answer to it was refused, refusal says why.
type Asker func(ctx context.Context, q engine.Question, refusal error) (json.RawMessage, error)

// Serve puts the questions to ask, one at a time, and returns as [Desk.Watch] does.
func (d *Desk) Serve(ctx context.Context, ask Asker) error {
	return d.Watch(ctx, func(open []engine.Question) error { return d.put(ctx, open[0], ask) })
}

func (d *Desk) put(ctx context.Context, q engine.Question, ask Asker) error {
	whileOpen, withdraw := context.WithCancel(ctx)
	defer withdraw()
	d.mu.Lock()
	if d.asking, d.withdraw = q.Seq, withdraw; d.closed[q.Seq] {
		withdraw()
	}
	d.mu.Unlock()

	for refusal := error(nil); whileOpen.Err() == nil; {
		value, err := ask(whileOpen, q, refusal)
		if whileOpen.Err() != nil {
			break
		} else if err != nil {
			return err
		}
		if refusal = d.manager.Answer(ctx, d.tenant, d.RunID(), q.Seq, value); refusal == nil || errors.Is(refusal, engine.ErrNoQuestion) {
			break
		}
	}
	return nil
}
