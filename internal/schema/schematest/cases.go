// Package schematest has the schemas that the validator and the placeholders are both tested on.
package schematest

import (
	"fmt"
	"strings"
)

// Holding returns a schema whose required property p has the given schema.
func Holding(p string) []byte {
	return []byte(`{"type":"object","required":["p"],"properties":{"p":` + p + `}}`)
}

// Doubling has levels definitions, each of which uses the next twice.
func Doubling(levels int, wrap string) []byte {
	var defs strings.Builder
	for i := range levels {
		use := fmt.Sprintf(wrap, fmt.Sprintf(`{"$ref":"#/$defs/%d"}`, i+1))
		fmt.Fprintf(&defs, `"%d":{"allOf":[%s,%s]},`, i, use, use)
	}
	return fmt.Appendf(nil, `{"$ref":"#/$defs/0","$defs":{%s"%d":{}}}`, defs.String(), levels)
}

// Keywords are schemas, each with a value that satisfies it, and one that fails with a message.
var Keywords = []struct{ Schema, Good, Bad, Message string }{
	{`{"type":"integer"}`, `1.0`, `1.5`, "value.p must be of type integer, not 1.5"},
	{`{"type":"number"}`, `1e-999999999`, `1e999999999`, "must be of type number"},
	{`{"type":["string","null"]}`, `null`, `1`, "string or null"},
	{`{"type":"string","nullable":true}`, `null`, `1`, "string or null"},
	{`{"enum":["a",1,{"x":[1],"y":2}]}`, `{"y":2.0,"x":[1]}`, `"b"`, `must be one of ["a" 1 {"x":[1],"y":2}], not "b"`},
	{`{"const":0}`, `-0`, `false`, "must be 0, not false"},
	{`{"const":"\ud800\u0000"}`, `"\uD800\u0000"`, `"\ud801\u0000"`, "must be"},
	{`{"minimum":3,"maximum":5}`, `5`, `2`, "at least 3"},
	{`{"exclusiveMinimum":0,"exclusiveMaximum":1}`, `0.5`, `1`, "less than 1"},
	{`{"minimum":0,"exclusiveMinimum":true}`, `1`, `0`, "greater than 0"},
	{`{"multipleOf":0.1,"minimum":0.25}`, `0.3`, `0.35`, "multiple of 0.1"},
	{`{"type":"integer","multipleOf":7,"maximum":-1}`, `-14`, `-15`, "multiple of 7"},
	{`{"minLength":2,"maxLength":2}`, `"😀\ud800"`, `"😀"`, "at least 2 characters, not 1"},
	{`{"pattern":"^v\\d+$"}`, `"v12"`, `"v"`, `must match the pattern /^v\d+$/`},
	{`{"type":"string","format":"date"}`, `"soon"`, `1`, "type string"},
	{`{"items":{"type":"string"},"maxItems":1}`, `["a"]`, `["a",2]`, "value.p[1] must be of type string"},
	{`{"items":[{"const":1}],"additionalItems":false}`, `[1]`, `[1,2]`, "value.p[1] is not allowed"},
	{`{"prefixItems":[{"const":1}],"items":{"const":2},"minItems":3}`, `[1,2,2]`, `[1,2]`, "at least 3 items"},
	{`{"uniqueItems":true,"minItems":3}`, `[1,"1",[1]]`, `[{"a":0,"b":1},2,{"b":1,"a":-0}]`, "[0] and [2] are equal"},
	{`{"contains":{"const":7},"minContains":2}`, `[7,1,7]`, `[7]`, `2 items that match "contains"`},
	{`{"required":["__proto__"]}`, `{"__proto__":1}`, `{}`, `lacks the required property "__proto__"`},
	{`{"properties":{"a":{"const":1}}}`, `{"a":2,"\u0061":1}`, `{"a":1,"a":2}`, "value.p.a must be 1"},
	{`{"properties":{"a":{}},"additionalProperties":false}`, `{"a":1}`, `{"b c":1}`, `value.p["b c"] is not allowed`},
	{`{"patternProperties":{"^x-":{"type":"null"}},"additionalProperties":false,"minProperties":2}`, `{"x-a":null,"x-b":null}`, `{"x-a":1}`, "type null"},
	{`{"propertyNames":{"maxLength":1},"maxProperties":1}`, `{"a":1,"a":2}`, `{"ab":1}`, "propertyNames"},
	{`{"required":["a"],"dependencies":{"a":["b"]}}`, `{"a":1,"b":1}`, `{"a":1}`, `property "b"`},
	{`{"anyOf":[{"type":"null"},{"required":["a"],"type":"object"}]}`, `null`, `{}`, `or value.p lacks the required property "a")`},
	{`{"oneOf":[{"type":"number"},{"type":"integer"},{"type":"string"}]}`, `1.5`, `1`, "matches several"},
	{`{"allOf":[{"minimum":4},{"not":{"const":4}}]}`, `5`, `4`, `under "not"`},
	{`{"type":"integer","if":{"minimum":0},"then":{"const":40},"else":false}`, `40`, `1`, "must be 40"},
	{`{"allOf":[{"properties":{"a":{}}}],"unevaluatedProperties":false}`, `{"a":1}`, `{"b":1}`, "value.p.b is not allowed"},
	{`{"anyOf":[{"prefixItems":[{}]}],"unevaluatedItems":false}`, `[1]`, `[1,2]`, "value.p[1] is not allowed"},
	{`{"$ref":"#/properties/p/definitions/a~1b%20c","definitions":{"a/b c":{"const":1}}}`, `1`, `2`, "must be 1"},
	{`{"$ref":"#it","$defs":{"a":{"$anchor":"it","const":1}}}`, `1`, `2`, "must be 1"},
	{`{"$ref":"https://example.com/a#/$defs/b","$defs":{"a":{"$id":"https://example.com/a","$defs":{"b":{"const":1}}}}}`, `1`, `2`, "must be 1"},
	{`{"anyOf":[{"$ref":"#"},{"type":"null"}]}`, `{"p":{"p":null}}`, `{"p":{}}`, "none of its 2 alternatives"},
	{`{"type":"array","items":{"$ref":"#/properties/p"}}`, `[[],[[]]]`, `[[1]]`, "value.p[0][0] must"},
	{`{"$schema":"http://json-schema.org/draft-07/schema#","x-note":1,"const":1}`, `1`, `2`, "must be 1"},
}

