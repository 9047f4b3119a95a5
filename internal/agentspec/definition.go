package agentspec

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/corral-run/corral/internal/workspace"
	"github.com/corral-run/corral/provider"
)

const maxDefinitionBytes = 100 << 10

// Definition is an agent type.
type Definition struct {
	Name, Model, Effort, Instructions string
	// Permissions are the most that it wants. The host's still apply.
	Permissions provider.Permissions
	Worktree    bool
}

// parseDefinition reads Markdown with YAML front matter, as Claude Code saves subagents.
func parseDefinition(text string) (Definition, error) {
	if len(text) > maxDefinitionBytes {
		return Definition{}, fmt.Errorf("it is over %d KiB", maxDefinitionBytes>>10)
	}
	fields, body, err := splitFrontMatter(text)
	if err != nil {
		return Definition{}, err
	}
	def := Definition{
		Name:         fields.text("name"),
		Model:        fields.text("model"),
		Effort:       fields.text("effort"),
		Worktree:     fields.text("isolation") == "worktree",
		Instructions: body,
	}
	if def.Model == "inherit" {
		def.Model = ""
	}
	if fields.text("permissionMode") != "plan" {
		allowed, denied := fields.tools("tools"), fields.tools("disallowedTools")
		def.Permissions = provider.Permissions{
			Write: grants(allowed, denied, "write", "edit", "multiedit"),
			Shell: grants(allowed, denied, "bash"),
		}
	}
	return def, fields.err
}

// grants reports whether one of the tools is allowed and none is denied. A rule
// for part of a tool, such as Bash(git:*), cannot be enforced here: it allows
// nothing and denies everything.
func grants(allowed, denied []string, tools ...string) bool {
	isTool := func(rule string) bool { return rule == "*" || slices.Contains(tools, rule) }
	touchesTool := func(rule string) bool {
		name, _, _ := strings.Cut(rule, "(")
		return isTool(name)
	}
	return (allowed == nil || slices.ContainsFunc(allowed, isTool)) && !slices.ContainsFunc(denied, touchesTool)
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

// tools returns a field's rules in lower case, or nil if it is absent.
func (f *frontMatter) tools(key string) []string {
	values := f.values(key)
	if values == nil {
		return nil
	}
	depth := 0
	return strings.FieldsFunc(strings.ToLower(strings.Join(values, ",")), func(r rune) bool {
		switch r {
		case '(':
			depth++
		case ')':
			depth--
		}
		return depth == 0 && (r == ',' || unicode.IsSpace(r))
	})
}
