package openai

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/secret"
	"github.com/corral-run/corral/provider/internal/commands"
	"github.com/corral-run/corral/provider/internal/workspace"
)

// maxToolOutput bounds what one tool call adds to the conversation.
const maxToolOutput = 32 << 10

// A toolbox is the tools of one child.
type toolbox struct {
	files      *workspace.Workspace
	commands   commands.Policy
	keys       secret.Keys
	tools      []tool
	hostWrites bool // the host allows writing, though this child may not have been given it
	note       func(string)
}

type tool struct {
	name, description string
	claudeName        string // of a tool that reads, by which disallowedTools takes it away
	parameters        string // a JSON Schema
	run               func(toolbox, context.Context, arguments) (string, error)
}

// declaration is the tool as a function for the model. Its parameters stay raw,
// to keep the order of their properties, in which the model will write them.
func (t tool) declaration() object {
	return object{"name": t.name, "description": t.description, "parameters": json.RawMessage(t.parameters)}
}

// arguments are those of all the tools.
type arguments struct {
	Path, Glob, Pattern string
	Offset, Limit       int
	Content, Old, New   string
	All                 bool
	Command             string
	TimeoutSeconds      int `json:"timeout_seconds"`
}

// call returns what to tell the model. A mistake is the model's to correct.
func (b toolbox) call(ctx context.Context, name, text string) (output string, failed bool) {
	output, err := b.run(ctx, name, text)
	if err != nil && !errors.Is(err, errCommandFailed) {
		output = fmt.Sprintf("Error: %.2000s", b.keys.Redact(err.Error()))
		if note := b.refusalNote(name, err); note != "" {
			b.note(note)
		}
	}
	return b.keys.Redact(output), err != nil
}

var (
	errNoSuchTool = errors.New("you have no tool")
	// errCommandFailed comes with the command's output, which says how.
	errCommandFailed = errors.New("the command failed")
)

// refusalNote is what to tell the user of a call that was refused, and "" for any
// other error. Equal notes are counted, so it has none of the call's arguments.
func (b toolbox) refusalNote(name string, err error) string {
	refusal, isCommand := errors.AsType[*commands.Refusal](err)
	switch {
	case isCommand:
		return refusal.Note
	case errors.Is(err, workspace.ErrSecret):
		return commands.SecretNote
	case errors.Is(err, workspace.ErrOutside):
		return "an agent was refused a path outside its directory; --allow-shell would allow it"
	case !errors.Is(err, errNoSuchTool):
		return ""
	case !b.hostWrites && slices.ContainsFunc(writeTools, named(name)):
		return "an agent was refused a write to a file; --allow-write would allow it"
	case slices.ContainsFunc(slices.Concat(readTools, writeTools, []tool{commandTool}), named(name)):
		return "an agent was refused the tool " + name + ", which its agent type or disallowedTools rule out"
	}
	return "" // the model made the tool up
}

func named(name string) func(tool) bool { return func(t tool) bool { return t.name == name } }

func (b toolbox) run(ctx context.Context, name, text string) (string, error) {
	i := slices.IndexFunc(b.tools, named(name))
	if i < 0 {
		return "", fmt.Errorf("%w %.80q", errNoSuchTool, name)
	}
	var args arguments
	if err := json.Unmarshal([]byte(text), &args); err != nil {
		return "", fmt.Errorf("the arguments are not the JSON that %s takes: %w", name, err)
	}
	// Or a forgotten "content" would empty a file.
	for _, required := range gjson.Get(b.tools[i].parameters, "required").Array() {
		if gjson.Get(text, required.Str).Type == gjson.Null {
			return "", fmt.Errorf("%s needs the argument %q", name, required.Str)
		}
	}
	return b.tools[i].run(b, ctx, args)
}

// A page collects lines until it is full.
type page struct {
	text strings.Builder
	full bool
}

// add reports whether the line fitted.
func (p *page) add(line string) bool {
	if p.full = p.full || p.text.Len()+len(line) >= maxToolOutput; !p.full {
		p.text.WriteString(line + "\n")
	}
	return !p.full
}

// finish returns the lines, with advice if there were more.
func (p *page) finish(advice string) string {
	switch {
	case p.full:
		return p.text.String() + "[cut short: " + advice + "]"
	case p.text.Len() == 0:
		return "[nothing]"
	}
	return p.text.String()
}

// clip shortens a line to limit bytes, and leaves no part of a key at the cut.
func (b toolbox) clip(line string, limit int) string {
	if line = b.keys.Redact(line); len(line) <= limit {
		return line
	}
	return fmt.Sprintf("%s[%d more bytes]", strings.ToValidUTF8(line[:limit], ""), len(line)-limit)
}
