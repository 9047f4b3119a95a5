package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/corral-run/corral/internal/capacity"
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
	cfg      HTTPConfig
	tenants  []*tenant
	keys     keyring
	mux      *http.ServeMux
	draining atomic.Bool
}

// NewHTTP checks cfg and returns its server.
func NewHTTP(cfg HTTPConfig) (*HTTPServer, error) {
	if len(cfg.Tenants) == 0 {
		return nil, errors.New("the HTTP server needs at least one tenant with a bearer token")
	}
	cfg.MaxSessions = cmp.Or(cfg.MaxSessions, 256)
	cfg.SessionTimeout = cmp.Or(cfg.SessionTimeout, 24*time.Hour)
	cfg.IOTimeout = cmp.Or(cfg.IOTimeout, 30*time.Second)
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
	if cfg.MetricsToken != "" {
		operator := &holder{metrics: operatorMetrics(cfg.Tenants[0].Tools.Runner.Engine, h.tenants)}
		if err := h.keys.add(cfg.MetricsToken, operator); err != nil {
			return nil, fmt.Errorf("metrics: %w", err)
		}
	}
	h.mux.HandleFunc("GET /healthz", h.health)
	h.mux.Handle("GET /metrics", h.keys.guard(func(who *holder) http.Handler { return who.metrics }))
	h.mux.Handle("/mcp", h.keys.guard(func(who *holder) http.Handler { return who.mcp }))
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
		if err := h.keys.add(token, who); err != nil {
			return err
		}
	}
	return nil
}

// Prepare is [tool.Config.Prepare] of the tenant whose request this is, with the
// server's defaults and metrics. It can serve as [runs.Config.Prepare].
func (h *HTTPServer) Prepare(req *runs.Request) bool {
	return slices.ContainsFunc(h.tenants, func(t *tenant) bool { return t.tools.Prepare(req) })
}

// ServeHTTP lets a host mount the server in one of its own. That host sets the
// read timeouts, bounds its connections, and calls [HTTPServer.Drain] when it stops.
func (h *HTTPServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w = &impatientWriter{w, h.cfg.IOTimeout, &h.draining}
	for _, origin := range r.Header.Values("Origin") {
		if !slices.ContainsFunc(h.cfg.AllowedOrigins, func(allowed string) bool { return strings.EqualFold(allowed, origin) }) {
			http.Error(w, "this origin is not allowed", http.StatusForbidden)
			return
		}
	}
	h.mux.ServeHTTP(w, r)
}

func (h *HTTPServer) health(w http.ResponseWriter, _ *http.Request) {
	if h.draining.Load() {
		http.Error(w, "draining", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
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
	budget := capacity.Measured()
	conns := newConns(budget.UnknownConnections, budget.IdleConnections)
	server := &http.Server{
		Handler:           h,
		ConnContext:       conns.accept,
		ConnState:         conns.changed,
		ReadHeaderTimeout: min(h.cfg.IOTimeout, 10*time.Second),
		ReadTimeout:       h.cfg.IOTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(h.tenants[0].logger.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(ln) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	// The listener stays open meanwhile, for health checks and cancellations.
	h.finishCalls()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close()
	}
	h.closeSessions()
	return err
}

// Drain refuses new calls, gives those in progress DrainTimeout to end, leaves
// the runs of the rest interrupted, and returns when every call and session is
// closed. Background runs go on until their [runs.Manager] is closed.
func (h *HTTPServer) Drain() {
	h.finishCalls()
	h.closeSessions()
}

func (h *HTTPServer) finishCalls() {
	for _, t := range h.tenants {
		t.refuseCalls()
	}
	h.draining.Store(true)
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

// An impatientWriter gives each write a deadline, where a deadline for the whole
// response would cut long runs short. A missed one ends the request's context.
type impatientWriter struct {
	http.ResponseWriter
	timeout  time.Duration
	draining *atomic.Bool
}

func (w *impatientWriter) Write(p []byte) (written int, err error) {
	// In pieces, so that a client that is slow but reading still gets a large
	// result. It must not hold up a server that is stopping, though.
	for piece := range slices.Chunk(p, 64<<10) {
		if written == 0 || !w.draining.Load() {
			w.extend()
		}
		n, err := w.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (w *impatientWriter) WriteHeader(status int) {
	w.extend()
	w.ResponseWriter.WriteHeader(status)
}

func (w *impatientWriter) extend() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.timeout))
}

func (w *impatientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
