package codex

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxStrictDepth is the deepest nesting that the service takes.
const maxStrictDepth = 10

// strictSchema restates a schema for OpenAI's strict mode, which codex always
// uses: every object closed and every property required, with null standing in
// for an absent one. It reports false for a schema with no such form, such as
// a free-form object or a union. The engine still enforces the original.
func strictSchema(schema []byte) ([]byte, bool) {
	strict, ok := strictNode(gjson.ParseBytes(schema), 0)
	return []byte(strict), ok
}

func strictNode(schema gjson.Result, depth int) (strict string, ok bool) {
	kind := typeOf(schema)
	if kind == "" || depth > maxStrictDepth {
		return "", false
	}
	members := []string{`"type":` + kind}
	for key, value := range schema.ForEach {
		switch key.Str {
		case "description", "enum", "minimum", "maximum", "minItems", "maxItems":
			members = append(members, key.Raw+":"+value.Raw)
		case "const":
			members = append(members, `"enum":[`+value.Raw+"]")
		case "additionalProperties":
			if value.IsObject() {
				return "", false
			}
		case "$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties", "prefixItems":
			return "", false
		}
	}
	if strings.Contains(kind, `"array"`) {
		items, ok := strictNode(schema.Get("items"), depth+1)
		if !ok {
			return "", false
		}
		members = append(members, `"items":`+items)
	}
	if strings.Contains(kind, `"object"`) {
		properties, ok := strictProperties(schema, depth)
		if !ok {
			return "", false
		}
		members = append(members, properties)
	}
	return "{" + strings.Join(members, ",") + "}", true
}

func strictProperties(schema gjson.Result, depth int) (members string, ok bool) {
	var names, properties []string
	required := requiredNames(schema)
	for name, property := range schema.Get("properties").ForEach {
		strict, ok := strictNode(property, depth+1)
		if !ok {
			return "", false
		}
		if !required[name.Str] && !allowsNull(property) {
			strict = `{"anyOf":[` + strict + `,{"type":"null"}]}`
		}
		delete(required, name.Str)
		names, properties = append(names, name.Raw), append(properties, name.Raw+":"+strict)
	}
	return `"properties":{` + strings.Join(properties, ",") + `},"required":[` + strings.Join(names, ",") + `],"additionalProperties":false`,
		len(names) > 0 && len(required) == 0
}

// typeOf returns a schema's type as JSON. An enum of strings implies one.
func typeOf(schema gjson.Result) string {
	if kind := schema.Get("type"); kind.Exists() {
		return kind.Raw
	}
	values := append(schema.Get("enum").Array(), schema.Get("const").Array()...)
	if len(values) > 0 && !slices.ContainsFunc(values, func(v gjson.Result) bool { return v.Type != gjson.String }) {
		return `"string"`
	}
	return ""
}

func allowsNull(schema gjson.Result) bool { return strings.Contains(typeOf(schema), `"null"`) }

func requiredNames(schema gjson.Result) map[string]bool {
	names := map[string]bool{}
	for _, name := range schema.Get("required").Array() {
		names[name.Str] = true
	}
	return names
}

// dropPlaceholders removes the nulls that stand for absent properties.
func dropPlaceholders(schema, value []byte) []byte {
	return newShape(gjson.ParseBytes(schema)).append(nil, gjson.ParseBytes(value))
}

// A shape is the part of a schema that says where null is only a placeholder.
type shape struct {
	placeholder bool
	properties  map[string]*shape
	items       *shape
}

func newShape(schema gjson.Result) *shape {
	s := &shape{properties: map[string]*shape{}}
	required := requiredNames(schema)
	for name, property := range schema.Get("properties").ForEach {
		s.properties[name.Str] = newShape(property)
		s.properties[name.Str].placeholder = !required[name.Str] && !allowsNull(property)
	}
	if items := schema.Get("items"); items.IsObject() {
		s.items = newShape(items)
	}
	return s
}

func (s *shape) append(dst []byte, value gjson.Result) []byte {
	if s == nil || value.Type != gjson.JSON {
		return append(dst, value.Raw...)
	}
	brackets := "[]"
	if value.IsObject() {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	separator := ""
	for name, member := range value.ForEach {
		inner, prefix := s.items, separator
		if value.IsObject() {
			inner, prefix = s.properties[name.Str], separator+name.Raw+":"
		}
		if inner == nil || !inner.placeholder || member.Type != gjson.Null {
			dst, separator = inner.append(append(dst, prefix...), member), ","
		}
	}
	return append(dst, brackets[1])
}
