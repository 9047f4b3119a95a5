package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

type runOptions struct {
	options
	args, meta string
}

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run FILE|NAME|-",
		Short: "Run a workflow",
		Long: `Run the workflow in FILE, on standard input (-), or saved as NAME in .claude/workflows.

A file that opens with "export const meta" is in Claude Code's dialect. Any other
is the body of an async function, and is named after the file.`,
		Example: `  corral run audit.js --dry-run
  corral run audit.js --provider claude --args '{"path": "src"}'
  echo 'return await agent("hello")' | corral run - --exec 'tr a-z A-Z'`,
		Args: operands(1, 1, "give one workflow to run"),
	}
	opts := &runOptions{options: options{flags: cmd.Flags()}}
	opts.text(&opts.args, "args", "the script's args, as `JSON|TEXT|@FILE`")
	opts.text(&opts.meta, "meta", "the workflow's name, description and phases, as `JSON|@FILE`")
	opts.flags.BoolVar(&opts.allowFailures, "allow-failures", false, "exit with 0, and not 4, if the run completes but loses an agent or an item")
	opts.addSingleRunFlags(a)
	cmd.RunE = func(_ *cobra.Command, args []string) error { return a.runWorkflow(args[0], opts) }
	return cmd
}

// inputs are the files that the flags name.
func (o *runOptions) inputs() (paths []string) {
	for _, value := range []string{o.args, o.meta} {
		if path, ok := strings.CutPrefix(value, "@"); ok {
			paths = append(paths, path)
		}
	}
	return paths
}

func (a *app) runWorkflow(operand string, opts *runOptions) error {
	inputs := append(opts.inputs(), operand)
	if err := checkOneStdin(inputs); err != nil {
		return err
	}
	opts.personally(fileOf(operand))
	h, err := a.openHost(&opts.options, (*settings).singleRunEngine)
	if err != nil {
		return err
	}
	defer h.close()
	req, err := a.request(h, operand, opts)
	if err != nil {
		return err
	}
	return a.perform(h, &opts.options, inputs, runs.Request{Request: req})
}

func checkOneStdin(paths []string) error {
	readers := 0
	for _, path := range paths {
		if path == "-" {
			readers++
		}
	}
	if readers > 1 {
		return errors.New("standard input (-) can be read only once")
	}
	return nil
}

func (a *app) request(h *host, operand string, opts *runOptions) (engine.Request, error) {
	limits := h.engine.Limits()
	w, err := a.loadWorkflow(operand, opts.workflows(h.dir), limits)
	if err != nil {
		return engine.Request{}, err
	}
	meta, err := a.readJSON("--meta", opts.meta, limits.ScriptBytes, engine.ErrMetaInvalid)
	if meta != nil {
		w.Meta, err = engine.ParseMeta(meta, w.Dialect)
	}
	if err != nil {
		return engine.Request{}, err
	}
	args, err := a.readArgs(opts.args, limits.ArgsBytes)
	return engine.Request{
		Meta: w.Meta, Script: w.Script, Dialect: w.Dialect, Args: args,
		Workflows: opts.workflows(h.dir),
	}, err
}
