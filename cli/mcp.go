package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/ralph"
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
		Short: "Serve the workflow, ralph and runs tools over the Model Context Protocol",
		Long: `Serve the workflow, ralph and runs tools to one client on standard input and output,
or with --http to the tenants in the configuration file. Limits apply to each run.`,
		Example: `  corral mcp --provider claude
  corral mcp --http :8080 --config tenants.toml --provider openai --model gpt-5`,
		Args: operands(0, 0, "mcp takes only flags"),
	}
	opts := a.newMCPOptions(cmd, "http", "serve streamable HTTP on `ADDR`; a bare port is on loopback")
	cmd.RunE = func(*cobra.Command, []string) error {
		if opts.address != "" {
			return a.serveHTTP(opts, true)
		}
		return a.serveStdio(opts)
	}
	return cmd
}

// newMCPOptions gives a command that serves the tools its flags.
func (a *app) newMCPOptions(cmd *cobra.Command, addressFlag, addressUsage string) *mcpOptions {
	opts := &mcpOptions{}
	opts.flags, opts.mayLackAgents = cmd.Flags(), true
	opts.text(&opts.address, addressFlag, addressUsage)
	opts.flags.Func("dialect", "teach and run only this `DIALECT`, standard or claude-code; by default a script's header decides", func(name string) error {
		if opts.dialect = engine.Dialect(slices.Index(dialectNames, name)); opts.dialect < 0 {
			return fmt.Errorf("want %s", strings.Join(dialectNames, " or "))
		}
		return nil
	})
	opts.addLoopFlags()
	opts.addHostFlags(a.ext.Source)
	return opts
}

func (a *app) openServingHost(opts *mcpOptions) (*host, error) {
	h, err := a.openHost(&opts.loopOptions, (*settings).sharedEngine)
	if err == nil && h.rehearsal != nil {
		a.console.Printf("%s", dryRunNotice)
	}
	return h, err
}

func serverOptions() mcpserver.Options {
	return mcpserver.Options{Version: buildVersion(), Nested: nested() || !isPerson()}
}

func (a *app) serveStdio(opts *mcpOptions) error {
	opts.personally("")
	h, err := a.openServingHost(opts)
	if err != nil {
		return err
	}
	defer h.close()
	a.describeFunctions(h.functions, h.dir, everyServer)
	tools := a.tools(h, opts, engine.Parent{ID: mcpClient, Dir: h.dir})
	if err := tools.Validate(); err != nil {
		return err
	}
	if err := mcpserver.ServeStdio(a.ctx, tools, a.stdin, a.stdout, serverOptions()); err != nil && a.ctx.Err() == nil {
		return failure{err}
	}
	return nil
}

func (s *settings) sharedEngine() engine.Config {
	cfg := engine.Config{
		Limits: s.limits.Engine(), Quota: s.file.Quota.Engine(), TenantQuota: s.file.TenantQuota.Engine(),
		Tenants: map[string]engine.Quota{},
	}
	cfg.Limits.MaxWait = cmp.Or(cfg.Limits.MaxWait, ralph.UnattendedMaxWait)
	for name, t := range s.file.Tenants {
		cfg.Tenants[name] = t.Quota.Engine()
	}
	return cfg
}

// tools sets up the tools for one caller.
func (a *app) tools(h *host, opts *mcpOptions, parent engine.Parent) tool.Config {
	cfg := a.runConfig(h, &opts.loopOptions, parent)
	if parent.Tenant == "" { // a tenant has no use for a command line on the server
		cfg.HowToAnswer = func(runID string) string { return h.where.command("answer", runID, "SEQ", "VALUE") }
	}
	cfg.Dialect, cfg.DetectDialect = opts.dialect, !opts.flags.Changed("dialect")
	if !cfg.DetectDialect && opts.dialect != engine.ClaudeCode {
		cfg.Workflows = nil
	}
	return cfg
}
