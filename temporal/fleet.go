package temporal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.temporal.io/sdk/converter"
	sdk "go.temporal.io/sdk/temporal"
)

// meetFleet learns what the workers can do, and starts to watch them.
func (p *Provider) meetFleet(ctx context.Context) (err error) {
	if p.fleet, err = p.describe(ctx, encode(request{})); err != nil {
		return err
	}
	p.spawn(p.watch)
	return nil
}

// describe asks any one worker about a request.
func (p *Provider) describe(ctx context.Context, payload converter.RawValue) (description, error) {
	// The server is the one to say that no worker came. If it does not, it is gone itself.
	patience := p.cfg.WorkerWait + p.cfg.Lease/2
	ctx, cancel := context.WithTimeoutCause(ctx, patience, serverFault(fmt.Errorf("no answer for %v", patience)))
	defer cancel()
	run, err := p.launch(ctx, ctx, "corral-describe-"+rand.Text(), describeAgent, payload, patience)
	if err != nil {
		return description{}, err
	}
	reply, err := p.collect(ctx, run)
	if sdk.IsTimeoutError(err) {
		return description{}, unusable("%w the Temporal queue %q (waited %v); start one with that queue and namespace", ErrNoWorker, p.cfg.Queue, p.cfg.WorkerWait)
	}
	if err != nil {
		return description{}, err
	}
	p.markHeard()
	d, err := decode[description](reply)
	if err != nil {
		return d, unusable("%w", err)
	}
	return d, nil
}

// watch fails the attempts that wait for a fleet or a server that has gone. It
// asks only when no worker has been heard for a while.
func (p *Provider) watch() {
	for sleep(p.life, time.Second) {
		attempts, heard := p.outstanding()
		if len(attempts) == 0 || time.Since(heard) < p.cfg.Lease/2 {
			continue
		}
		_, err := p.describe(p.life, encode(request{}))
		if _, since := p.outstanding(); err == nil || since.After(heard) {
			continue
		}
		for _, a := range attempts {
			// The server will report the death of a claimed attempt's worker.
			if !errors.Is(err, ErrNoWorker) || !a.claimed() {
				a.giveUp(err)
			}
		}
	}
}

func (p *Provider) outstanding() (attempts []*attempt, heard time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.attempts)), p.heard
}

func (p *Provider) markHeard() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard = time.Now()
}

// track lets reports and the watch reach an attempt, until forget is called.
func (p *Provider) track(a *attempt) (forget func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.attempts[a.id] = a
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.attempts, a.id)
	}
}
