package runs

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/corral-run/corral/engine"
)

// Serve takes up interrupted runs, at once and whenever another owner leaves
// some, and prunes the store. When ctx ends it closes the manager, and returns.
// A run in which a function with effects is under way first gets [Config.DrainTimeout] for that to end.
func (m *Manager) Serve(ctx context.Context) {
	const lookEvery = 250 * time.Millisecond
	defer m.shutDown(m.cfg.DrainTimeout)
	passedOver := map[Key]bool{}
	for ctx.Err() == nil {
		began := time.Now()
		if m.cfg.Store != nil {
			passedOver = m.takeUp(ctx, passedOver)
			m.tidy()
		}
		select {
		case <-time.After(min(lookEvery+4*time.Since(began), 8*lookEvery)): // many runs that cannot be taken up must not keep it busy
		case <-ctx.Done():
		}
	}
}

// takeUp recovers the interrupted runs. It returns those that it never will, which
// it is given again so as not to try them twice.
func (m *Manager) takeUp(ctx context.Context, before map[Key]bool) map[Key]bool {
	const atOnce, shuffled = 8, 256
	if m.lease().Err() != nil {
		return before
	}
	orphans, _, err := m.cfg.Store.List(ctx, Filter{Interrupted: true})
	if err != nil {
		if ctx.Err() == nil {
			m.cfg.Logger.Warn("cannot look for interrupted runs", "error", err)
		}
		return before
	}
	// The oldest go first, but each replica has an order of its own. They then share the runs, and seldom race for one.
	slices.Reverse(orphans)
	for some := range slices.Chunk(orphans, shuffled) {
		rand.Shuffle(len(some), func(i, j int) { some[i], some[j] = some[j], some[i] })
	}
	var full sync.Map // the tenants that have no room here just now
	var starting errgroup.Group
	starting.SetLimit(atOnce)
	never := make([]bool, len(orphans))
	for i, rec := range orphans {
		// A nested run's agent starts it again, if its own run goes on.
		if never[i] = before[rec.Key] || rec.Unlisted || !rec.Resumable; never[i] || ctx.Err() != nil || m.attendantOf(rec.Key) != nil {
			continue
		}
		if _, noRoom := full.Load(rec.Key.Tenant); noRoom {
			continue
		}
		starting.Go(func() error {
			err := m.takeUpOne(ctx, rec)
			if errors.Is(err, engine.ErrOverloaded) {
				full.Store(rec.Key.Tenant, nil)
			}
			never[i] = err != nil && ctx.Err() == nil && !mayPass(err)
			if never[i] && !errors.Is(err, errNotOurs) && !errors.Is(err, errNoRequest) && !errors.Is(err, engine.ErrClosed) {
				m.cfg.Logger.Warn("cannot take up an interrupted run", "run", rec.RunID, "error", err)
			}
			return nil
		})
	}
	_ = starting.Wait() // none fails
	passedOver := map[Key]bool{}
	for i := range orphans {
		if never[i] {
			passedOver[orphans[i].Key] = true
		}
	}
	return passedOver
}

func (m *Manager) takeUpOne(ctx context.Context, rec Record) error {
	req, err := m.toResume(ctx, rec)
	if req.onlyRecover = true; err == nil {
		_, err = m.Start(ctx, req)
	}
	if errors.Is(err, errStruck) { // or it would wait for ever for a recovery that cannot come
		fault := engine.Errorf(engine.ErrInterrupted, "the run was interrupted, and cannot go on by itself: %v", errStruck)
		return m.closeInterrupted(rec.Key, Errored, fault)
	}
	return err
}

// watch looks after the live runs until stop is closed: it passes on what other
// processes ask of them, and notes and unloads those that are waiting.
func (m *Manager) watch(stop <-chan struct{}) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-stop:
			return
		}
		signalled, _ := m.cfg.Store.Signalled(context.Background()) // it is asked again in a moment
		for _, key := range signalled {
			m.cancelOwn(key)
		}
		posted, _ := m.cfg.Store.Posted(context.Background())
		for _, key := range posted {
			if a := m.attendantOf(key); a != nil {
				a.mail()
			}
		}
		m.mu.Lock()
		loaded := slices.Collect(maps.Keys(m.loaded))
		m.mu.Unlock()
		for _, t := range loaded {
			if !t.readMail() {
				continue
			}
			if until, waiting := t.run.Waiting(); t.log.watch(until, waiting) && t.ctx.Err() == nil && m.makeRoom(t) {
				t.cancel(unloading(until))
			}
		}
	}
}

// makeRoom reports whether a run may be unloaded. It then holds no quota, and its
// content cannot be pruned, so without a bound one tenant could fill the disk.
func (m *Manager) makeRoom(t *attempt) bool {
	t.log.mu.Lock()
	bytes := t.log.contentBytes
	t.log.mu.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, loaded := m.loaded[t]; !loaded || m.unloadedBytes[t.key.Tenant]+bytes > m.cfg.Retention.ContentBytes {
		return false
	}
	m.unloadedBytes[t.key.Tenant] += bytes
	t.unloadedBytes += bytes
	return true
}

// tidy prunes a little, about once a second unless the store is behind with that.
func (m *Manager) tidy() {
	m.mu.Lock()
	due := m.cfg.Store != nil && m.lease().Err() == nil && !m.pruning && time.Since(m.prunedAt) > time.Second
	m.pruning = m.pruning || due
	m.mu.Unlock()
	if !due {
		return
	}
	more, err := m.cfg.Store.Prune(context.Background(), m.cfg.Retention)
	if err != nil {
		m.cfg.Logger.Warn("cannot prune the store", "error", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pruning = false
	if !more || err != nil {
		m.prunedAt = time.Now()
	}
}

// Prune removes all that is past the [Retention] limits now. A manager also does
// that by itself, a little at a time, as runs end.
func (m *Manager) Prune(ctx context.Context) (err error) {
	for more := m.cfg.Store != nil; more && err == nil; {
		more, err = m.cfg.Store.Prune(ctx, m.cfg.Retention)
	}
	return err
}
