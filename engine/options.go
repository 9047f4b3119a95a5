package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/wtf8"
)

// readOptions checks the options of agent(), and puts them in the call's request.
func (r *Run) readOptions(c *call) (err error) {
	req := &c.request
	options := gjson.ParseBytes(req.Options)
	switch {
	case req.Options == nil, r.rules.lenient && saysNone("", options):
		return nil
	case !options.IsObject():
		return Errorf(ErrInvalidArgument, "agent() takes an object as its options, such as {label: 'scan'}")
	}
	for key := range options.ForEach {
		if !r.rules.lenient && !slices.Contains(r.rules.options, key.Str) {
			return Errorf(ErrUnsupportedOption, "agent() has no option %.80q; the options are %s", key.Str, strings.Join(r.rules.options, ", "))
		}
	}
	for key, value := range options.ForEach {
		switch {
		case r.rules.lenient && saysNone(key.Str, value):
		case !slices.Contains(r.rules.options, key.Str):
			r.ignoreOption(key.Str)
		case key.Str == "schema":
			req.Schema = []byte(value.Raw)
		case key.Str == "disallowedTools":
			req.DisallowedTools, err = readTools(key.Str, value)
		case key.Str == "bashCommandClamp":
			req.CommandClamp, err = readTools(key.Str, value)
		default:
			err = r.readString(c, key.Str, value)
		}
		if err != nil {
			return err
		}
	}
	if req.Schema != nil {
		c.schema, err = r.compile(req.Schema)
	}
	return err
}

// ignoreOption notes an unknown option, once in a run, and only the first few.
func (r *Run) ignoreOption(name string) {
	const most = 16
	if name = clipTo(name, 80); len(r.ignored) < most && !slices.Contains(r.ignored, name) {
		r.ignored = append(r.ignored, name)
		r.note(fmt.Sprintf("agent() has no option %q, so it was ignored; the options are %s", name, strings.Join(r.rules.options, ", ")))
	}
}

// saysNone reports whether a value is one of the ways in which Claude Code's
// workflows leave an option out, such as `model: fast && 'haiku'`.
func saysNone(option string, value gjson.Result) bool {
	return value.Type == gjson.Null || value.Type == gjson.False ||
		value.Str == "inherit" && (option == "model" || option == "effort") ||
		option == "isolation" && (value.Str == "none" || value.Raw == `""`)
}

// readTools reads a list of tools. One string is a list of one.
func readTools(option string, value gjson.Result) ([]string, error) {
	const maxBytes = 16 << 10
	if len(value.Raw) > maxBytes {
		return nil, Errorf(ErrInvalidArgument, "the option %s of agent() is over the limit of %d bytes", option, maxBytes)
	}
	tools := []string{}
	for _, tool := range value.Array() {
		if tool.Type != gjson.String {
			return nil, Errorf(ErrInvalidArgument, "agent() takes an array of strings as its option %s, such as ['Bash(rm:*)']", option)
		}
		tools = append(tools, strings.Clone(wtf8.Unquote(tool.Raw)))
	}
	return tools, nil
}

func (r *Run) readString(c *call, option string, value gjson.Result) error {
	var text string
	switch {
	case value.Type == gjson.String:
		text = strings.Clone(wtf8.Unquote(value.Raw))
	case value.Type == gjson.Number && r.rules.lenient:
		text = strings.Clone(value.Raw)
	default:
		return Errorf(ErrInvalidArgument, "agent() takes a string as its option %s", option)
	}
	if len(text) > r.limits.OutputBytes {
		return Errorf(ErrOutputLimit, "the option %s of agent() is over the limit of %d bytes", option, r.limits.OutputBytes)
	}
	switch req := &c.request; option {
	case "label":
		req.Label, c.labelled = text, true
	case "phase":
		c.phase = &text
	case "provider":
		req.Provider = text
	case "model":
		req.Model = text
	case "effort":
		req.Effort = text
	case "agentType":
		req.AgentType = text
	case "isolation":
		if req.Worktree = text == "worktree"; !req.Worktree {
			return Errorf(ErrUnsupportedOption, "agent() has no isolation %.80q; the only kind is 'worktree'", text)
		}
	}
	return nil
}

// Check refuses, with UNSUPPORTED_OPTION, a request that has an option which a
// provider with these capabilities would have to ignore.
func (has Capabilities) Check(req AgentRequest) error {
	var option string
	switch {
	case req.Schema != nil && !has.StructuredOutput:
		option = "schema"
	case req.Effort != "" && !has.Effort:
		option = "effort"
	case req.AgentType != "" && !has.AgentType:
		option = "agentType"
	case req.Worktree && !has.Worktree:
		option = "isolation"
	case len(req.DisallowedTools) > 0 && !has.DisallowedTools:
		option = "disallowedTools"
	case req.CommandClamp != nil && !has.DisallowedTools:
		option = "bashCommandClamp"
	default:
		return nil
	}
	return Errorf(ErrUnsupportedOption, "the agents here cannot honour the option %s; leave it out", option)
}
