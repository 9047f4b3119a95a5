package runs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/corral-run/corral/engine"
)

// Serve takes up interrupted runs, at once and whenever another owner leaves
// some, and prunes the store. When ctx ends it closes the manager, and returns.
func (m *Manager) Serve(ctx context.Context) {
	const lookEvery = 2 * time.Second
	defer m.Close()
	passedOver := map[Key]bool{}
	for ctx.Err() == nil {
		if m.cfg.Store != nil {
			passedOver = m.takeUp(ctx, passedOver)
			m.tidy()
		}
		select {
		case <-time.After(lookEvery):
		case <-ctx.Done():
		}
	}
}

// takeUp recovers the interrupted runs, the oldest first. It returns those that
// it never will, which it is given again so as not to try them twice.
func (m *Manager) takeUp(ctx context.Context, before map[Key]bool) map[Key]bool {
	orphans, _, err := m.cfg.Store.List(ctx, Filter{Interrupted: true})
	if err != nil {
		if ctx.Err() == nil {
			m.cfg.Logger.Warn("cannot look for interrupted runs", "error", err)
		}
		return before
	}
	passedOver := map[Key]bool{}
	for _, rec := range slices.Backward(orphans) {
		// A nested run's agent starts it again, if its own run goes on.
		if passedOver[rec.Key] = before[rec.Key] || rec.Unlisted || !rec.Resumable; passedOver[rec.Key] || ctx.Err() != nil {
			continue
		}
		req, err := m.toResume(ctx, rec)
		if req.onlyRecover = true; err == nil {
			_, err = m.Start(ctx, req)
		}
		if err == nil || ctx.Err() != nil || errors.Is(err, ErrInUse) || errors.Is(err, engine.ErrOverloaded) {
			continue
		}
		if passedOver[rec.Key] = true; !errors.Is(err, errNotOurs) && !errors.Is(err, errNoRequest) {
			m.cfg.Logger.Warn("cannot take up an interrupted run", "run", rec.RunID, "error", err)
		}
	}
	return passedOver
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
	due := m.cfg.Store != nil && time.Since(m.prunedAt) > time.Second
	if due {
		m.prunedAt = time.Now()
	}
	m.mu.Unlock()
	if !due {
		return
	}
	more, err := m.cfg.Store.Prune(context.Background(), m.cfg.Retention)
	if err != nil {
		m.cfg.Logger.Warn("cannot prune the store", "error", err)
	} else if more {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.prunedAt = time.Time{}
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
