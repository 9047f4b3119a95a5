package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/tool"
	"github.com/corral-run/corral/tool/mcpserver"
)

type mcpOptions struct {
	loopOptions
	address string
	dialect engine.Dialect
}

func (a *app) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the workflow and ralph tools over the Model Context Protocol",
		Long: `Serve the workflow and ralph tools to one client on standard input and output,
or with --http to the tenants in the configuration file. Limits apply to each run.`,
		Example: `  corral mcp --provider claude
  corral mcp --http :8080 --config tenants.toml --provider openai --model gpt-5`,
		Args: operands(0, 0, "mcp takes only flags"),
	}
	opts := &mcpOptions{}
	opts.flags = cmd.Flags()
	opts.text(&opts.address, "http", "serve streamable HTTP on `ADDR`; a bare port is on loopback")
	opts.flags.Func("dialect", "teach and run only this `DIALECT`, standard or claude-code; by default a script's header decides", func(name string) error {
		if opts.dialect = engine.Dialect(slices.Index(dialectNames, name)); opts.dialect < 0 {
			return fmt.Errorf("want %s", strings.Join(dialectNames, " or "))
		}
		return nil
	})
	opts.addLoopFlags()
	opts.addHostFlags(a.ext.Source)
	cmd.RunE = func(*cobra.Command, []string) error { return a.serveMCP(opts) }
	return cmd
}

func (a *app) serveMCP(opts *mcpOptions) error {
	if err := opts.checkLoopFlags(); err != nil {
		return err
	}
	if opts.address == "" {
		opts.personally("")
	}
	h, err := a.openHost(&opts.options, (*settings).sharedEngine)
	if err != nil {
		return err
	}
	defer h.close()
	if h.rehearsal != nil {
		a.console.Printf("%s", dryRunNotice)
	}
	server := mcpserver.Options{Version: buildVersion(), Nested: nested()}
	if opts.address != "" {
		return a.serveHTTP(h, opts, server)
	}
	tools := opts.tools(h, engine.Parent{ID: "mcp", Dir: h.dir}, config.Limits{})
	if err := tools.Validate(); err != nil {
		return err
	}
	if err := mcpserver.ServeStdio(a.ctx, tools, a.stdin, a.stdout, server); err != nil && a.ctx.Err() == nil {
		return failure{err}
	}
	return nil
}

func (s *settings) sharedEngine() engine.Config {
	cfg := engine.Config{
		Limits: s.limits.Engine(), Quota: s.file.Quota.Engine(), TenantQuota: s.file.TenantQuota.Engine(),
		Tenants: map[string]engine.Quota{},
	}
	for name, t := range s.file.Tenants {
		cfg.Tenants[name] = t.Quota.Engine()
	}
	return cfg
}

// tools sets up the tools for one caller, whose own limits lower the server's.
func (o *mcpOptions) tools(h *host, parent engine.Parent, own config.Limits) tool.Config {
	server := h.engine.Limits()
	maxAgents := lower(own.MaxAgents.Int(), server.MaxAgents)
	cfg := tool.Config{
		Runner: tool.Runner{Engine: h.engine, Runs: h.runs, Logger: h.logger}, Parent: parent, Dialect: o.dialect, DetectDialect: !o.flags.Changed("dialect"), Limits: own.Engine(),
		TokenBudget: lower(own.Budget.Int64(), h.limits.Budget.Int64()),
		Timeout:     lower(own.Timeout.Duration(), h.limits.Timeout.Duration()),
		Ralph:       o.loop(h.settings, maxAgents),
	}
	if own.CPUStretch.Int64() == 0 { // it follows cpu, but only as far as the server's
		cfg.Limits.CPUStretch = lower(cfg.Limits.CPUStretch, server.CPUStretch)
	}
	if cfg.DetectDialect || o.dialect == engine.ClaudeCode {
		cfg.Workflows = o.workflows(parent.Dir)
	}
	return cfg
}

// lower returns the lower of two limits, where zero is none.
func lower[N ~int | ~int64](a, b N) N { return min(cmp.Or(a, b), cmp.Or(b, a)) }
