package tool

import (
	"encoding/json"

	"github.com/corral-run/corral/engine"
)

// A node is a JSON Schema, in the plain subset that every model API accepts.
type node struct {
	Type        string     `json:"type,omitzero"`
	Description string     `json:"description,omitzero"`
	Properties  properties `json:"properties,omitzero"`
	Required    []string   `json:"required,omitzero"`
	Enum        []string   `json:"enum,omitzero"`
	Items       *node      `json:"items,omitzero"`
	Minimum     int64      `json:"minimum,omitzero"`
	Maximum     int64      `json:"maximum,omitzero"`
}

type properties map[string]node

func object(props properties, required ...string) node {
	return node{Type: "object", Properties: props, Required: required}
}

func text(description string) node { return node{Type: "string", Description: description} }

func integer(description string) node { return node{Type: "integer", Description: description} }

func list(description string, item node) node {
	return node{Type: "array", Description: description, Items: &item}
}

func (n node) json() json.RawMessage {
	data, _ := json.Marshal(n) // strings and integers cannot fail
	return data
}

func (c Config) workflowInput() json.RawMessage {
	meta := object(properties{
		"name":        text("A short name, such as audit-handlers."),
		"description": text("One line on what the workflow does."),
		"whenToUse":   text(""),
		"phases": list("The titles that the script gives to phase().", object(properties{
			"title": text(""), "detail": text(""), "provider": text(""), "model": text(""),
		}, "title")),
	}, "name", "description")
	script := text("The body of an async function.")
	args := node{Type: "object", Description: "The script's args."}
	required := []string{"script", "meta"}
	if c.Dialect == engine.ClaudeCode {
		script.Description = "The `export const meta` header, then the body of an async function."
		meta.Description = "Needed only by a script without a header."
		args = node{Description: "The script's args: any JSON."}
		required = []string{"script"}
	}
	if c.DetectDialect && c.Dialect != engine.ClaudeCode {
		meta.Description = "Required, unless the script opens with `export const meta`."
		args = node{Description: "The script's args: an object, or any JSON for a script with that header."}
		required = []string{"script"}
	}
	props := properties{"script": script, "meta": meta, "args": args}
	if c.Workflows != nil {
		props["name"] = text("A saved workflow to run, instead of script and meta.")
		required = nil
	}
	return c.runInput(props, required...)
}

func (c Config) ralphInput() json.RawMessage {
	props := properties{"objective": text("What to achieve, and how to tell that it is done.")}
	props["maxRounds"] = node{
		Type: "integer", Description: "A lower cap on rounds.", Minimum: 1, Maximum: int64(c.Ralph.WithDefaults().MaxRounds),
	}
	return c.runInput(props, "objective")
}

// runInput adds the arguments that both tools have, where the deployment can honour them.
func (c Config) runInput(props properties, required ...string) json.RawMessage {
	if c.KeepsRuns() {
		props["resumeFromRunId"] = text("An earlier run to go on from. Alone, it keeps that run's other arguments.")
		props["run_in_background"] = node{Type: "boolean", Description: "Answer at once with the runId, for the runs tool."}
		required = nil
	}
	if c.capabilities().Usage {
		props["tokenBudget"] = node{
			Type: "integer", Description: "End the run once its agents have used this many tokens.", Minimum: 1, Maximum: max(c.TokenBudget, 0),
		}
	}
	return object(props, required...).json()
}

func (c Config) outputSchema(result string) json.RawMessage {
	schema := object(properties{
		"runId":          text(""),
		"agentsStarted":  integer(""),
		"result":         {Description: result},
		"agentsReplayed": integer("How many were answered from the resumed run."),
		"agentsFailed":   integer("How many failed, and so gave null."),
		"failures": list("The first of them.", object(properties{
			"seq": integer(""), "label": text(""), "reason": text(""), "message": text(""),
		})),
		"errors": list("What items threw, which made them null, and unhandled rejections.", object(properties{
			"kind": text(""), "message": text(""), "line": integer(""), "count": integer(""),
		})),
		"dropped": integer("How many calls the script did not wait for."),
		"usage":   object(properties{"inputTokens": integer(""), "outputTokens": integer("")}),
		"notes":   list("", text("")),
	}, "runId", "agentsStarted", "result")
	if c.KeepsRuns() {
		schema.Properties["state"] = text("Given in place of result while the run goes on.")
		schema.Required = []string{"runId"}
	}
	return schema.json()
}

func runsInput() json.RawMessage {
	return object(properties{
		"action":  {Type: "string", Enum: []string{"list", "wait", "read", "cancel"}},
		"runId":   text("Required, except for list."),
		"seconds": {Type: "integer", Description: "For wait.", Maximum: maxWaitSeconds},
		"offset":  integer("For read."),
		"before":  text("For list: only runs older than this one."),
	}, "action").json()
}

// runsOutput names only what leads to another call, as each action has members of its own.
func runsOutput() json.RawMessage {
	return object(properties{
		"runId":      text(""),
		"state":      text("running, waiting, interrupted, completed, error or cancelled."),
		"nextOffset": integer("Where read goes on, if there is more."),
		"before":     text("Where list goes on, if there is more."),
	}).json()
}
