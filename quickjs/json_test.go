package quickjs

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/corral-run/corral/internal/wtf8"
)

func TestToJSON(t *testing.T) {
	vm := start(t)
	for source, want := range map[string]string{
		`[0, -0, 1.5, -1e21, 1e-7, 1.5e-10, 1e-6, 2 ** 31, 123456789012345680000]`: `[0,-0,1.5,-1e+21,1e-7,1.5e-10,0.000001,2147483648,123456789012345680000]`,
		`['é', '中😀', '\ud83d', 'a\0"\\\n']`:                                        `["é","中😀","\ud83d","a\u0000\"\\\n"]`,
		`({b: 1, 4294967295: 2, 4294967294: 3, 2147483648: 4, 7: 5, '07': 6})`:     `{"7":5,"2147483648":4,"4294967294":3,"b":1,"4294967295":2,"07":6}`,
		`Object.freeze([1, 2])`: `[1,2]`,
		`{ const a = new Array(3); a[2] = 'c'; a[0] = 'a'; a[1] = 'b'; a }`: `["a","b","c"]`,
		`{ const o = {a: 1, b: 2, c: 3}; delete o.b; o }`:                   `{"a":1,"c":3}`,
		`Object.defineProperty({a: 1}, 'hidden', {value: () => {}})`:        `{"a":1}`,
		`Object.defineProperty([1, 2], 0, {enumerable: false})`:             `[1,2]`,
		`(class extends Array {}).of(1)`:                                    `[1]`,
	} {
		require.Equal(t, want, evalJSON(t, vm, source))
	}
}

func TestToJSONNamesWhatItRefuses(t *testing.T) {
	vm := start(t)
	for source, want := range map[string]string{
		`({rows: [{total: 1n}]})`:                   "value.rows[0].total is a bigint",
		`[2n ** 100n]`:                              "value[0] is a bigint",
		`({'a b': {5: NaN}})`:                       `value["a b"][5] is NaN`,
		`[-1 / 0]`:                                  "value[0] is infinite",
		`[Symbol()]`:                                "value[0] is a symbol",
		`({a: undefined})`:                          "value.a is undefined",
		`({when: new Date()})`:                      "value.when is an object of type Date",
		`[Promise.resolve()]`:                       "value[0] is an object of type Promise",
		`[() => {}]`:                                "value[0] is an object of type Function",
		`new (class {})()`:                          "value is an instance of a class",
		`[1, , 3]`:                                  "value[1] is a hole in a sparse array",
		`new Array(2 ** 32 - 1)`:                    "value[0] is a hole in a sparse array",
		`Object.assign([1], {index: 0})`:            "value.index is a named property of an array",
		`({[Symbol()]: 1})`:                         "value is an object with a symbol as a key",
		`{ const a = [{}]; a[0].up = a; a }`:        "value[0].up is a circular reference",
		`({get a() { return 1 }})`:                  "value.a is a getter (computed)",
		`[new Proxy({}, {})]`:                       "value[0] is an exotic object (computed)",
		`Array(5000).fill().reduce((a) => [a], [])`: "value" + strings.Repeat("[0]", 12) + "…" + strings.Repeat("[0]", 12) + " is nested over 4096 levels deep",
	} {
		_, err := vm.ToJSON(eval(t, vm, source), JSONOptions{Limit: 1 << 20})
		notJSON, ok := errors.AsType[*NotJSONError](err)
		require.True(t, ok, "%s: %v", source, err)
		got := notJSON.Error()
		if notJSON.Computed {
			got += " (computed)"
		}
		require.Equal(t, want, got)
	}
}

func TestToJSONOptions(t *testing.T) {
	vm := start(t)
	value := eval(t, vm, `({a: undefined, b: [undefined, {c: undefined}]})`)
	got, err := vm.ToJSON(value, JSONOptions{Limit: 15, UndefinedDepth: math.MaxInt})
	require.NoError(t, err)
	require.Equal(t, `{"b":[null,{}]}`, string(got))
	_, err = vm.ToJSON(value, JSONOptions{Limit: 14, UndefinedDepth: math.MaxInt})
	require.ErrorIs(t, err, ErrTooLarge)
	_, err = vm.ToJSON(value, JSONOptions{Limit: 15, UndefinedDepth: 1})
	require.EqualError(t, err, "value.b[0] is undefined")
}

type tickLimit struct {
	unmetered
	left int
}

var errOutOfTicks = errors.New("out of ticks")

func (l *tickLimit) Tick() error {
	if l.left--; l.left < 0 {
		return errOutOfTicks
	}
	return nil
}

func TestWorkThatWritesNothingIsMetered(t *testing.T) {
	limit := &tickLimit{left: math.MaxInt}
	vm := startWith(t, limit)
	defer vm.Close()
	value := eval(t, vm, `const o = {}; for (let i = 0; i < 1e4; i++) Object.defineProperty(o, 'k' + i, {}); Array(1e5).fill(o)`)
	limit.left = 100
	_, err := vm.ToJSON(value, JSONOptions{Limit: 1 << 20})
	require.ErrorIs(t, err, errOutOfTicks)
}

