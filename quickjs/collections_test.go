package quickjs

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestKeysOfEveryKindSpreadOverAMap(t *testing.T) {
	work := func(key string) int {
		size, ticks, _ := cost(t, "const seen = new Set; for (let i = 0; i < 8000; i++) seen.add("+key+"); return seen.size")
		require.Equal(t, "8000", size, key)
		return ticks
	}
	ofStrings := work(`'k' + i`)
	for _, key := range []string{`i`, `-i`, `i * 65536`, `i / 8`, `1.7e12 + i * 1000`, `{}`} {
		assert.Less(t, work(key), 2*ofStrings, key)
	}
}

func TestEqualNumbersAreOneKey(t *testing.T) {
	const keys = `[1, 0.5 + 0.5, 0, -0, 0.5 - 0.5, NaN, Infinity - Infinity, new Float64Array(new BigInt64Array([-1n]).buffer)[0], -3, -1.5 * 2]`
	assert.Equal(t, `"1,0,NaN,-3"`, evalJSON(t, start(t), `String([...new Set(`+keys+`)])`))
}

func TestMovedElementsAgreeWithGo(t *testing.T) {
	vm := start(t)
	rapid.Check(t, func(t *rapid.T) {
		eval(t, vm, `var list = [], made = [], make = (id) => { const o = {id}; made.push(new WeakRef(o)); return o }`)
		model, made := []int{}, 0
		for range rapid.IntRange(1, 12).Draw(t, "steps") {
			index := rapid.IntRange(0, len(model))
			at, from := index.Draw(t, "at"), index.Draw(t, "from")
			if count := rapid.IntRange(0, 4).Draw(t, "count"); rapid.Bool().Draw(t, "copies") {
				eval(t, vm, fmt.Sprintf("void list.copyWithin(%d, %d, %d)", at, from, max(0, from+count-1)))
				copy(model[at:], model[from:max(from, min(len(model), from+count-1))])
			} else {
				added := []int{made, made + 1, made + 2, made + 3}[:count]
				made += count
				eval(t, vm, fmt.Sprintf("void list.splice(%d, %d, ...%s.map(make))", at, from/2, quoted(t, added)))
				model = slices.Replace(model, at, min(len(model), at+from/2), added...)
			}
		}
		require.Equal(t, quoted(t, model), evalJSON(t, vm, `list.map((o) => o.id)`))
		slices.Sort(model)
		require.Equal(t, quoted(t, slices.Compact(model)), evalJSON(t, vm, `made.flatMap((weak) => weak.deref()?.id ?? [])`), "those alive")
	})
}

// The values here are Node's.
func TestUnusualArraysAreMovedAsBefore(t *testing.T) {
	vm := start(t)
	for array, want := range map[string]string{
		`[1, 2]`:                           `"8,9,1,2"`,
		`[1, , 2]`:                         `"8,9,1,,2"`,
		`Object.assign([1], {length: 2})`:  `"8,9,1,"`,
		`Object.freeze([1, 2])`:            `"TypeError 1,2"`,
		`Object.preventExtensions([1, 2])`: `"TypeError 1,2"`,
		`Object.defineProperty([1, 2], 'length', {writable: false})`: `"TypeError 1,2"`,
	} {
		assert.Equal(t, want, evalJSON(t, vm, `((a) => { try { a.unshift(8, 9); return a.join() } catch (e) { return e.name + ' ' + a } })(`+array+`)`), array)
	}
}

func TestRemaindersAgreeWithGo(t *testing.T) {
	vm := start(t)
	numbers := rapid.OneOf(
		rapid.Map(rapid.Int64(), func(n int64) float64 { return float64(n) }),
		rapid.Float64Range(-1e20, 1e20),
		rapid.SampledFrom([]float64{1 << 31, 1 << 53, 1 << 63, 0.5}),
	)
	rapid.Check(t, func(t *rapid.T) {
		x, y := numbers.Draw(t, "x"), numbers.Draw(t, "y")
		source := fmt.Sprintf("Object.is((%v) %% (%v), %v)", x, y, math.Mod(x, y))
		require.Equal(t, True, eval(t, vm, source), source)
	})
}
