package cli

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.opentelemetry.io/otel/trace"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider"
)

// An Extension is what another command adds to corral's. The zero value adds nothing.
type Extension struct {
	// Name is the command's, in help and messages. The default is corral.
	Name   string
	Source *Source
	Worker *Worker
}

// A Source is one more way for run, ralph, mcp and serve to get agents.
type Source struct {
	// Flags are added to those commands. The one named Flag chooses the source,
	// and the others are refused without it.
	Flags *pflag.FlagSet
	Flag  string
	// Open is called once, if the source is chosen. A provider that is an
	// [io.Closer] is closed after the last run. See [provider.PermissionsOf] for
	// how it says that its agents cannot write.
	Open func(ctx context.Context, logger *slog.Logger) (engine.Provider, error)
}

// A Worker is the subcommand "worker", which serves this machine's agents to others.
type Worker struct {
	// Short is its line in the help.
	Short string
	// Flags, if set, are added to those that choose and limit local agents.
	Flags *pflag.FlagSet
	// Serve returns once ctx has ended, as it does on a signal, and every agent
	// that it started has stopped. An INVALID_ARGUMENT error is a misuse.
	Serve func(ctx context.Context, local Local) error
}

// Local is this machine's agents, as the flags and the configuration file set them up.
type Local struct {
	Provider engine.Provider
	// Dir is the working directory, for the Parent of each request.
	Dir string
	// Permissions are the most that an agent may do.
	Permissions provider.Permissions
	// Limits has MaxConcurrent, AgentTimeout, AnswerBytes and Grace where the
	// user set them. The worker is to keep to them.
	Limits engine.Limits
	// Logger writes to standard error, without control characters.
	Logger *slog.Logger
	// TracerProvider exports spans as the OTEL_ variables say, or is nil if they ask for none.
	TracerProvider trace.TracerProvider
}

func (a *app) workerCommand() *cobra.Command {
	worker := a.ext.Worker
	cmd := &cobra.Command{Use: "worker", Short: worker.Short, Args: operands(0, 0, "worker takes only flags")}
	opts := &options{flags: cmd.Flags()}
	opts.flags.AddFlagSet(worker.Flags)
	opts.addSourceFlags(nil)
	opts.addAgentLimitFlags()
	opts.addStateFlags()
	cmd.RunE = func(*cobra.Command, []string) error {
		h, err := a.openAgents(opts)
		if err != nil {
			return err
		}
		local := Local{
			Provider: h.provider, Dir: h.dir, Permissions: h.permissions, Limits: h.limits.Engine(),
			Logger: a.logger, TracerProvider: a.traces.provider(a),
		}
		if err = worker.Serve(a.ctx, local); err != nil && !errors.Is(err, engine.ErrInvalidArgument) {
			return failure{err}
		}
		return err
	}
	return cmd
}
