package claude

import (
	"strings"

	"github.com/tidwall/gjson"
)

// acceptedSchema drops the keywords at which claude refuses to start: it knows
// only draft 7, and not $schema. The engine still enforces the whole schema.
func acceptedSchema(schema []byte) string {
	var b strings.Builder
	writeSchema(&b, gjson.ParseBytes(schema))
	return b.String()
}

// writeSchema writes a schema or a list of them, keeping the author's order.
func writeSchema(b *strings.Builder, schema gjson.Result) {
	if schema.IsArray() {
		b.WriteByte('[')
		for i, item := range schema.Array() {
			if i > 0 {
				b.WriteByte(',')
			}
			writeSchema(b, item)
		}
		b.WriteByte(']')
		return
	}
	writeObject(b, schema, func(keyword string) writer {
		switch keyword {
		case "properties", "patternProperties", "definitions", "$defs":
			return writeNamedSchemas
		case "items":
			if schema.Get("prefixItems").Exists() { // without that, it would apply to more items
				return nil
			}
			return writeSchema
		case "additionalProperties", "additionalItems", "propertyNames", "contains", "allOf", "anyOf", "oneOf", "not", "if", "then", "else":
			return writeSchema
		case "type", "enum", "const", "required", "$ref", "title", "description", "default", "format", "pattern",
			"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
			"minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties":
			return writeRaw
		}
		return nil
	})
}

type writer func(*strings.Builder, gjson.Result)

func writeRaw(b *strings.Builder, value gjson.Result) { b.WriteString(value.Raw) }

func writeNamedSchemas(b *strings.Builder, schemas gjson.Result) {
	writeObject(b, schemas, func(string) writer { return writeSchema })
}

// writeObject writes the members for which writerFor has a writer.
func writeObject(b *strings.Builder, object gjson.Result, writerFor func(key string) writer) {
	if !object.IsObject() {
		writeRaw(b, object)
		return
	}
	b.WriteByte('{')
	separator := ""
	for key, value := range object.ForEach {
		if write := writerFor(key.Str); write != nil {
			b.WriteString(separator + key.Raw + ":")
			write(b, value)
			separator = ","
		}
	}
	b.WriteByte('}')
}
