// Package server serves runs over HTTP: an API under /v1, which openapi.yaml
// describes, and a viewer for browsers. For tenants it also serves MCP at /mcp,
// metrics at /metrics, and health at /healthz and /readyz.
//
// A server keeps nothing of its own. Replicas whose managers share a store can
// each start, show, follow, cancel or answer any run.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/corral-run/corral/internal/httpd"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/server/internal/viewer"
	"github.com/corral-run/corral/tool/mcpserver"
)

// Config sets up a [Server] for tenants. Zero means the default.
type Config struct {
	// HTTPConfig has the tenants, whose tools must keep their runs. Its
	// MetricsToken also reads every tenant's usage.
	mcpserver.HTTPConfig
	// MCPTokens has, by tenant, more tokens that do not open the API. Give one of
	// these to a model's client: whoever can use the API can approve calls.
	MCPTokens map[string]string
	// MCPOnly leaves out the API and the viewer.
	MCPOnly bool
	// TLS, if set, has [Server.Serve] speak HTTPS and HTTP/2.
	TLS *tls.Config

	// MaxRate bounds each tenant's requests to this server's API: 1,000 a second,
	// in bursts of twice that.
	MaxRate int
	// MaxStreams bounds the runs that each tenant follows through this server at once: 256.
	MaxStreams int
}

// A Server is an [http.Handler].
type Server struct {
	mux   *http.ServeMux
	front httpd.Server
	mcp   *mcpserver.HTTPServer // nil in a local server

	keys    httpd.Keyring[account]
	tenants []*account
	// localToken is set in a server from [NewLocal].
	localToken string

	// outageLog keeps a database that is down from filling the log.
	outageLog rate.Sometimes
	// stopping ends the streams, whose clients then go to another replica.
	stopping context.Context
	stop     context.CancelFunc
}

func newServer(ioTimeout time.Duration, logger *slog.Logger) *Server {
	s := &Server{mux: http.NewServeMux(), outageLog: rate.Sometimes{Interval: 10 * time.Second}}
	s.front.IOTimeout, s.front.Logger = cmp.Or(ioTimeout, httpd.DefaultIOTimeout), cmp.Or(logger, slog.Default())
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.mux.HandleFunc("GET /healthz", s.front.Health)
	s.mux.HandleFunc("GET /readyz", s.readiness)
	return s
}

// New checks cfg and returns its server. The host runs [runs.Manager.Serve]
// beside it, which takes up the runs that other replicas leave.
func New(cfg Config) (*Server, error) {
	forMCP := cfg.HTTPConfig
	forMCP.Tenants = slices.Clone(cfg.Tenants)
	for i, t := range forMCP.Tenants {
		if token, ok := cfg.MCPTokens[t.Tools.Parent.Tenant]; ok {
			forMCP.Tenants[i].Tokens = append(slices.Clip(t.Tokens), token)
		}
	}
	mcp, err := mcpserver.NewHTTP(forMCP)
	if err != nil {
		return nil, err
	}
	s := newServer(cfg.IOTimeout, cfg.Tenants[0].Tools.Runner.Logger)
	s.mcp, s.front.TLS = mcp, cfg.TLS
	s.mux.Handle("/mcp", mcp)
	s.mux.Handle("/metrics", mcp)
	for i, tools := range mcp.Tools() {
		if !cfg.MCPOnly && !tools.KeepsRuns() {
			return nil, fmt.Errorf("tenant %q: the API gives results from the store, so it needs one that keeps their content", tools.Parent.Tenant)
		}
		tenant := newAccount(tools.Parent.Tenant, tools.Runner.Runs, cfg.MaxRate, cfg.MaxStreams)
		limits := tools.Runner.Engine.Limits()
		tenant.tools, tenant.maxBody = &tools, cmp.Or(cfg.MaxMessageBytes, httpd.MessageBytes(limits.ScriptBytes, limits.ArgsBytes))
		s.tenants = append(s.tenants, tenant)
		for _, token := range cfg.Tenants[i].Tokens {
			err = errors.Join(err, s.keys.Add(token, tenant))
		}
	}
	if cfg.MetricsToken != "" {
		err = errors.Join(err, s.keys.Add(cfg.MetricsToken, newAccount("", nil, cfg.MaxRate, 0)))
	}
	if !cfg.MCPOnly {
		s.mountAPI()
		s.mux.Handle("/", viewer.Handler())
	}
	return s, err
}

// Prepare gives a stored request the settings of its tenant, and reports false if
// that is none of this server's. It can serve as [runs.Config.Prepare].
func (s *Server) Prepare(req *runs.Request) bool { return s.mcp != nil && s.mcp.Prepare(req) }

// ServeHTTP lets a host mount the server in one of its own. That host sets the
// read timeouts, bounds its connections, and calls [Server.Drain] when it stops.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w = s.front.Impatient(w, r)
	if s.localToken != "" && !isLoopback(r.Host) {
		s.refuse(w, refusal(http.StatusForbidden, "this server answers only at localhost"))
		return
	}
	s.mux.ServeHTTP(w, r)
}

// Serve answers on ln until ctx ends, then drains and closes it.
func (s *Server) Serve(ctx context.Context, ln net.Listener) error {
	return s.front.Serve(ctx, ln, s, s.Drain)
}

// Drain fails the health checks, closes the streams, and then is
// [mcpserver.HTTPServer.Drain]. Runs go on until their [runs.Manager] is closed.
func (s *Server) Drain() {
	s.front.Draining.Store(true)
	if s.stop(); s.mcp != nil {
		s.mcp.Drain()
	}
}

func (s *Server) readiness(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	if manager := s.tenants[0].runs; manager != nil && manager.Healthy(ctx) != nil {
		http.Error(w, "the store cannot be reached", http.StatusServiceUnavailable)
		return
	}
	s.front.Health(w, r)
}
