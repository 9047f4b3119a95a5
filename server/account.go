package server

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/corral-run/corral/internal/httpd"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/tool"
)

// An account is what a token opens: a tenant's runs, or for the operator none.
type account struct {
	tenant string
	runs   *runs.Manager // nil for the operator
	// A tenant has tools to start runs with. A local user has only a way to resume them.
	tools   *tool.Config
	resume  func(ctx context.Context, id string) (string, error)
	maxBody int64
	// resumed has the runs that resume has begun, by Idempotency-Key and earlier run.
	resumed  map[[2]string]string
	resuming sync.Mutex

	rate           *rate.Limiter
	streams, bulky *semaphore.Weighted
}

// maxBulky is how many of a tenant's requests may each hold megabytes. More wait their turn.
const maxBulky = 16

func newAccount(tenant string, manager *runs.Manager, perSecond, streams int) *account {
	perSecond = cmp.Or(max(perSecond, 0), 1000)
	return &account{
		tenant: tenant, runs: manager, resumed: map[[2]string]string{}, rate: rate.NewLimiter(rate.Limit(perSecond), 2*perSecond),
		streams: semaphore.NewWeighted(int64(cmp.Or(max(streams, 0), 256))), bulky: semaphore.NewWeighted(maxBulky),
	}
}

// A load is what a kind of request holds while it lasts, besides its connection.
type load int

const (
	light  load = iota // nothing much, so that a tenant can always cancel and answer
	bulky              // a script, args or answers
	stream             // the status of a run
)

// admit holds a request to the account's limits, and calls serve if it is within them.
func (a *account) admit(ctx context.Context, kind load, serve func() error) error {
	if !a.rate.Allow() {
		return refusal(http.StatusTooManyRequests, "this tenant may make %v requests a second", a.rate.Limit())
	}
	turn := httpd.Requests().Join(a.tenant)
	defer turn.Release(1)
	switch {
	case !turn.Held():
		return refusal(http.StatusTooManyRequests, "this tenant has too many requests in progress")
	case kind == stream:
		if !a.streams.TryAcquire(1) {
			return refusal(http.StatusTooManyRequests, "this tenant is following too many runs at once")
		}
		defer a.streams.Release(1)
	case kind == bulky:
		if err := a.bulky.Acquire(ctx, 1); err != nil {
			return err
		}
		defer a.bulky.Release(1)
	}
	return serve()
}
