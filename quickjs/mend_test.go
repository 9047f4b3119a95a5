package quickjs

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The values here are Node's.
func TestMendedBuiltIns(t *testing.T) {
	vm := start(t)
	for source, want := range map[string]string{
		`[-575n < -0.5, -1n > -1e21, -(2n ** 70n) == -(2 ** 70), -(2n ** 2000n) < -1.5, -(2n ** 2000n) > -Infinity, 0n > -0.5]`: `[true,true,true,true,true,true]`,
		`({...'ab', c: 1})`: `{"0":"a","1":"b","c":1}`,

		`new Date(' 2024-03-05\n').toJSON()`:                 `"2024-03-05T00:00:00.000Z"`,
		`[Date.parse(new Date(5000)), String(Date.parse())]`: `[5000,"NaN"]`,
		`Date.parse('2024-03-05T14:03:09'.repeat(1000)) > 0`: `false`,

		`'Ça va, 𝐀!'.match(/\p{L}+/gv)`:                            `["Ça","va","𝐀"]`,
		`'a1_é'.match(/[[\w--\d]é]/gv)`:                            `["a","_","é"]`,
		`'aB1'.match(new RegExp('[^\\p{L}&&[a-z]]', ['gv']))`:      `["B","1"]`,
		`/x/.compile('^.$', 'v').test('😀')`:                        `true`,
		`['😀a'.split(/(?:)/v), '😀'.replace(/x*/gv, '-')]`:          `[["😀","a"],"-😀-"]`,
		`((r) => [r.source, r.flags, r.unicode])(/[a--b]/gv)`:      `["[a--b]","gv",false]`,
		`'tasks_ok'.split(/[\W_]/iu)`:                              `["tasks","ok"]`,
		`[/\P{Ll}/iu.test('b'), /\b/iu.test('\u212a')]`:            `[true,true]`,
		`/(?:(a)|(b)|c?)+/.exec('ab').map((x) => x ?? null)`:       `["ab",null,"b"]`,
		`/(?:(?:(a)|b)+(-)|x)*/.exec('ab-').map((x) => x ?? null)`: `["ab-",null,"-"]`,
	} {
		assert.Equal(t, want, evalJSON(t, vm, source), source)
	}
}

func TestMendedBuiltInsThrow(t *testing.T) {
	vm := start(t)
	for source, want := range map[string]string{
		`eval('/[\\q{ab}]/v')`:                               `q{…} is not supported`,
		`RegExp('\\p{RGI_Emoji}', 'v')`:                      "a property of strings, is not supported",
		`RegExp('[a-z--b]', 'v')`:                            "SyntaxError: invalid character class for the v flag",
		`RegExp('a)(b', 'v')`:                                "SyntaxError: unmatched ')'",
		`RegExp('['.repeat(1e5), 'v')`:                       "nested over 32 deep",
		`RegExp('a'.repeat(3e5), 'v')`:                       "bytes is not supported",
		`RegExp('a', 'uv')`:                                  "invalid regular expression flags",
		`RegExp('(?:(a)|b)+\\B')`:                            "is not supported beside a repeated group",
		`RegExp('a', {toString() { throw Error('flags') }})`: "Error: flags",
		`Date.parse({toString() { throw Error('date') }})`:   "Error: date",
	} {
		assert.Contains(t, evalJSON(t, vm, "try { "+source+"; 'no error' } catch (e) { String(e) }"), want, source)
	}

	_, err := vm.CompileBody("\nreturn /[\\q{ab}]/v", 0)
	require.ErrorContains(t, err, "line 2")
}

func TestMendedBuiltInsKeepNoGarbage(t *testing.T) {
	vm := start(t)
	eval(t, vm, `for (let i = 0; i < 5000; i++) {
		const text = String(i).padEnd(20)
		Date.parse(text.repeat(20)); RegExp('[\\w--\\d]' + text.repeat(5), 'v'); ({...text})
	}`)
	require.Less(t, vm.Growth(), 128<<10)
}
