package engine

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/schema"
	"github.com/corral-run/corral/internal/wtf8"
)

// readOptions checks the options of agent(), and puts them in the call's request.
func (g *guest) readOptions(c *agentCall) (err error) {
	req := &c.request
	options := gjson.ParseBytes(req.Options)
	switch {
	case req.Options == nil, g.run.rules.lenient && saysNone("", options):
		return nil
	case !options.IsObject():
		return Errorf(ErrInvalidArgument, "agent() takes an object as its options, such as {label: 'scan'}")
	}
	for key := range options.ForEach {
		if !g.run.rules.lenient && !slices.Contains(g.run.rules.options, key.Str) {
			return Errorf(ErrUnsupportedOption, "agent() has no option %.80q; the options are %s", key.Str, strings.Join(g.run.rules.options, ", "))
		}
	}
	for key, value := range options.ForEach {
		switch {
		case g.run.rules.lenient && saysNone(key.Str, value):
		case !slices.Contains(g.run.rules.options, key.Str):
			g.ignoreOption(key.Str)
		case key.Str == "schema":
			req.Schema = []byte(value.Raw)
		case key.Str == "disallowedTools":
			req.DisallowedTools, err = readTools(key.Str, value)
		case key.Str == "bashCommandClamp":
			req.CommandClamp, err = readTools(key.Str, value)
		default:
			err = g.readString(c, key.Str, value)
		}
		if err != nil {
			return err
		}
	}
	if req.Schema == nil {
		return nil
	}
	if !g.run.rules.anySchema && g.schemas[schemaUse{"agent()", string(req.Schema)}] == nil {
		if err := schema.CheckSubset(req.Schema); err != nil {
			return Errorf(ErrUnsupportedSchema, "agent() cannot use this schema: %v", err)
		}
	}
	c.schema, err = g.compile("agent()", req.Schema)
	return err
}

// ignoreOption notes an unknown option, once in a run, and only the first few.
func (g *guest) ignoreOption(name string) {
	const most = 16
	if name = clipTo(name, 80); len(g.ignored) < most && !slices.Contains(g.ignored, name) {
		g.ignored = append(g.ignored, name)
		g.run.noteUnrecorded(fmt.Sprintf("agent() has no option %q, so it was ignored; the options are %s", name, strings.Join(g.run.rules.options, ", ")))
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

func (g *guest) readString(c *agentCall, option string, value gjson.Result) error {
	var text string
	switch {
	case value.Type == gjson.String:
		text = strings.Clone(wtf8.Unquote(value.Raw))
	case value.Type == gjson.Number && g.run.rules.lenient:
		text = strings.Clone(value.Raw)
	default:
		return Errorf(ErrInvalidArgument, "agent() takes a string as its option %s", option)
	}
	if len(text) > g.run.limits.OutputBytes {
		return Errorf(ErrOutputLimit, "the option %s of agent() is over the limit of %d bytes", option, g.run.limits.OutputBytes)
	}
	switch req := &c.request; option {
	case "label":
		c.label, c.labelled = text, true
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

// A schemaUse is a schema, and the hook that was given it.
type schemaUse struct{ hook, text string }

// compile checks a schema. Most runs use a few schemas many times.
func (g *guest) compile(hook string, raw []byte) (*schema.Schema, error) {
	if compiled := g.schemas[schemaUse{hook, string(raw)}]; compiled != nil {
		return compiled, nil
	}
	compile := schema.CompileAny
	if hook == "agent()" {
		compile = schema.Compile
	}
	compiled, err := compile(raw)
	if err != nil {
		return nil, Errorf(ErrUnsupportedSchema, "%s cannot use this schema: %v", hook, err)
	}
	if g.schemas == nil {
		g.schemas = map[schemaUse]*schema.Schema{}
	}
	g.schemas[schemaUse{hook, string(raw)}] = compiled
	return compiled, g.run.charge(len(raw) + compiled.Size())
}

// defaultLabel is the prompt's first line, cut as String.slice would cut it.
func defaultLabel(prompt string) string {
	const most = 48 // UTF-16 units
	var cut []byte
	label := make([]byte, 0, most)
	for units := 0; prompt != "" && prompt[0] != '\n'; {
		char, size := wtf8.DecodeRune(prompt)
		if units == most-1 {
			cut = slices.Clone(label)
		}
		if high, _ := utf16.EncodeRune(char); char > 0xffff {
			if units++; units == most-1 {
				cut = wtf8.AppendRune(slices.Clone(label), high)
			}
		}
		if units++; units > most {
			return string(cut) + "…"
		}
		label, prompt = append(label, prompt[:size]...), prompt[size:]
	}
	return string(label)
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
