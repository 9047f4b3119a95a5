package tool

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
)

// Declarations returns a TypeScript declaration of a script's global tools, for
// editors and models. It leaves out what a type cannot say, such as bounds.
func Declarations(functions []engine.Function) string {
	functions = slices.SortedFunc(slices.Values(functions), func(a, b engine.Function) int { return cmp.Compare(a.Name, b.Name) })
	text, open := "declare const tools: {\n", ""
	for _, f := range functions {
		group, name, grouped := strings.Cut(f.Name, ".")
		indent := "    "
		if !grouped {
			group, name, indent = "", f.Name, "  "
		}
		if group != open && open != "" {
			text += "  }\n"
		}
		if group != open && group != "" {
			text += "  " + memberName(group) + ": {\n"
		}
		open = group
		if about := comment(f.Description + effectsOf(f)); about != "" {
			text += indent + strings.TrimSpace(about) + "\n"
		}
		input := "input"
		if schema := gjson.ParseBytes(f.InputSchema); f.InputSchema == nil || schema.Get("type").Str == "object" && !schema.Get("required.0").Exists() {
			input += "?"
		}
		text += indent + memberName(name) + "(" + input + ": " + typeOf(f.InputSchema) + "): Promise<" + typeOf(f.OutputSchema) + ">\n"
	}
	if open != "" {
		text += "  }\n"
	}
	return text + "}\n"
}

func effectsOf(f engine.Function) string {
	switch {
	case f.Approval:
		return " (A person must approve each call.)"
	case f.ReadOnly:
		return " (It only reads.)"
	}
	return ""
}

func comment(text string) string {
	const maxChars = 500
	if text = oneLine(text, maxChars); text == "" {
		return ""
	}
	return "/** " + strings.ReplaceAll(text, "*/", "* /") + " */ "
}

func memberName(name string) string {
	// A method named new would be read as a constructor.
	if plain, _ := regexp.MatchString(`^[A-Za-z_$][\w$]*$`, name); plain && name != "new" {
		return name
	}
	return string(jsontext.Marshal(name))
}

func typeOf(schema json.RawMessage) string {
	t := typist{root: gjson.ParseBytes(schema), room: 500}
	return t.of(t.root, 0)
}

// A typist writes the type of one schema, which may come from another program's server.
type typist struct {
	root gjson.Result
	room int // for so many more subschemas, since references can multiply
}

func (t *typist) of(s gjson.Result, depth int) string {
	const maxDepth = 8
	if t.room--; t.room < 0 || depth > maxDepth || !s.IsObject() {
		return "any"
	}
	var options []string
	switch members := s.Map(); {
	case members["$ref"].Exists():
		return t.of(t.follow(members["$ref"].Str), depth+1)
	case members["const"].Exists():
		return literal(members["const"])
	case members["enum"].Exists():
		for _, value := range members["enum"].Array() {
			options = append(options, literal(value))
		}
	case members["type"].Exists():
		for _, kind := range members["type"].Array() {
			options = append(options, t.ofKind(kind.Str, members, depth+1))
		}
	default:
		for _, option := range append(members["anyOf"].Array(), members["oneOf"].Array()...) {
			options = append(options, t.of(option, depth+1))
		}
	}
	return cmp.Or(strings.Join(options, " | "), "any")
}

func (t *typist) ofKind(kind string, members map[string]gjson.Result, depth int) string {
	switch kind {
	case "string", "number", "boolean", "null":
		return kind
	case "integer":
		return "number"
	case "array":
		return "Array<" + t.of(members["items"], depth) + ">"
	case "object":
	default:
		return "any"
	}
	var fields []string
	required := members["required"].Array()
	for name, field := range members["properties"].ForEach {
		mark := "?: "
		if slices.ContainsFunc(required, func(r gjson.Result) bool { return r.Str == name.Str }) {
			mark = ": "
		}
		if fields = append(fields, comment(field.Get("description").Str)+memberName(name.Str)+mark+t.of(field, depth)); t.room < 0 {
			break
		}
	}
	if others := members["additionalProperties"]; fields == nil && others.Type != gjson.False {
		return "Record<string, " + t.of(others, depth) + ">"
	}
	return "{" + strings.Join(fields, "; ") + "}"
}

func (t *typist) follow(ref string) gjson.Result {
	pointer, local := strings.CutPrefix(ref, "#/")
	if !local {
		return gjson.Result{}
	}
	at := t.root
	for step := range strings.SplitSeq(pointer, "/") {
		at = at.Get(gjson.Escape(step))
	}
	return at
}

func literal(value gjson.Result) string {
	if value.Type == gjson.JSON {
		return "any"
	}
	return value.Raw
}
