package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/tool"
)

// maxFormBytes is about what a dialog can show. A longer question is not cut, as
// a person would then approve what they had not seen.
const maxFormBytes = 32 << 10

// A form is a question as elicitation can put it, which is as a few plain fields.
// Their bounds and patterns are only described, since the answer is checked against the real schema.
type form struct {
	question tool.Question
	params   *mcp.ElicitParams
	spread   bool // each member of the answer has a field; otherwise the one field holds it all
	typed    bool // that field is text, to be read as on a terminal
}

type field struct {
	Type        string   `json:"type"`
	Description string   `json:"description,omitzero"`
	Enum        []string `json:"enum,omitzero"`
}

const onlyField = "answer"

func formFor(q tool.Question) (form, error) {
	if len(q.Text)+len(q.Input)+len(q.Schema) > maxFormBytes {
		return form{}, errors.New("the question is too long for a form")
	}
	f, schema := form{question: q}, gjson.ParseBytes(q.Schema)
	fields, required := map[string]field{}, []string{onlyField}
	if one, plain := fieldFor(schema); plain {
		fields[onlyField] = one
	} else if members, needed, flat := fieldsFor(schema); flat {
		fields, required, f.spread = members, needed, true
	} else if f.typed = true; q.Schema == nil {
		fields[onlyField] = field{Type: "string"}
	} else {
		fields[onlyField] = field{Type: "string", Description: "JSON that fits this schema: " + spelledOut(string(q.Schema))}
	}

	message := spelledOut(strings.ReplaceAll(q.Text, "\r\n", "\n"))
	if q.Function != "" {
		message += "\nInput: " + spelledOut(string(q.Input))
		fields[onlyField] = field{Type: "boolean", Description: "Allow this call"}
	}
	if q.Refusal != nil {
		message += "\nThe last answer was not taken: " + spelledOut(q.Refusal.Error())
	}
	f.params = &mcp.ElicitParams{Mode: "form", Message: message, RequestedSchema: map[string]any{"type": "object", "properties": fields, "required": required}}
	return f, nil
}

func fieldFor(schema gjson.Result) (f field, plain bool) {
	f = field{Type: schema.Get("type").Str, Description: spelledOut(schema.Get("description").Str)}
	if values := schema.Get("enum").Array(); len(values) > 0 && !slices.ContainsFunc(values, func(v gjson.Result) bool { return v.Type != gjson.String || !showable(v.Str) }) {
		for _, value := range values {
			f.Type, f.Enum = "string", append(f.Enum, value.Str)
		}
	}
	for _, rule := range []string{"enum", "const", "minimum", "maximum", "minLength", "maxLength", "pattern"} {
		if value := schema.Get(rule); value.Exists() && f.Enum == nil {
			f.Description = strings.TrimSpace(fmt.Sprintf("%s (%s: %s)", f.Description, rule, spelledOut(value.Raw)))
		}
	}
	return f, slices.Contains([]string{"string", "number", "integer", "boolean"}, f.Type)
}

func fieldsFor(schema gjson.Result) (fields map[string]field, required []string, flat bool) {
	fields, required = map[string]field{}, []string{}
	for name, member := range schema.Get("properties").ForEach {
		if fields[name.Str], flat = fieldFor(member); !flat || !showable(name.Str) {
			return nil, nil, false
		}
	}
	for _, name := range schema.Get("required").Array() {
		_, known := fields[name.Str]
		flat, required = flat && known, append(required, name.Str)
	}
	return fields, required, flat
}

// read returns the answer that a filled form gives, or why it gives none.
func (f form) read(ctx context.Context, content map[string]any) (json.RawMessage, error) {
	value := jsontext.Marshal(content[onlyField])
	if text, ok := content[onlyField].(string); ok && f.typed {
		return f.question.Read(ctx, text)
	} else if f.spread && content == nil {
		value = json.RawMessage("{}")
	} else if f.spread {
		value = jsontext.Marshal(content)
	}
	return value, f.question.Check(ctx, value)
}

func showable(text string) bool { return text == spelledOut(text) }

// spelledOut escapes what a screen would hide or obey, as JSON does, so an input keeps its value.
func spelledOut(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || r == '\n' || r == '\t' {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
