package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/provider/internal/agentspec"
	"github.com/corral-run/corral/provider/internal/commands"
	"github.com/corral-run/corral/provider/internal/workspace"
)

var readTools = []tool{{
	name:        "list_files",
	claudeName:  "Glob",
	description: "List a folder. With a glob such as **/*.go, list the matching files at any depth below it.",
	parameters:  `{"type":"object","properties":{"path":{"type":"string","description":"Default: the project's directory."},"glob":{"type":"string"}}}`,
	run:         toolbox.list,
}, {
	name:        "read_file",
	claudeName:  "Read",
	description: "Read a text file. Each line comes after its number and a tab.",
	parameters:  `{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer","description":"The first line, from 1."},"limit":{"type":"integer","description":"How many lines."}},"required":["path"]}`,
	run:         toolbox.read,
}, {
	name:        "search",
	claudeName:  "Grep",
	description: "Find the lines that match a regular expression (RE2; start with (?i) to ignore case).",
	parameters:  `{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string","description":"A file or folder. Default: the project's directory."},"glob":{"type":"string","description":"Only files like this, such as *.{c,h}."}},"required":["pattern"]}`,
	run:         toolbox.search,
}}

var writeTools = []tool{{
	name:        "write_file",
	description: "Create a file, or replace all of it.",
	parameters:  `{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"}},"required":["path","content"]}`,
	run:         toolbox.write,
}, {
	name:        "edit_file",
	description: "Replace exact text in a file. The text must occur once, unless all is true.",
	parameters:  `{"type":"object","properties":{"path":{"type":"string"},"old":{"type":"string"},"new":{"type":"string"},"all":{"type":"boolean"}},"required":["path","old","new"]}`,
	run:         toolbox.edit,
}}

var commandTool = tool{
	name:        "run_command",
	description: "Run a command line in the project's directory, and get the end of its output. Nothing that it starts outlives it.",
	parameters:  `{"type":"object","properties":{"command":{"type":"string"},"timeout_seconds":{"type":"integer","description":"Default 120, at most 1800."}},"required":["command"]}`,
	run:         toolbox.command,
}

// toolsFor returns the tools that a child is given.
func toolsFor(spec agentspec.Spec) []tool {
	tools := slices.DeleteFunc(slices.Clone(readTools), func(t tool) bool { return spec.Denies(t.claudeName) })
	if spec.Permissions.Write {
		tools = append(tools, writeTools...)
	}
	if !spec.Commands.None() {
		t := commandTool
		t.description += " " + spec.Commands.Describe()
		tools = append(tools, t)
	}
	return tools
}

func (b toolbox) list(ctx context.Context, args arguments) (string, error) {
	var out page
	if args.Glob != "" {
		err := b.files.Walk(ctx, args.Path, args.Glob, out.add)
		return out.finish("narrow the path or the glob"), err
	}
	names, err := b.files.List(args.Path)
	for _, name := range names {
		out.add(name)
	}
	return out.finish("give a glob"), err
}

func (b toolbox) read(_ context.Context, args arguments) (string, error) {
	content, err := b.files.ReadFile(args.Path)
	var out page
	first, next := max(1, args.Offset), 0
	for number, line := range workspace.Lines(content) {
		if next = number; number < first {
			continue
		}
		if args.Limit > 0 && number-first >= args.Limit || !out.add(fmt.Sprintf("%d\t%s", number, b.clip(line, maxToolOutput/2))) {
			break
		}
	}
	return out.finish(fmt.Sprintf("go on with offset %d", next)), err
}

func (b toolbox) search(ctx context.Context, args arguments) (string, error) {
	const maxPatternBytes, maxLineBytes = 1000, 400
	if len(args.Pattern) > maxPatternBytes {
		return "", fmt.Errorf("the pattern is over %d bytes", maxPatternBytes)
	}
	pattern, err := regexp.Compile(args.Pattern)
	if err != nil {
		return "", err
	}
	var out page
	err = b.files.Search(ctx, args.Path, args.Glob, pattern, func(path string, number int, line string) bool {
		return out.add(fmt.Sprintf("%s:%d:%s", path, number, b.clip(line, maxLineBytes)))
	})
	return out.finish("narrow the pattern, path or glob"), err
}

func (b toolbox) write(_ context.Context, args arguments) (string, error) {
	return "Written.", b.files.WriteFile(args.Path, args.Content)
}

func (b toolbox) edit(_ context.Context, args arguments) (string, error) {
	return "Edited.", b.files.Edit(args.Path, args.Old, args.New, args.All)
}

func (b toolbox) command(ctx context.Context, args arguments) (string, error) {
	seconds := min(cmp.Or(max(0, args.TimeoutSeconds), 120), 1800)
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(seconds)*time.Second, fmt.Errorf("stopped after %d s", seconds))
	defer cancel()
	out := &process.Tail{Limit: maxToolOutput}
	status, err := b.commands.Run(ctx, args.Command, b.keys, out, out)
	if _, refused := errors.AsType[*commands.Refusal](err); refused {
		return "", err
	}
	text := fmt.Sprintf("%s\n[%v]", out, cmp.Or(err, fmt.Errorf("exit status %d", status)))
	if out.Dropped() > 0 {
		// The cut may have gone through a key, and the rest of one would not be recognised.
		word := max(strings.IndexAny(text[:min(len(text), maxToolOutput/4)], " \t\n"), 0)
		text = fmt.Sprintf("[%d earlier bytes left out]\n%s", out.Dropped()+int64(word), text[word:])
	}
	if err != nil || status != 0 {
		return text, errCommandFailed
	}
	return text, nil
}
