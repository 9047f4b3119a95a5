package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

type runOptions struct {
	loopOptions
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
	opts := &runOptions{}
	opts.flags = cmd.Flags()
	opts.addScriptFlags()
	opts.addSingleRunFlags(a)
	cmd.RunE = a.detachable(&opts.options, func(operand string) error { return a.runWorkflow(operand, opts) })
	return cmd
}

func (o *runOptions) addScriptFlags() {
	o.text(&o.args, "args", "the script's args, as `JSON|TEXT|@FILE`")
	o.text(&o.meta, "meta", "the workflow's name, description and phases, as `JSON|@FILE`")
	o.addAllowFailuresFlag()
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
	h, err := a.openSingleHost(&opts.loopOptions, false)
	if err != nil {
		return err
	}
	defer h.close()
	w, err := a.loadWorkflow(operand, opts.workflows(h.dir), h.engine.Limits())
	if err != nil {
		return err
	}
	req := engine.Request{Meta: w.Meta, Script: w.Script, Dialect: w.Dialect}
	if err := a.readInputs(&req, opts, h.engine.Limits()); err != nil {
		return err
	}
	return a.perform(h, &opts.loopOptions, inputs, runs.Request{Request: req})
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

// readInputs lays --meta and --args over a request.
func (a *app) readInputs(req *engine.Request, opts *runOptions, limits engine.Limits) error {
	meta, err := a.readJSON("--meta", opts.meta, limits.ScriptBytes, engine.ErrMetaInvalid)
	if meta != nil {
		req.Meta, err = engine.ParseMeta(meta, req.Dialect)
	}
	if err == nil && opts.args != "" {
		req.Args, err = a.readArgs(opts.args, limits.ArgsBytes)
	}
	return err
}
