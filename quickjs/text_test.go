package quickjs

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// A tickCounter measures work: a tick is some 30,000 turns of a loop, or 128 KiB copied.
type tickCounter struct {
	unmetered
	ticks int
}

func (c *tickCounter) Tick() error {
	c.ticks++
	return nil
}

// cost runs the body of an async function, and returns its result, its ticks and how far the heap grew.
func cost(t *testing.T, body string) (result string, ticks, growth int) {
	counter := &tickCounter{}
	vm := startWith(t, counter)
	defer vm.Close()
	eval(t, vm, "(async () => {"+body+"})().then((value) => globalThis.result = value, (e) => globalThis.result = String(e))")
	require.NoError(t, vm.RunJobs())
	return evalJSON(t, vm, "result"), counter.ticks, vm.Growth()
}

func quoted(t require.TestingT, v any) string {
	text, err := json.Marshal(v)
	require.NoError(t, err)
	return string(text)
}

func TestAppendingIsLinear(t *testing.T) {
	for name, form := range map[string]string{
		"a local":          `let s = ''; REPEAT s += line; return s.length`,
		"a closure's":      `let s = ''; const add = (x) => { s += x }; REPEAT add(line); return s.length`,
		"across an await":  `let s = ''; REPEAT s += await line; return s.length`,
		"a property":       `const o = { s: '' }; REPEAT o.s += line; return o.s.length`,
		"an element":       `const a = ['', '']; REPEAT a[i % 2] += line; return a[0].length + a[1].length`,
		"a map's":          `const m = new Map; REPEAT m.set(1, (m.get(1) ?? '') + line); return m.get(1).length`,
		"several terms":    `let s = ''; REPEAT s = s + line.slice(1) + i % 10; return s.length`,
		"a template":       "let s = ''; REPEAT s = `${s}${line.slice(1)}\n`; return s.length",
		"concat":           `let s = ''; REPEAT s = s.concat(line); return s.length`,
		"turning two-byte": `let s = ''; REPEAT s += i % 500 == 499 ? '→'.repeat(100) : line; return s.length`,
		"with a history":   `let s = ''; const all = []; REPEAT all.push(s += line); return s.length`,
		"tried first":      `let s = ''; REPEAT if ((s + line).length) s += line; return s.length`,
	} {
		run := func(lines int) (ticks, growth int) {
			loop := fmt.Sprintf("for (let i = 0; i < %d; i++)", lines)
			length, ticks, growth := cost(t, "const line = 'x'.repeat(100);"+strings.Replace(form, "REPEAT", loop, 1))
			require.Equal(t, fmt.Sprint(100*lines), length, name)
			return ticks, growth
		}
		small, _ := run(2000)
		large, growth := run(20000)
		assert.Less(t, large, 15*small, name)
		assert.Less(t, growth, 12*100*20000, name)
	}
}

func TestStringsStayValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		vm := startWith(t, unmetered{})
		defer vm.Close()
		var model [4][]rune
		eval(t, vm, `var s = ['', '', '', '']`)
		for range rapid.IntRange(1, 40).Draw(t, "steps") {
			place := rapid.IntRange(0, len(model)-1)
			to, from, other := place.Draw(t, "to"), place.Draw(t, "from"), place.Draw(t, "other")
			left, right, source := model[from], []rune(nil), fmt.Sprintf("s[%d]", from)
			switch rapid.IntRange(0, 5).Draw(t, "step") {
			case 0:
				start := rapid.IntRange(0, len(left)).Draw(t, "start")
				end := max(start, len(left)-rapid.IntRange(0, 3).Draw(t, "cut"))
				left, source = left[start:end], fmt.Sprintf("%s.slice(%d, %d)", source, start, end)
			case 1:
				right = model[other][:min(len(model[other]), 9000)]
				source = fmt.Sprintf("`${%s}${s[%d].slice(0, 9000)}`", source, other)
			case 2:
				source = fmt.Sprintf("Object.keys({[%s]: 1})[0]", source)
			default:
				piece := rapid.SampledFrom([]string{"a", "bc", "é", "→"}).Draw(t, "piece")
				count := rapid.SampledFrom([]int{0, 1, 7, 300, 4095}).Draw(t, "count")
				right, source = []rune(strings.Repeat(piece, count)), fmt.Sprintf("%s + '%s'.repeat(%d)", source, piece, count)
			}
			model[to] = []rune(string(left) + string(right))
			eval(t, vm, fmt.Sprintf("void (s[%d] = %s)", to, source))
		}
		for i, want := range model {
			require.Equal(t, quoted(t, string(want)), evalJSON(t, vm, fmt.Sprintf("s[%d]", i)))
		}
	})
}