// requireSameAsBuiltIn checks both directions against the guest's own JSON.
func requireSameAsBuiltIn(t require.TestingT, text string) {
	vm := startWith(t, unmetered{})
	defer vm.Close()
	ours, err := vm.FromJSON([]byte(text))
	require.NoError(t, err)
	written, writeErr := vm.ToJSON(ours, JSONOptions{Limit: 1 << 24})
	source, err := vm.FromString(text)
	require.NoError(t, err)
	verdict, err := vm.Call(eval(t, vm, `(ours, text) => {
		const same = (a, b) => typeof a !== 'object' || a === null ? Object.is(a, b)
			: Object.getPrototypeOf(a) === Object.getPrototypeOf(b) && JSON.stringify(Reflect.ownKeys(a)) === JSON.stringify(Reflect.ownKeys(b))
				&& Reflect.ownKeys(a).every((key) => same(a[key], b[key]))
		return same(JSON.parse(text), ours) && JSON.stringify(ours, (_, v) => (Object.is(v, -0) ? '<-0>' : v))
	}`), ours, source)
	require.NoError(t, err)
	want, err := vm.String(verdict, 1<<24)
	require.NoError(t, err, "FromJSON differs from JSON.parse")
	if writeErr != nil {
		require.ErrorContains(t, writeErr, "is infinite")
	} else if !strings.Contains(text, "<") {
		require.Equal(t, strings.ReplaceAll(want, `"<-0>"`, "-0"), string(written))
	}
}

func jsonText(depth int) *rapid.Generator[string] {
	str := rapid.OneOf(
		rapid.Map(rapid.String(), func(s string) string { return string(wtf8.AppendQuote(nil, s)) }),
		rapid.SampledFrom([]string{`"__proto__"`, `"length"`, `"0"`, `"\u0031"`, `"01"`, `"2147483647"`, `"2147483648"`, `"\ud800"`, `"\\"`, `"\\\""`, `""`}),
	)
	scalar := rapid.OneOf(str, rapid.SampledFrom([]string{"null", "true", "false", "-0", "1.0", "1E2", "-2147483648"}),
		rapid.Map(rapid.Int64(), func(n int64) string { return strconv.FormatInt(n, 10) }),
		rapid.Map(rapid.Float64Range(-1e300, 1e300), func(n float64) string { return strconv.FormatFloat(n, 'g', -1, 64) }))
	if depth == 0 {
		return scalar
	}
	inner := jsonText(depth - 1)
	member := rapid.Custom(func(t *rapid.T) string { return str.Draw(t, "key") + " :\n" + inner.Draw(t, "value") })
	joined := func(format string, item *rapid.Generator[string]) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(item, 0, 5), func(items []string) string { return fmt.Sprintf(format, strings.Join(items, ", ")) })
	}
	return rapid.OneOf(joined("[%s]", inner), joined("{ %s }", member), scalar)
}

func TestJSONCrossesAsTheBuiltInWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { requireSameAsBuiltIn(t, jsonText(3).Draw(t, "json")) })
}

func FuzzJSONBoundary(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-0,2.5e3,"é\ud83d\u0000"],"__proto__":{},"1":null,"a":true}`, `[[[`, `"\`, `{1:}`, `1e999`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if json.Valid([]byte(text)) && strings.Count(text, "[")+strings.Count(text, "{") < 300 {
			requireSameAsBuiltIn(t, text)
			return
		}
		vm := start(t)
		if v, err := vm.FromJSON([]byte(text)); err == nil {
			if out, err := vm.ToJSON(v, JSONOptions{Limit: 1 << 24}); err == nil {
				require.True(t, json.Valid(out))
			}
		}
	})
}

// FuzzCorruptHeap walks a value after a subverted guest has scribbled on it.
func FuzzCorruptHeap(f *testing.F) {
	f.Add(uint64(0), []byte{0, 16, 0xff, 0, 36, 0x80})
	f.Add(uint64(tagString&0xffffffff)<<32|0xfffffff0, []byte{})
	f.Fuzz(func(t *testing.T, forged uint64, scribbles []byte) {
		vm := startWith(t, &tickLimit{left: 200})
		defer vm.Close()
		value := eval(t, vm, `({list: [1, 'two', {3: '中'}], frozen: Object.freeze([4.5]), date: new Date(0)})`)
		memory := vm.instance.Memory()
		for ; len(scribbles) >= 3; scribbles = scribbles[3:] {
			memory[(int(value.address())+int(int8(scribbles[0]))<<8+int(scribbles[1]))%len(memory)] = scribbles[2]
		}
		for _, v := range []Value{value, Value(forged)} {
			const limit = 4096
			if out, err := vm.ToJSON(v, JSONOptions{Limit: limit}); err == nil {
				require.True(t, json.Valid(out) && len(out) <= limit, "%q", out)
			}
			text, _ := vm.String(v, limit)
			require.LessOrEqual(t, len(text), limit)
		}
	})
}
