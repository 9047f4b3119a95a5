package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/cli/internal/progress"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/tenantdir"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/server"
	"github.com/corral-run/corral/tool/mcpserver"
)

const defaultServeAddress = "8080"

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API, the viewer, MCP and metrics to the configuration's tenants",
		Long: `Serve the HTTP API, the viewer, MCP, metrics and health on one port, to the tenants in the
configuration file. Limits apply to each run. Replicas that share a PostgreSQL [store] share their runs.`,
		Example: `  corral serve --config tenants.toml --dry-run
  corral serve --listen 0.0.0.0:8080 --config tenants.toml --provider openai --model gpt-5`,
		Args: operands(0, 0, "serve takes only flags"),
	}
	opts := a.newMCPOptions(cmd, "listen", "listen on `ADDR`; a bare port is on loopback (default "+defaultServeAddress+")")
	_ = opts.flags.MarkHidden("no-journal")
	cmd.RunE = func(*cobra.Command, []string) error {
		if err := opts.refuseAny("does not go with serve, whose API gives results from the journal", "no-journal"); err != nil {
			return err
		}
		if !isPerson() {
			return errOnlyAPerson
		}
		if opts.address = cmp.Or(opts.address, defaultServeAddress); opts.dryRun {
			// Placeholders are kept so that they can be looked at, but far from real answers.
			scratch, err := os.MkdirTemp("", "corral-dry-run")
			if err != nil {
				return err
			}
			defer os.RemoveAll(scratch)
			opts.scratchDir = scratch
		}
		return a.serveHTTP(opts, false)
	}
	return cmd
}

func (a *app) serveHTTP(opts *mcpOptions, mcpOnly bool) error {
	opts.needsStore = !mcpOnly
	h, err := a.openServingHost(opts)
	if err != nil {
		return err
	}
	defer h.close()
	cfg, err := a.httpConfig(h, opts)
	if err != nil {
		return err
	}
	hide(h.file.TokenVariables())
	// All tenants are taught what the servers say here, so this is no tenant's directory.
	a.describeFunctions(h.functions, filepath.Dir(h.file.Path), everyServer)
	cfg.MCPOnly = mcpOnly
	srv, err := server.New(cfg)
	if err != nil {
		return err
	}
	listener, err := mcpserver.Listen(opts.address)
	if err != nil {
		return fmt.Errorf("cannot listen: %w", err)
	}
	address := url.URL{Scheme: "http", Host: listener.Addr().String()}
	if cfg.TLS != nil {
		address.Scheme = "https"
	}
	if mcpOnly {
		address.Path = "/mcp"
	}
	a.console.Printf("serving %s at %s", progress.Count(len(cfg.Tenants), "tenant"), &address)
	if !onLoopback(listener) && cfg.TLS == nil {
		a.console.Printf("Other machines can reach this address, and tokens cross it in the clear: put TLS in front of it, or set tls_cert and tls_key.")
	}
	if len(cfg.Tenants) > 1 && h.permissions.Shell && h.rehearsal == nil {
		a.console.Printf("These agents run commands as this user, and so can reach every tenant's files.")
	}

	// A server that keeps no content, or has placeholders for agents, must not finish another's work.
	h.takeUp = func(req *runs.Request) bool {
		_, foreign := parseLaunch(req.Host)
		if t, known := h.file.Tenants[req.Parent.Tenant]; known && t.Dir != req.Parent.Dir {
			a.logger.Warn("an interrupted run is left alone, as its tenant's dir has changed: change that back, or cancel it", "tenant", req.Parent.Tenant, "run", req.ResumeFrom)
		}
		return foreign == nil && !opts.keepsNoContent() && a.ctx.Err() == nil && srv.Prepare(req)
	}
	// The manager outlasts the drain, unless a second signal comes. It leaves its runs interrupted.
	managing, stopManaging := context.WithCancel(a.hurry)
	var manager sync.WaitGroup
	manager.Go(func() { h.runs.Serve(managing) })
	defer context.AfterFunc(a.hurry, h.runs.Close)()
	defer manager.Wait()
	defer stopManaging()

	defer context.AfterFunc(a.ctx, func() { a.console.Printf("draining; signal again to interrupt the runs in progress") })()
	if err := srv.Serve(a.ctx, listener); err != nil {
		return failure{err}
	}
	return nil
}

func onLoopback(listener net.Listener) bool {
	addr, ok := listener.Addr().(*net.TCPAddr)
	return ok && addr.IP.IsLoopback()
}

func (a *app) httpConfig(h *host, opts *mcpOptions) (cfg server.Config, err error) {
	file := h.file
	if len(file.Tenants) == 0 {
		return cfg, fmt.Errorf("HTTP is served only to tenants with bearer tokens; add one to %s:\n"+
			"[tenants.NAME]\ntoken_env = \"NAME_TOKEN\"\ndir = \"/path/to/its/project\"",
			cmp.Or(file.Path, config.DefaultPath(), "a file for --config"))
	}
	common := serverOptions()
	common.MaxCalls = file.HTTP.MaxCalls.Int()
	cfg = server.Config{MaxRate: file.HTTP.MaxRate.Int(), MaxStreams: file.HTTP.MaxStreams.Int(), MCPTokens: map[string]string{}}
	cfg.HTTPConfig = mcpserver.HTTPConfig{
		Options: common, AllowedOrigins: file.HTTP.AllowedOrigins, MaxSessions: file.HTTP.MaxSessions.Int(),
		SessionTimeout: file.HTTP.SessionTimeout.Duration(), IOTimeout: file.HTTP.IOTimeout.Duration(),
		DrainTimeout: file.HTTP.DrainTimeout.Duration(),
	}
	for _, name := range slices.Sorted(maps.Keys(file.Tenants)) {
		t := file.Tenants[name]
		tools := a.tools(h, opts, engine.Parent{ID: mcpClient, Dir: t.Dir, Tenant: name})
		token, err := t.BearerToken()
		mcpToken, mcpErr := t.MCPToken()
		if err = cmp.Or(err, mcpErr, h.checkApart(name), tools.Validate()); err != nil {
			return cfg, fmt.Errorf("tenant %q: %w", name, err)
		}
		if t.Allowance.Tokens.Int64() > 0 && h.provider != nil && !h.provider.Capabilities().Usage {
			return cfg, fmt.Errorf("tenant %q: an allowance needs a provider that reports usage, and this one does not", name)
		}
		if mcpToken != "" {
			cfg.MCPTokens[name] = mcpToken
		}
		cfg.Tenants = append(cfg.Tenants, mcpserver.Tenant{Tokens: []string{token}, Tools: tools})
	}
	if file.HTTP.TLSCert != "" {
		if cfg.TLS, err = a.renewingTLS(file.HTTP.TLSCert, file.HTTP.TLSKey); err != nil {
			return cfg, err
		}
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
	case s.file.HTTP.TLSKey != "" && tenantdir.Holds(dir, s.file.HTTP.TLSKey):
		return fmt.Errorf("its dir holds the server's private key %s: move one of them", s.file.HTTP.TLSKey)
	case len(s.file.Tenants) == 1:
		return nil
	case s.stateDir != "" && tenantdir.Holds(dir, s.stateDir):
		return fmt.Errorf("its dir holds the state folder %s, with every tenant's answers: move one of them", s.stateDir)
	case s.file.Path != "" && tenantdir.Holds(dir, s.file.Path):
		return fmt.Errorf("its dir holds the configuration file %s, which governs every tenant: move one of them", s.file.Path)
	}
	return nil
}
