package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/corral-run/corral/internal/httpd"
	"github.com/corral-run/corral/internal/tenantdir"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/tool"
)

// HTTPConfig sets up an [HTTPServer]. Zero means the default.
type HTTPConfig struct {
	Options
	// Tenants must have at least one entry, and share one engine.
	Tenants []Tenant
	// MetricsToken, if set, is the operator's bearer token. It reads the metrics
	// of the whole engine, and nothing else.
	MetricsToken string
	// AllowedOrigins are the Origin headers to accept, such as "https://example.com".
	// Clients that are not browsers send none.
	AllowedOrigins []string
	// MaxSessions bounds each tenant's sessions: 256. One more closes the one
	// that has been idle longest.
	MaxSessions int
	// SessionTimeout closes an idle session: 24 hours.
	SessionTimeout time.Duration
	// IOTimeout bounds the reading of a request, and the writing of each 64 KiB of a response: 30 seconds.
	IOTimeout time.Duration
	// DrainTimeout is how long calls may go on once the server is stopping: 20 seconds.
	DrainTimeout time.Duration
}

// Tenant is one party that the server keeps apart from the others.
type Tenant struct {
	// Tokens are its bearer tokens, each of at least 16 characters.
	Tokens []string
	// Tools has its directory, limits and state. Tools.Parent.Tenant is its name.
	// The directory must not be, or hold, another tenant's.
	Tools tool.Config
}

// An HTTPServer serves MCP's streamable HTTP transport at /mcp, its health at
// /healthz, and Prometheus metrics at /metrics.
type HTTPServer struct {
	cfg     HTTPConfig
	tenants []*tenant
	keys    httpd.Keyring[holder]
	mux     *http.ServeMux
	front   httpd.Server
}

// A holder is what a token gives access to. A nil handler is forbidden.
type holder struct {
	mcp, metrics http.Handler
}

// NewHTTP checks cfg and returns its server.
func NewHTTP(cfg HTTPConfig) (*HTTPServer, error) {
	if len(cfg.Tenants) == 0 {
		return nil, errors.New("the HTTP server needs at least one tenant with a bearer token")
	}
	cfg.MaxSessions = cmp.Or(cfg.MaxSessions, 256)
	cfg.SessionTimeout = cmp.Or(cfg.SessionTimeout, 24*time.Hour)
	cfg.DrainTimeout = cmp.Or(cfg.DrainTimeout, 20*time.Second)

	h := &HTTPServer{cfg: cfg, mux: http.NewServeMux()}
	dirs := map[string]string{}
	for _, t := range cfg.Tenants {
		dirs[t.Tools.Parent.Tenant] = t.Tools.Parent.Dir
		if err := h.addTenant(t); err != nil {
			return nil, fmt.Errorf("tenant %q: %w", t.Tools.Parent.Tenant, err)
		}
	}
	if err := tenantdir.Check(dirs); err != nil {
		return nil, err
	}
	h.front.IOTimeout, h.front.Logger = cmp.Or(cfg.IOTimeout, httpd.DefaultIOTimeout), h.tenants[0].logger
	if cfg.MetricsToken != "" {
		operator := &holder{metrics: operatorMetrics(cfg.Tenants[0].Tools.Runner.Engine, h.tenants)}
		if err := h.keys.Add(cfg.MetricsToken, operator); err != nil {
			return nil, fmt.Errorf("metrics: %w", err)
		}
	}
	h.mux.HandleFunc("GET /healthz", h.front.Health)
	h.mux.Handle("GET /metrics", h.guard(func(who *holder) http.Handler { return who.metrics }))
	h.mux.Handle("/mcp", h.guard(func(who *holder) http.Handler { return who.mcp }))
	return h, nil
}