// Patterns each come with a text that matches, and one that does not.
var Patterns = []struct{ Pattern, Good, Bad string }{
	{`^[0-9a-f]{7,40}$`, "0123abc", "0123ab"},
	{`^[\w-.]+\/[\w\-]+$`, "a-.b/c-d", "a,b/c"},
	{`^\s\S$`, "\u00a0x", "x\ufeff"},
	{`^[^\s]+$`, "é", "a\u2003"},
	{`^.$`, "😀", "\r"},
	{`^a$`, "a", "a\n"},
	{`^[^]\u00e9\u{1F600}\ud83d\ude00\x41\cJ$`, "\né😀😀A\n", "é"},
	{`^\p{Lu}\p{Script=Greek}\P{L}$`, "Aβ1", "aβ1"},
	{`^(?<year>\d{4})-(?:0[1-9]|1[0-2])$`, "2000-12", "2000-13"},
	{`^(?!\s*$).+`, " a", "  "},
	{`^(?=.*[A-Z])(?=.*\d).{8,}$`, "abcdefG1", "abcdefgh1"},
	{`^(?!/)(?:(?!\.\.).)+$`, "a/b.c", "a/../b"},
	{`(?<![a-z])id(?<=\bid)$`, "an id", "valid"},
	{`^[\s\S]{2,3000}?$`, strings.Repeat("a", 3000), strings.Repeat("a", 3001)},
	{`^([a-z]{1,63}\.){1,127}[a-z]{2}$`, "a.b.io", "a..io"},
	{`^{a}[[\]]a{,2}]$`, "{a}[a{,2}]", "a"},
	{`^(a+)+$`, "aaa", strings.Repeat("a", 200) + "!"},
	{`a[]|b`, "b", "a"},
	{`^[\ud800-\udfff]$`, "\xed\xa0\x80", "\ufffd"},
}
