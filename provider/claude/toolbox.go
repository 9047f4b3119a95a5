package claude

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/secret"
	"github.com/corral-run/corral/provider/internal/agentspec"
	"github.com/corral-run/corral/provider/internal/commands"
	"github.com/corral-run/corral/provider/internal/workspace"
)

// maxOutputBytes bounds the result of a tool. Claude Code would move a much
// larger one to a file in the home folder, which the agent cannot read.
const maxOutputBytes = 40 << 10

// fileTools are those of the program's own tools that take a file_path.
var fileTools = []string{"Read", "Edit", "Write"}

// A toolbox is the tools of one child. Its methods are called concurrently.
type toolbox struct {
	spec  agentspec.Spec
	files *workspace.Workspace
	keys  secret.Keys
	note  func(string)

	builtIn []string // the program's own
	served  []tool   // corral's
}

// A tool is one that corral carries out. In JSON it is as MCP lists it.
type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
	Annotations object          `json:"annotations,omitempty"`

	run func(b *toolbox, ctx context.Context, args gjson.Result) (string, error)
}

func openToolbox(spec agentspec.Spec, keys secret.Keys, note func(string)) (*toolbox, error) {
	files, err := workspace.Open(spec.Dir)
	if err != nil {
		return nil, err
	}
	b := &toolbox{spec: spec, files: files, keys: keys, note: note, served: []tool{globTool, grepTool}, builtIn: []string{"Read"}}
	if spec.Permissions.Write {
		b.builtIn = append(b.builtIn, "Edit", "Write")
	}
	if spec.Permissions.Web {
		b.builtIn = append(b.builtIn, "WebFetch", "WebSearch")
	}
	b.builtIn = slices.DeleteFunc(b.builtIn, spec.Denies)
	b.served = slices.DeleteFunc(b.served, func(t tool) bool { return spec.Denies(t.Name) })
	switch {
	case spec.Commands.Unrestricted():
		b.builtIn = append(b.builtIn, "Bash")
	case !spec.Commands.None():
		b.served = append(b.served, bashTool(spec.Commands))
	}
	return b, nil
}

// find returns the index of a served tool, or -1.
func (b *toolbox) find(name string) int {
	return slices.IndexFunc(b.served, func(t tool) bool { return t.Name == name })
}

func (b *toolbox) has(name string) bool { return slices.Contains(b.builtIn, name) || b.find(name) >= 0 }

// called notes a call of a tool that the child does not have, which the program refuses.
func (b *toolbox) called(name string) {
	if b.has(name) || name == "StructuredOutput" {
		return
	}
	writes := slices.Contains([]string{"Edit", "Write", "MultiEdit", "NotebookEdit"}, name)
	browses := name == "WebFetch" || name == "WebSearch"
	switch {
	case writes && !b.spec.Permissions.Write:
		b.note("an agent was refused a write to a file; --allow-write would allow it, unless its agent type or disallowedTools forbids it")
	case browses && !b.spec.Permissions.Web:
		b.note("an agent was refused the web; --allow-web would allow it, unless its agent type or disallowedTools forbids it")
	case name == "Bash" || b.spec.Denies(name):
		b.note("an agent was refused a tool that its agent type or disallowedTools takes away")
	default:
		b.note("an agent was refused a tool that corral does not offer, such as a subagent, a skill or an MCP server's")
	}
}

// permit says why a call may not be made, in words for the model. The program
// marks as sensitive a change that could make other tools run a program, such as
// one to their settings or hooks.
func (b *toolbox) permit(name string, input gjson.Result, sensitive bool) error {
	switch {
	case !b.has(name):
		return errors.New("you do not have this tool")
	case sensitive && name != "Bash":
		b.note("an agent was refused a file that configures other tools; only a command under --allow-shell can change it")
		return errors.New("this file configures other tools, and is off limits")
	case !slices.Contains(fileTools, name):
		return nil
	}
	err := b.files.Vet(input.Get("file_path").Str)
	b.noteOffLimits(err)
	// Vet's own words have the path, in which the program has spelled out the home folder.
	if err != nil {
		return fmt.Errorf("you cannot use this file: %w", errors.Unwrap(err))
	}
	return nil
}

func (b *toolbox) noteOffLimits(err error) {
	switch {
	case errors.Is(err, workspace.ErrSecret):
		b.note(commands.SecretNote)
	case workspace.OffLimits(err):
		b.note("an agent was refused a file that is in .git or outside its directory; only a command under --allow-shell can reach those")
	}
}

// run carries out a call of a served tool. An error is the model's to read.
func (b *toolbox) run(ctx context.Context, name string, args gjson.Result) (text string, err error) {
	defer func() {
		if fault := recover(); fault != nil { // the engine cannot contain one on this goroutine
			err = fmt.Errorf("the tool broke: %v", fault)
		}
	}()
	i := b.find(name)
	if i < 0 {
		return "", errors.New("you do not have this tool")
	}
	text, err = b.served[i].run(b, ctx, args)
	b.noteOffLimits(err)
	return strings.ToValidUTF8(text, "?"), err
}