func (h *HTTPServer) addTenant(cfg Tenant) error {
	eng := cfg.Tools.Runner.Engine
	switch {
	case len(cfg.Tokens) == 0:
		return errors.New("it has no token")
	case eng != h.cfg.Tenants[0].Tools.Runner.Engine:
		return errors.New("all tenants must share one engine")
	case slices.ContainsFunc(h.tenants, func(t *tenant) bool { return t.name == cfg.Tools.Parent.Tenant }):
		return errors.New("two tenants have this name, and would share their runs")
	}
	t, err := newTenant(cfg.Tools, h.cfg)
	if err != nil {
		return err
	}
	h.tenants = append(h.tenants, t)
	who := &holder{mcp: t, metrics: tenantMetrics(eng, t)}
	for _, token := range cfg.Tokens {
		if err := h.keys.Add(token, who); err != nil {
			return err
		}
	}
	return nil
}

// guard serves each request with the handler that pick takes from its token's holder.
func (h *HTTPServer) guard(pick func(*holder) http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch who := h.keys.Find(httpd.Bearer(r)); {
		case who == nil:
			w.Header().Set("WWW-Authenticate", `Bearer realm="corral"`)
			http.Error(w, "a valid bearer token is required", http.StatusUnauthorized)
		case pick(who) == nil:
			http.Error(w, "this token is only for metrics", http.StatusForbidden)
		default:
			defer httpd.Claim(r, who)()
			pick(who).ServeHTTP(w, r)
		}
	})
}

// Tools returns each tenant's, in order, with the server's defaults and metrics.
// A run that the host starts through them is like one that a client started.
func (h *HTTPServer) Tools() (all []tool.Config) {
	for _, t := range h.tenants {
		all = append(all, t.tools)
	}
	return all
}

// Prepare is [tool.Config.Prepare] of the tenant whose request this is, with the
// server's defaults and metrics. It can serve as [runs.Config.Prepare].
func (h *HTTPServer) Prepare(req *runs.Request) bool {
	return slices.ContainsFunc(h.tenants, func(t *tenant) bool { return t.tools.Prepare(req) })
}

// ServeHTTP lets a host mount the server in one of its own. That host sets the
// read timeouts, bounds its connections, and calls [HTTPServer.Drain] when it stops.
func (h *HTTPServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w = h.front.Impatient(w, r)
	for _, origin := range r.Header.Values("Origin") {
		if !slices.ContainsFunc(h.cfg.AllowedOrigins, func(allowed string) bool { return strings.EqualFold(allowed, origin) }) {
			http.Error(w, "this origin is not allowed", http.StatusForbidden)
			return
		}
	}
	h.mux.ServeHTTP(w, r)
}

// Listen opens a TCP address. A bare port, or ":port", is on loopback.
func Listen(addr string) (net.Listener, error) {
	if !strings.Contains(addr, ":") {
		addr = ":" + addr
	}
	if strings.HasPrefix(addr, ":") {
		addr = "127.0.0.1" + addr
	}
	return net.Listen("tcp", addr)
}

// Serve answers on ln until ctx ends, then drains and closes it.
func (h *HTTPServer) Serve(ctx context.Context, ln net.Listener) error {
	return h.front.Serve(ctx, ln, h, h.Drain)
}

// Drain refuses new calls, gives those in progress DrainTimeout to end, leaves
// the runs of the rest interrupted, and returns when every call and session is
// closed. Background runs go on until their [runs.Manager] is closed.
func (h *HTTPServer) Drain() {
	h.finishCalls()
	h.awaitAnswers()
	h.closeSessions()
}

// awaitAnswers gives the calls that have just ended a moment to send theirs, which closing a session would drop.
func (h *HTTPServer) awaitAnswers() {
	answering := func(t *tenant) bool { return t.requests.Load() > 0 }
	for began := time.Now(); slices.ContainsFunc(h.tenants, answering) && time.Since(began) < lastWords; {
		time.Sleep(time.Millisecond)
	}
}

func (h *HTTPServer) finishCalls() {
	for _, t := range h.tenants {
		t.refuseCalls()
	}
	h.front.Draining.Store(true)
	deadline := time.AfterFunc(h.cfg.DrainTimeout, func() {
		for _, t := range h.tenants {
			t.cancelCalls("", errShuttingDown)
		}
	})
	defer deadline.Stop()
	for _, t := range h.tenants {
		t.running.Wait()
	}
}

func (h *HTTPServer) closeSessions() {
	for _, t := range h.tenants {
		for session := range t.mcp.Sessions() {
			_ = session.Close()
		}
	}
}
