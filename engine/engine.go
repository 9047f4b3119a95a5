package engine

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/corral-run/corral/bridge"
	"github.com/corral-run/corral/internal/fair"
)

// Config sets up an [Engine]. Every field is optional, but a run needs a provider or a function.
type Config struct {
	// Providers maps each route to its provider.
	Providers map[string]Provider
	// DefaultRoute serves requests that name none. A sole provider is the default.
	DefaultRoute string
	Limits       Limits

	// Functions are offered to every script, as tools.NAME(). TenantFunctions, if
	// set, returns more for one tenant's; it is called as each run starts.
	Functions       []Function
	TenantFunctions func(tenant string) []Function

	// Quota bounds the whole engine. The default is 8,192 runs, 8,192 agents and 4 GiB.
	Quota Quota
	// TenantQuota bounds each tenant. The default is a quarter of Quota.
	TenantQuota Quota
	// Tenants overrides fields of TenantQuota for the tenants that it names.
	Tenants map[string]Quota

	// CacheDir keeps compiled code between processes, which cuts the cost of the
	// first New in each. It is made private to the user, and damage to it only
	// costs time. Later engines in a process share the first one's code.
	CacheDir string
	// Logger hears of panics and abandoned children. The default is [slog.Default].
	Logger *slog.Logger
	// Observer, if set, follows every run and call.
	Observer Observer
}

// An Engine starts runs. It is safe for concurrent use.
type Engine struct {
	world        *bridge.World
	routes       map[string]*route
	defaultRoute string
	limits       Limits
	pool         *fair.Pool
	logger       *slog.Logger
	observer     Observer // or nil

	functions       []Function
	tenantFunctions func(string) []Function

	mu     sync.Mutex
	closed bool
	live   map[*Run]struct{} // until the run and its children have gone
	totals totals
}

type route struct {
	name string
	Provider
	declared  Capabilities
	recoverer Recoverer // the provider, if it is one
	pause     pause
}

// New returns an engine. The first call in a process compiles the guest.
func New(cfg Config) (*Engine, error) {
	limits, err := cfg.Limits.resolve(&defaultLimits, &largestLimits)
	if err != nil {
		return nil, err
	}
	e := &Engine{
		routes: map[string]*route{}, defaultRoute: cfg.DefaultRoute, limits: limits,
		logger: cmp.Or(cfg.Logger, slog.Default()), observer: cfg.Observer, live: map[*Run]struct{}{},
	}
	e.tenantFunctions = cfg.TenantFunctions
	if e.functions, err = combine(cfg.Functions); err == nil {
		err = checkSchemas(e.functions)
	}
	if err != nil {
		return nil, err
	}
	for name, p := range cfg.Providers {
		if p == nil || !wellFormed(name) {
			return nil, Errorf(ErrInvalidArgument, "the route %q needs a provider, and a name with no space around it", name)
		}
		recoverer, _ := p.(Recoverer)
		e.routes[name] = &route{name: name, Provider: p, declared: p.Capabilities(), recoverer: recoverer}
		if len(cfg.Providers) == 1 {
			e.defaultRoute = cmp.Or(e.defaultRoute, name)
		}
	}
	if cfg.DefaultRoute != "" {
		if _, err := e.route(""); err != nil {
			return nil, err
		}
	}
	quotas, err := resolveQuotas(cfg.Quota, cfg.TenantQuota, cfg.Tenants, limits)
	if err != nil {
		return nil, err
	}
	e.pool = fair.NewPool(quotas, runtime.GOMAXPROCS(0))
	if e.world, err = bridge.Load(cfg.CacheDir); err != nil {
		return nil, err
	}
	return e, nil
}

func wellFormed(route string) bool { return route != "" && route == strings.TrimSpace(route) }

func (e *Engine) route(name string) (*route, error) {
	if name != "" && !wellFormed(name) {
		return nil, Errorf(ErrInvalidArgument, "the route %q has space around it", name)
	}
	name = cmp.Or(name, e.defaultRoute)
	if r := e.routes[name]; r != nil {
		return r, nil
	}
	return nil, Errorf(ErrAgentStart, "no provider serves the route %q; the routes are %q", name, slices.Sorted(maps.Keys(e.routes)))
}

// Limits returns the limits of a run that lowers none.
func (e *Engine) Limits() Limits { return e.limits }

// Capabilities returns what the provider on a route declares. The empty route is the default.
func (e *Engine) Capabilities(route string) (Capabilities, error) {
	if !e.HasAgents() && route == "" && (len(e.functions) > 0 || e.tenantFunctions != nil) {
		return Capabilities{ReadOnly: true}, nil
	}
	r, err := e.route(route)
	if err != nil {
		return Capabilities{}, err
	}
	return r.declared, nil
}

// HasAgents reports whether the engine has a provider. One that has functions needs none.
func (e *Engine) HasAgents() bool { return len(e.routes) > 0 }

// Identity is a hash of what would answer a parent's calls that have no options. A
// log replays only under the same one. It is empty if such calls would be refused.
func (e *Engine) Identity(route string, parent Parent) string {
	r, err := e.route(route)
	if err != nil {
		return ""
	}
	var identity string
	err = e.contain("the provider", func() (err error) {
		identity, err = r.identify(AgentRequest{Parent: parent})
		return err
	})
	if err != nil {
		return ""
	}
	return digest(identity)
}

// contain is [Run.contain], for the host's code that is called outside any run.
func (e *Engine) contain(what string, f func() error) error {
	return (&Run{engine: e}).contain(what, f)
}

// Close makes the engine refuse new runs. It leaves accepted ones alone.
func (e *Engine) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
}

// Shutdown closes the engine, and waits for its runs to settle and their
// children to go. If ctx ends first, it cancels the runs that are left, waits at
// most their grace period more, and returns the context's error.
func (e *Engine) Shutdown(ctx context.Context) (err error) {
	e.Close()
	e.mu.Lock()
	runs := slices.Collect(maps.Keys(e.live))
	e.mu.Unlock()

	var closing sync.WaitGroup
	for _, r := range runs {
		select {
		case <-r.done:
		case <-ctx.Done():
			r.Cancel("the engine is shutting down")
			err = ctx.Err()
		}
		closing.Go(r.Close)
	}
	closing.Wait()
	return err
}
