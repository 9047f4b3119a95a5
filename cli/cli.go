// Package cli is the corral command: its subcommands, and the wiring from flags
// and the configuration file to an engine. Another command can add to it
// through an [Extension].
package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/corral-run/corral/cli/internal/progress"
)

// Exit statuses.
const (
	exitCompleted  = 0
	exitFailed     = 1
	exitRefused    = 2
	exitUnfinished = 3 // Ralph was blocked or stalled, or ran out of rounds
	exitLost       = 4 // the run completed, but lost an agent or an item
	exitCancelled  = 130
)

// An exitStatus is the error of a command that has already said what went wrong.
type exitStatus int

func (exitStatus) Error() string { return "the command failed" }

// A failure is an error from work that had begun. Any other is a refusal.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// version is set by the linker in a release.
var version string

// Main runs the command line of this process, and returns its exit status.
func Main(ext Extension) int {
	delayFirstCollection()
	a := newApp(ext, os.Stdin, os.Stdout, os.Stderr)
	slog.SetDefault(a.logger)
	a.detached = takeDetachment()
	a.handleSignals()
	return a.run(os.Args[1:])
}

// An app is one use of the command line.
type app struct {
	ext     Extension
	stdin   io.Reader
	stdout  io.Writer
	stderr  io.Writer // written to only through console
	console *progress.Console
	logger  *slog.Logger
	traces  traces

	// ctx ends when the user asks us to stop, and hurry when they ask again.
	ctx, hurry     context.Context
	stop, stopFast context.CancelCauseFunc

	args     []string
	json     bool        // --json
	detached *detachment // set in the process that --detach starts
}

func newApp(ext Extension, stdin io.Reader, stdout, stderr io.Writer) *app {
	ext.Name = cmp.Or(ext.Name, "corral")
	a := &app{ext: ext, stdin: stdin, stdout: stdout, stderr: stderr}
	a.hurry, a.stopFast = context.WithCancelCause(context.Background())
	a.ctx, a.stop = context.WithCancelCause(a.hurry)
	a.console = progress.NewConsole(stderr, func() {
		// Losing the progress alone is no reason to lose the run.
		if sameFile(stdout, stderr) {
			a.stop(errors.New("the output was closed"))
		}
	})
	a.logger = slog.New(slog.NewTextHandler(a.console, nil))
	return a
}

func (a *app) run(args []string) int {
	defer a.stopFast(nil)
	defer a.awaitConsole(a.console.Close)
	defer a.traces.close(a)

	a.args = args
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra reads nil as os.Args
	root.SetOut(a.stdout)
	root.SetErr(a.console)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		a.json = a.json || asksForJSON(args) // parsing stopped at the mistake
		return err
	})
	cmd, err := root.ExecuteC()
	if err == nil {
		return exitCompleted
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if _, ok := errors.AsType[failure](err); ok {
		a.complain(err)
		return exitFailed
	}
	if cmd == root {
		a.json = asksForJSON(args)
	}
	return a.refuse(err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   a.ext.Name,
		Short: "Run JavaScript workflows that orchestrate agents, each in a sandbox",
		Long: `Run JavaScript workflows that orchestrate agents, each in a sandbox.

The value goes to standard output, and progress to standard error.
Exit status: 0 completed, 1 failed, 2 refused or misused, 3 Ralph blocked, stalled or out of rounds,
4 completed but lost an agent or an item, 130 cancelled.`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.console.Printf("%s", cmd.UsageString())
			return errors.New("give a command")
		},
	}
	root.AddCommand(a.runCommand(), a.checkCommand(), a.ralphCommand(), a.waitCommand(), a.cancelCommand(), a.resumeCommand(), a.answerCommand(),
		a.runsCommand(), a.toolsCommand(), a.mcpCommand(), a.serveCommand(), a.uiCommand())
	if a.ext.Worker != nil {
		root.AddCommand(a.workerCommand())
	}
	for _, cmd := range root.Commands() {
		cmd.Flags().SortFlags = false
	}
	return root
}

// asksForJSON finds --json in arguments that could not be parsed.
func asksForJSON(args []string) bool {
	for _, arg := range args {
		if arg == "--" {
			break
		}
		if arg == "--json" || arg == "--json=true" {
			return true
		}
	}
	return false
}

// operands checks that a command has from least to most operands.
func operands(least, most int, advice string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return errors.New(advice + "\nusage: " + cmd.UseLine())
		}
		return nil
	}
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return cmp.Or(info.Main.Version, "(devel)")
	}
	return cmp.Or(version, "(devel)")
}
