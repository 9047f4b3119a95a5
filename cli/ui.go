package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/corral-run/corral/server"
	"github.com/corral-run/corral/tool/mcpserver"
)

func (a *app) uiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Look at your runs in a browser",
		Long: `Serve the viewer and the HTTP API for your own runs, on this machine only.
The first line of output is the address to open. It has a token: keep it to yourself.`,
		Args: operands(0, 0, "ui takes only flags"),
	}
	var address string
	opts := &options{flags: cmd.Flags()}
	opts.text(&address, "listen", "listen on `ADDR`, which must be on loopback (default a free port)")
	opts.addTenantFlag()
	opts.addStateFlags()
	cmd.RunE = func(*cobra.Command, []string) error {
		if !isPerson() {
			return errOnlyAPerson
		}
		return a.withRuns(opts, func(r *records) error { return a.serveUI(r, opts, cmp.Or(address, "0")) })
	}
	return cmd
}

func (a *app) serveUI(r *records, opts *options, address string) error {
	listener, err := mcpserver.Listen(address)
	if err != nil {
		return fmt.Errorf("cannot listen: %w", err)
	}
	defer listener.Close()
	if !onLoopback(listener) {
		return errors.New("ui listens only on loopback; from another machine, forward its port with ssh -L, or use serve")
	}
	srv, token := server.NewLocal(server.LocalConfig{
		Runs: r.Manager, Tenant: opts.tenant, Logger: a.logger,
		Resume: func(ctx context.Context, id string) (string, error) { return resumeDetached(ctx, id, opts) },
	})
	if err := a.print(fmt.Appendf(nil, "http://%s/?token=%s\n", listener.Addr(), token)); err != nil {
		return err
	}
	a.console.Printf("Open that address in a browser. Ctrl-C stops the viewer, and leaves your runs alone.")
	if err := srv.Serve(a.ctx, listener); err != nil {
		return failure{err}
	}
	return nil
}

// resumeDetached is `resume --detach`, so that the run has the agents that it was
// started with, and outlives the viewer.
func resumeDetached(ctx context.Context, id string, opts *options) (string, error) {
	args := []string{"resume", "--detach", "--json"}
	for flag, value := range map[string]string{"config": opts.configPath, "state-dir": opts.stateDir, "tenant": opts.tenant} {
		if value != "" {
			args = append(args, "--"+flag+"="+value)
		}
	}
	id, refusal, err := startDetached(ctx, append(args, "--", id), nil, io.Discard)
	var said report
	if json.Unmarshal(refusal, &said) == nil && said.Error != nil {
		return "", said.Error
	}
	return id, err
}