func TestAnAppendedStringWorksLikeAnyOther(t *testing.T) {
	vm := start(t)
	// Each is followed in its buffer by text that it must not see.
	eval(t, vm, `var built = (text) => { const s = ' '.repeat(5000) + text; globalThis.longer = s + '9)'; return s }`)
	for source, want := range map[string]string{
		`[Number(built('12')), parseInt(built('12')), parseFloat(built('1.5')), String(BigInt(built('7')))]`: `[12,12,1.5,"7"]`,
		`[JSON.parse(built('12')), eval(built('12')), Function(built('return 12'))()]`:                       `[12,12,12]`,
		`[RegExp(built('a')).test(built('a')), built('→').endsWith('→'), /a$/.test(built('a'))]`:             `[true,true,true]`,
		`[({[built('a')]: 1})[built('a')], new Set([built('a'), built('a')]).size, built('a') < built('b')]`: `[1,1,true]`,
		`[Symbol(built('a')).description.length, Error(built('a')).message.trim()]`:                          `[5001,"a"]`,
		`try { built('') + {toString() { throw 'thrown' }} } catch (e) { e }`:                                `"thrown"`,
		`try { built('') + Symbol() } catch (e) { e.name }`:                                                  `"TypeError"`,
		`({k1x: 'found'})[(() => { for (const key in {['k' + 1]: 0}) return key })() + 'x']`:                 `"found"`,
	} {
		assert.Equal(t, want, evalJSON(t, vm, source), source)
	}
}

func TestLongStringsAreLetGo(t *testing.T) {
	for name, step := range map[string]string{
		"used as a key":   `({[text + i]: 1})`,
		"with a part cut": `kept.push((text + i).slice(0, 2000))`,
		"searched":        `(text + i).replace(/(?<n>\d)/g, (m) => m).replace(/(?<n>\d)/g, '$<n>').split(/(\d)/)[0].match(/^x/g)`,
		"after a throw":   `try { (text + i).replace(/\d/g, () => { throw 1 }) } catch {}`,
	} {
		result, _, growth := cost(t, `const text = 'x'.repeat(20000), kept = []; for (let i = 0; i < 50; i++) {`+step+`} return 1`)
		assert.Equal(t, "1", result, name)
		assert.Less(t, growth, 400<<10, name)
	}
}

func TestSearchingTakesMemoryInLineWithTheText(t *testing.T) {
	const lines, size = 8000, 14 * 8000
	for source, want := range map[string]int{
		`text.replace(/\s+/g, ' ').length`:                                    size,
		`text.replaceAll(/(\w)(\w*)/g, '$2$1').length`:                        size,
		`text.replace(/(?<gap>\s)/gu, (gap) => gap + gap).length`:             size + 3*lines,
		`text.replace(/\S*\s/gy, '').length`:                                  0,
		`text.replace(/(?:)/g, '').length`:                                    size,
		`text.replaceAll(' ', '').length`:                                     size - 2*lines,
		`text.match(/\n/g).length`:                                            lines,
		`text.split(/\r?\n/).length`:                                          lines + 1,
		`text.matchAll(/\w+/g).reduce((n) => n + 1, 0)`:                       3 * lines,
		`((r, n) => { while (r.exec(text)) n++; return n })(/(a)(n)(d)/g, 0)`: lines,
	} {
		for _, line := range []string{`word and more\n`, `word and mor→\n`} {
			result, _, growth := cost(t, fmt.Sprintf("const text = '%s'.repeat(%d); return %s", line, lines, source))
			assert.Equal(t, fmt.Sprint(want), result, source)
			assert.Less(t, growth, 12*size, source)
		}
	}
}

func TestCharactersAreShared(t *testing.T) {
	const size = 100_000
	for _, source := range []string{`text.split('')`, `[...text]`, `text.match(/./g)`} {
		result, _, growth := cost(t, fmt.Sprintf("const text = 'ab é'.repeat(%d); return %s.slice(-5)", size/4, source))
		assert.Equal(t, `["é","a","b"," ","é"]`, result, source)
		assert.Less(t, growth, 25*size, source)
	}
	const uses = `const t = 'ab→'; let s = t[0]; s += 'x'; Symbol(t[1]); [s, t[0], {b: 1}[t[1]], {[t[0]]: 2}, t.slice(2)]`
	assert.Equal(t, `["ax","a",1,{"a":2},"→"]`, evalJSON(t, start(t), uses))
}

