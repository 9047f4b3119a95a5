package tool

import (
	"context"
	"errors"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

// latest returns at least n of the model's runs that are older than before, if there are so many.
func (c *Config) latest(ctx context.Context, before string, n int) ([]runs.Summary, error) {
	if !c.KeepsRuns() {
		return nil, errNoStore
	}
	if before != "" {
		if _, err := c.find(ctx, before); err != nil {
			return nil, err
		}
	}
	own := []runs.Summary{}
	for len(own) < n {
		found, _, err := c.Runner.Runs.List(ctx, c.Parent.Tenant, runs.ListOptions{Dir: c.Parent.Dir, Before: before, Limit: n})
		if err != nil {
			return nil, err
		}
		for _, run := range found {
			if before = run.RunID; c.Parent.Dir != "" {
				own = append(own, run)
			} else if _, err := c.find(ctx, run.RunID); err == nil { // to the store, no directory means any
				own = append(own, run)
			}
		}
		if len(found) < n {
			break
		}
	}
	return own, nil
}

var errNoStore = engine.Errorf(engine.ErrInvalidArgument, "no journal is kept here, so a run cannot be looked up or resumed")

func noSuchRun(id string) error {
	return engine.Errorf(engine.ErrInvalidArgument, "there is no run %.80q here; the runs tool lists those that there are", id)
}

// find returns a run of the model's. That takes the directory as well as the
// tenant, since one person's servers for different projects share a store.
func (c *Config) find(ctx context.Context, id string) (runs.Record, error) {
	rec, err := c.findEarlier(ctx, id)
	if err == nil && rec.Parent.Dir != c.Parent.Dir {
		err = noSuchRun(id)
	}
	return rec, err
}

// findEarlier is [Config.find] for a run to resume, which may be from a version
// that kept no directory. Neither takes a short id, as the store would say
// whether another directory's run starts the same way.
func (c *Config) findEarlier(ctx context.Context, id string) (runs.Record, error) {
	if !c.KeepsRuns() {
		return runs.Record{}, errNoStore
	}
	rec, err := c.Runner.Runs.Find(ctx, c.Parent.Tenant, id)
	if errors.Is(err, runs.ErrNotFound) || errors.Is(err, runs.ErrAmbiguous) ||
		err == nil && (rec.RunID != id || rec.Parent.Dir != "" && rec.Parent.Dir != c.Parent.Dir) {
		err = noSuchRun(id)
	}
	return rec, err
}
