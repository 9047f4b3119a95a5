package header

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var literals = map[string]string{
	`{}`: `{}`,
	"{ name: 'a', \"b\": \"}\", 'c': `{'\"`, default: null, }":     `{"name":"a","b":"}","c":"{'\"","default":null}`,
	"{ /* } */ a // }\n : [1, [true, false,], {},], }":             `{"a":[1,[true,false],{}]}`,
	"{ a: 'x' +\n \"y\" + `z`, b: ('p' + 'q') }":                   `{"a":"xyz","b":"pq"}`,
	`{ a: '\'\\\n\t\0\q\x41\u00e9\u{1F600}\ud83d\ude00 \ud800' }`:  `{"a":"'\\\n\t\u0000qAé😀😀 \ud800"}`,
	"{ a: 'one \\\r\nline', b: `two\r\nlines \\${x} $` }":          `{"a":"one line","b":"two\nlines ${x} $"}`,
	`{ 1: -1.5e3, a: 0x10, b: 1_000, c: .5, d: 0b11, é$_: '日本語' }`: `{"1":-1500,"a":16,"b":1000,"c":0.5,"d":3,"é$_":"日本語"}`,
	`{ url: 'https://example.com/*', __proto__: 1 }`:               `{"url":"https://example.com/*","__proto__":1}`,
}

func TestReadsLiterals(t *testing.T) {
	for literal, want := range literals {
		for _, end := range []string{"", ";", "; return 1", "\nreturn 1", " // note\n/x/.test('x')"} {
			h, err := Read("export const meta = " + literal + end)
			require.NoError(t, err, literal)
			assert.Equal(t, want, string(h.Meta))
		}
	}
}

func TestBlanksOnlyTheExport(t *testing.T) {
	const before, after = "// export const meta = {}\n/* é */ 'use strict';\n", " const\nmeta={a:'export'}\nlog('export')"
	h, err := Read(before + "export" + after)
	require.NoError(t, err)
	assert.Equal(t, before+"      "+after, h.Script)
}

func TestPresent(t *testing.T) {
	for source, want := range map[string]bool{
		"export const meta = broken(":         true,
		"\ufeff\n/**/ export  const meta":     true,
		"":                                    false,
		"// export const meta = {}":           false,
		"export const metadata = {}":          false,
		"log(`\nexport const meta = {}`)":     false,
		"const a = 1\nexport const meta = {}": false,
	} {
		assert.Equal(t, want, Present(source), source)
	}
}

func TestFaultsHaveAPlace(t *testing.T) {
	for rest, want := range map[string]string{
		"load()":                         "line 2, column 1: expected `export const meta = {`",
		"{ name: NAME }":                 `line 2, column 9: expected a string, number, boolean, array or object, found "NAME"`,
		"{ '😀': `a${b}` }":               "line 2, column 9: expected",
		"{ ...base }":                    "column 3: expected a property name",
		"{ [key]: 1 }":                   "column 3: expected a property name",
		"{ name }":                       `column 8: expected ":"`,
		"{ get a() {} }":                 `expected ":"`,
		"{ a: 'x'.trim() }":              `column 9: expected "," or "}"`,
		"{ a: 'x' + 1 }":                 "expected a string, found",
		"{ a: [1,,2] }":                  "column 9",
		"{ a: 1e999 }":                   "a number that JSON can hold",
		"{ a: '\\u12' }":                 "column 6: invalid escape",
		"{ a: 'x\n' }":                   "line 2, column 6: unterminated string",
		"{ a: 1,\n":                      "line 3, column 1: expected a property name, found the end of the file",
		"{} || other":                    "expected the end of the statement",
		"{ a: {} }\n.a":                  "expected the end of the statement",
		"{a:" + strings.Repeat("[", 1e5): "more than 64 levels",
	} {
		_, err := Read("export const meta =\n" + rest)
		assert.ErrorContains(t, err, want)
	}
}

func TestJSONReadsAsItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		leaf := rapid.OneOf(rapid.String().AsAny(), rapid.Float64().AsAny(), rapid.Bool().AsAny())
		text, err := json.MarshalIndent(rapid.MapOf(rapid.String(), rapid.SliceOf(leaf)).Draw(t, "meta"), "", "\t")
		require.NoError(t, err)
		h, err := Read("export const meta = " + string(text))
		require.NoError(t, err)
		require.JSONEq(t, string(text), string(h.Meta))
	})
}

func FuzzRead(f *testing.F) {
	for literal := range literals {
		f.Add("export const meta = " + literal)
	}
	f.Fuzz(func(t *testing.T, source string) {
		h, err := Read(source)
		if err != nil {
			require.Less(t, len(err.Error()), 1000)
			return
		}
		require.True(t, Present(source))
		require.True(t, json.Valid(h.Meta), "%s", h.Meta)
		require.Len(t, h.Script, len(source))
	})
}