func TestReplaceAgreesWithGo(t *testing.T) {
	vm := start(t)
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.SampledFrom([]string{`(a)`, `(\s+)`, `(a|b)+`, `(é)?→`, `\b(\w)`, `([^a]{2})`, `(😀|$^b)`}).Draw(t, "pattern")
		text := rapid.StringOf(rapid.RuneFrom([]rune("ab é→😀\n"))).Draw(t, "text")
		model, call := regexp.MustCompile(pattern), fmt.Sprintf("%s.replace(/%s/gu, ", quoted(t, text), pattern)
		assert.JSONEq(t, quoted(t, model.ReplaceAllString(text, "→")), evalJSON(t, vm, call+`'→')`))
		want := quoted(t, model.ReplaceAllString(text, "[${1}|${0}]"))
		assert.JSONEq(t, want, evalJSON(t, vm, call+`'[$1|$&]')`))
		assert.JSONEq(t, want, evalJSON(t, vm, call+`(all, one = '') => '[' + one + '|' + all + ']')`))
	})
}

// A RegExp with a property of its own is left to QuickJS, which follows the standard step by step.
func TestDirectSearchesAgreeWithTheStandard(t *testing.T) {
	vm := start(t)
	eval(t, vm, `var outcomes = (r, text) => JSON.stringify([
		() => text.replace(r, '-'), () => text.replace(r, "$2$1$&$$$<n>$'$\x60$"), () => text.replace(r, 7), () => text.replace(r),
		() => text.replace(r, (...all) => JSON.stringify([all, r.lastIndex, text.replace(r, '')])),
		() => text.match(r), () => text.split(r), ...[0, 1, 2, 3, -1].map((limit) => () => text.split(r, limit)),
	].map((use) => [(r.lastIndex = 1, use()), r.lastIndex]))`)
	atoms := rapid.SampledFrom([]string{"a", "b*", ".", "(a)", "(b)?", "(a|)", `\b`, "^", "$", "(?=a)", "(?<=(b))", "|", `\s+?`, "😀", "(?:)"})
	rapid.Check(t, func(t *rapid.T) {
		pattern := strings.Join(rapid.SliceOfN(atoms, 1, 3).Draw(t, "pattern"), "") + rapid.SampledFrom([]string{"", "(?<n>b)?"}).Draw(t, "named")
		r := fmt.Sprintf("/%s/%s", pattern, rapid.SampledFrom([]string{"", "g", "gu", "u", "gim", "y", "gy", "gv", "gd"}).Draw(t, "flags"))
		text := quoted(t, rapid.StringOfN(rapid.RuneFrom([]rune("aAb é😀\n")), 0, 8, -1).Draw(t, "text"))
		want := evalJSON(t, vm, fmt.Sprintf("outcomes(Object.assign(%s, {own: 1}), %s)", r, text))
		require.Equal(t, want, evalJSON(t, vm, fmt.Sprintf("outcomes(%s, %s)", r, text)))
	})
}

// The values here are Node's.
func TestACustomisedRegExpIsObeyed(t *testing.T) {
	for source, want := range map[string]string{
		`RegExp.prototype.exec = () => null; ['a'.replace(/a/g, ''), 'a'.match(/a/g), 'bab'.split(/a/)]`:        `["a",null,["bab"]]`,
		`Object.defineProperty(RegExp.prototype, 'global', {get: () => false}); 'aa'.replace(/a/g, '-')`:        `"-a"`,
		`'aa'.replace(new (class extends RegExp { exec() { return null } })('a', 'g'), '-')`:                    `"aa"`,
		`Object.defineProperty(RegExp, Symbol.species, {value: function () { return /b/y }}); 'abc'.split(/a/)`: `["a","c"]`,
		`try { 'a'.replace(Object.freeze(/a/g), '') } catch (e) { e.name }`:                                     `"TypeError"`,
		`const r = /a/g; 'aba'.replace(r, () => (r.compile('b'), r.lastIndex = 9, 'x'.repeat(99).slice(0, 1)))`: `"xbx"`,
	} {
		assert.Equal(t, want, evalJSON(t, start(t), source), source)
	}
}
