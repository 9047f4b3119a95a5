package agentspec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/corral-run/corral/provider/internal/workspace"
)

const maxDefinitionBytes = 100 << 10

// Definition is an agent type.
type Definition struct {
	Name, Model, Effort, Instructions string
	Worktree                          bool
	// Tools are the most that it wants, or nil for all. The host's permissions still apply.
	Tools           []string
	DisallowedTools []string
	ReadOnly        bool
}

// parseDefinition reads Markdown with YAML front matter, as Claude Code saves subagents.
func parseDefinition(text string) (Definition, error) {
	switch {
	case len(text) > maxDefinitionBytes:
		return Definition{}, fmt.Errorf("it is over %d KiB", maxDefinitionBytes>>10)
	case strings.Contains(text, "\x00"):
		return Definition{}, errors.New("it is binary or UTF-16; save it as UTF-8")
	}
	fields, body, err := splitFrontMatter(text)
	if err != nil {
		return Definition{}, err
	}
	setting := func(key string) string {
		if value := fields.text(key); value != "inherit" {
			return value
		}
		return ""
	}
	return Definition{
		Name:            fields.text("name"),
		Model:           setting("model"),
		Effort:          setting("effort"),
		Instructions:    body,
		Worktree:        fields.text("isolation") == "worktree",
		Tools:           splitRules(fields.values("tools")),
		DisallowedTools: splitRules(fields.values("disallowedTools")),
		ReadOnly:        fields.text("permissionMode") == "plan",
	}, fields.err
}

// frontMatter holds the lines of each field. They are parsed field by field,
// because people's descriptions are often not valid YAML and we never need them.
type frontMatter struct {
	lines map[string][]string
	err   error // the first
}

func splitFrontMatter(text string) (fields *frontMatter, body string, err error) {
	var lines []string
	for _, line := range workspace.Lines(text) {
		lines = append(lines, line)
	}
	isFence := func(line string) bool { return strings.TrimRight(line, " \t") == "---" }
	start := slices.IndexFunc(lines, isFence) + 1
	length := slices.IndexFunc(lines[start:], isFence)
	if length < 0 || !onlyComments(lines[:start-1]) {
		return nil, "", errors.New("it does not open with front matter between two --- lines")
	}

	fields = &frontMatter{lines: map[string][]string{}}
	key := ""
	for _, line := range lines[start : start+length] {
		if name, value, ok := strings.Cut(line, ":"); ok && name != "" && !strings.ContainsAny(name[:1], " \t#-") {
			key = strings.Trim(name, `"' `)
			fields.lines[key], line = nil, "value: "+value
		}
		fields.lines[key] = append(fields.lines[key], line)
	}
	if len(fields.lines) == 1 && key == "" { // all indented, so that we would miss a limit on its tools
		return nil, "", errors.New("its front matter has no field at the start of a line")
	}
	return fields, strings.TrimSpace(strings.Join(lines[start+length+1:], "\n")), nil
}

func onlyComments(lines []string) bool {
	inComment := false
	for _, line := range lines {
		line = strings.TrimSpace(line)
		inComment = inComment || strings.HasPrefix(line, "<!--")
		if !inComment && line != "" && line[0] != '#' {
			return false
		}
		inComment = inComment && !strings.HasSuffix(line, "-->")
	}
	return true
}

// values returns a field as a list: nil if it is absent, one item if it is a scalar.
func (f *frontMatter) values(key string) []string {
	source := strings.Join(f.lines[key], "\n")
	if strings.TrimSpace(strings.TrimPrefix(source, "value:")) == "*" { // common, though to YAML it is a broken alias
		return []string{"*"}
	}
	var list struct{ Value []string }
	if yaml.Unmarshal([]byte(source), &list) == nil {
		return list.Value
	}
	var scalar struct{ Value string }
	if yaml.Unmarshal([]byte(source), &scalar) != nil && f.err == nil {
		f.err = fmt.Errorf("its %s field is neither text nor a list in YAML", key)
	}
	return []string{scalar.Value}
}

func (f *frontMatter) text(key string) string {
	return strings.TrimSpace(strings.Join(f.values(key), " "))
}
