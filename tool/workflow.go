package tool

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/header"
	"github.com/corral-run/corral/runs"
)

const workflowName = "workflow"

// Workflow returns the tool that runs a script of the model's.
func Workflow(cfg Config) Tool {
	c := cfg.withDefaults()
	return Tool{
		Name:        workflowName,
		Description: c.describeWorkflow(),
		Policy: "Use the workflow tool only when the person asks for a workflow, or for many agents to be orchestrated. " +
			"One call can start many agents and spend many tokens, so do not choose it unasked, nor for one or two delegated tasks.",
		InputSchema:  c.workflowInput(),
		OutputSchema: c.outputSchema("What the script returned."),
		Call:         c.caller(c.MaxResultChars, (*job).workflow),
	}
}

func (j *job) workflow(ctx context.Context) (Result, error) {
	if j.call.Continue != "" {
		return j.rejoin(ctx)
	}
	req, stored, err := j.readWorkflow(ctx)
	switch {
	case err != nil:
		return Result{}, err
	case stored:
		return j.goOn(ctx, workflowName)
	}
	return j.start(ctx, req)
}

// readWorkflow reads the workflow tool's arguments. With stored set, they only name a run to go on with.
func (j *job) readWorkflow(ctx context.Context) (req runs.Request, stored bool, err error) {
	c, in := j.cfg, j.in
	script, name, meta, args := in.text("script"), in.text("name"), in.data("meta"), in.data("args")
	j.readRunArguments()
	stored = name == "" && script == "" && j.resumeFrom != ""
	switch {
	case name != "" && c.Workflows == nil:
		in.complain("there are no saved workflows here, so give script and not name (a workflow's name goes in meta)")
	case name != "" && (script != "" || meta.Type != gjson.Null):
		in.complain("name runs a saved workflow, so it cannot go with script or meta")
	case stored && (meta.Type != gjson.Null || args.Type != gjson.Null):
		in.complain("script is required with meta or args; resumeFromRunId alone goes on with all three as they were")
	case name == "" && script == "" && !stored:
		in.complain("script is required")
	}
	dialect := c.Dialect
	if c.DetectDialect && (name != "" || header.Present(strings.TrimPrefix(script, "\ufeff"))) {
		dialect = engine.ClaudeCode
	}
	switch {
	case args.Type == gjson.Null:
	case args.IsObject() || dialect == engine.ClaudeCode:
		req.Args = json.RawMessage(args.Raw)
	default:
		in.complain(`args must be an object; put anything else under a key, as in {"items": [...]}`)
	}
	in.refuseUnknown()
	if err := in.err(); err != nil || stored {
		return req, stored, err
	}

	var w engine.Workflow
	if name != "" {
		w, err = c.saved(ctx, name)
	} else {
		w, err = inline(script, meta, dialect)
	}
	req.Meta, req.Script, req.Dialect = w.Meta, w.Script, w.Dialect
	return req, false, err
}

func (c Config) saved(ctx context.Context, name string) (engine.Workflow, error) {
	w, err := c.Workflows(ctx, name)
	if _, coded := errors.AsType[*engine.Error](err); err != nil && !coded {
		err = engine.Errorf(engine.ErrInvalidArgument, "%w", err)
	}
	return w, err
}

// inline makes a workflow of a script, whose meta is beside it or, in the Claude
// Code dialect, in its header. Given both, the one beside it wins.
func inline(script string, meta gjson.Result, dialect engine.Dialect) (w engine.Workflow, err error) {
	switch {
	case dialect == engine.ClaudeCode:
		w, err = engine.Load("workflow", escapeSurrogates(script))
	case meta.Type == gjson.Null:
		err = engine.Errorf(engine.ErrMetaInvalid,
			`meta is required, as an argument and not in the script: {"name": "...", "description": "..."}`)
	default:
		w.Script = script
	}
	if err == nil && meta.Type != gjson.Null {
		w.Meta, err = engine.ParseMeta([]byte(withoutNulls(meta, 3)), dialect)
	}
	w.Dialect = dialect
	return w, err
}
