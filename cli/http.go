package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/cli/internal/progress"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/tenantdir"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/tool/mcpserver"
)

func (a *app) serveHTTP(h *host, opts *mcpOptions, common mcpserver.Options) error {
	cfg, err := a.httpConfig(h, opts, common)
	if err != nil {
		return err
	}
	h.hideTokens()
	// All tenants are taught what the servers say here, so this is no tenant's directory.
	a.describeFunctions(h.functions, filepath.Dir(h.file.Path), everyServer)
	server, err := mcpserver.NewHTTP(cfg)
	if err != nil {
		return err
	}
	listener, err := mcpserver.Listen(opts.address)
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	a.console.Printf("serving %s at http://%s/mcp", progress.Count(len(cfg.Tenants), "tenant"), listener.Addr())
	if addr, ok := listener.Addr().(*net.TCPAddr); ok && !addr.IP.IsLoopback() {
		a.console.Printf("Other machines can reach this address, and tokens cross it in the clear: put TLS in front of it.")
	}
	if len(cfg.Tenants) > 1 && h.permissions.Shell && h.rehearsal == nil {
		a.console.Printf("These agents run commands as this user, and so can reach every tenant's files.")
	}

	// A server that keeps no content, or has placeholders for agents, must not finish another's work.
	h.takeUp = func(req *runs.Request) bool {
		_, foreign := parseLaunch(req.Host)
		return foreign == nil && !opts.keepsNoContent() && a.ctx.Err() == nil && server.Prepare(req)
	}
	// The manager outlasts the drain, unless a second signal comes. It leaves its runs interrupted.
	managing, stopManaging := context.WithCancel(a.hurry)
	var manager sync.WaitGroup
	manager.Go(func() { h.runs.Serve(managing) })
	defer manager.Wait()
	defer stopManaging()

	defer context.AfterFunc(a.ctx, func() { a.console.Printf("draining; signal again to interrupt the runs in progress") })()
	if err := server.Serve(a.ctx, listener); err != nil {
		return failure{err}
	}
	return nil
}

func (a *app) httpConfig(h *host, opts *mcpOptions, common mcpserver.Options) (cfg mcpserver.HTTPConfig, err error) {
	file := h.file
	if len(file.Tenants) == 0 {
		return cfg, fmt.Errorf("--http serves only tenants with bearer tokens; add one to %s:\n"+
			"[tenants.NAME]\ntoken_env = \"NAME_TOKEN\"\ndir = \"/path/to/its/project\"",
			cmp.Or(file.Path, config.DefaultPath(), "a file for --config"))
	}
	common.MaxCalls = file.HTTP.MaxCalls.Int()
	cfg = mcpserver.HTTPConfig{
		Options: common, AllowedOrigins: file.HTTP.AllowedOrigins, MaxSessions: file.HTTP.MaxSessions.Int(),
		SessionTimeout: file.HTTP.SessionTimeout.Duration(), IOTimeout: file.HTTP.IOTimeout.Duration(),
		DrainTimeout: file.HTTP.DrainTimeout.Duration(),
	}
	for _, name := range slices.Sorted(maps.Keys(file.Tenants)) {
		t := file.Tenants[name]
		tools := a.tools(h, opts, engine.Parent{ID: mcpClient, Dir: t.Dir, Tenant: name})
		token, err := t.BearerToken()
		if err = cmp.Or(err, h.checkApart(name), tools.Validate()); err != nil {
			return cfg, fmt.Errorf("tenant %q: %w", name, err)
		}
		cfg.Tenants = append(cfg.Tenants, mcpserver.Tenant{Tokens: []string{token}, Tools: tools})
	}
	cfg.MetricsToken, err = file.HTTP.MetricsToken()
	return cfg, err
}

// checkApart refuses a directory in which a tenant's agents would find what
// belongs to the others. The server checks the directories against each other.
func (s *settings) checkApart(tenant string) error {
	dir := s.file.Tenants[tenant].Dir
	info, err := os.Stat(dir)
	switch {
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is not a directory", dir)
	case len(s.file.Tenants) == 1:
		return nil
	case s.stateDir != "" && tenantdir.Holds(dir, s.stateDir):
		return fmt.Errorf("its dir holds the state folder %s, with every tenant's answers: move one of them", s.stateDir)
	case s.file.Path != "" && tenantdir.Holds(dir, s.file.Path):
		return fmt.Errorf("its dir holds the configuration file %s, which governs every tenant: move one of them", s.file.Path)
	}
	return nil
}
