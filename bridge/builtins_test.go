package bridge

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// evaluate returns an expression's value, or what it throws, as a string.
func evaluate(t *testing.T, expression string) (text string) {
	s, host := open(t, "const day = new Date('2024-09-05T16:03:09Z')\ntry { return String("+expression+") } catch (e) { return String(e) }")
	defer s.Close()
	host.ticks = math.MinInt
	require.NoError(t, s.Start(nil, 1), expression)
	require.NoError(t, json.Unmarshal(s.Result(), &text))
	return text
}

// The values here are Node's. The integration tests compare many more with it.
func TestBuiltIns(t *testing.T) {
	for expression, want := range map[string]string{
		`[BigInt.asUintN(64, -2n), BigInt.asUintN(32, 2n ** 31n), BigInt.asUintN(96, 5n), BigInt.asIntN(8, 255n)]`: "18446744073709551614,2147483648,5,-1",
		`Object.values(await Array.fromAsync([1, Promise.resolve(2)], (x, i) => x + i))`:                           "1,3",
		`[1, 2, 3].values().map((x) => 2 * x).take(2).toArray()`:                                                   "2,4",
		`await new Promise((resolve) => queueMicrotask(() => resolve(1)))`:                                         "1",

		`(1234567.8915).toLocaleString()`:                                               "1,234,567.892",
		`(10n ** 21n).toLocaleString('de')`:                                             "1.000.000.000.000.000.000.000",
		`[0.125, 1].toLocaleString('en', {style: 'percent'})`:                           "13%,100%",
		`(-1.005).toLocaleString('en-US', {style: 'currency', currency: 'USD'})`:        "-$1.01",
		`[1234, 999999].map(Intl.NumberFormat('en', {notation: 'compact'}).format)`:     "1.2K,1M",
		`(12345678).toLocaleString('en-IN', {minimumFractionDigits: 1})`:                "1,23,45,678.0",
		`day.toLocaleString()`:                                                          "9/5/2024, 4:03:09 PM",
		`day.toLocaleDateString('en-GB')`:                                               "05/09/2024",
		`day.toLocaleString('sv-SE', {timeZone: 'Asia/Tokyo'})`:                         "2024-09-06 01:03:09",
		`day.toLocaleDateString('en-GB', {dateStyle: 'medium'})`:                        "5 Sept 2024",
		`day.toLocaleTimeString('en', {timeZone: 'America/Denver', timeStyle: 'long'})`: "10:03:09 AM MDT",
		`Intl.DateTimeFormat().resolvedOptions().timeZone`:                              "UTC",

		`['b', 'Z', 'é', 'A', 'a', '_', '😀', '🧪', '’'].sort((a, b) => a.localeCompare(b))`:                    "_,’,🧪,😀,a,A,b,é,Z",
		`['v10', 'v2', 'v1.10', 'v01.9', 'v0'].sort(new Intl.Collator([], {numeric: true}).compare)`:          "v0,v01.9,v1.10,v2,v10",
		`['Résumé'.localeCompare('resume', 'fr', {sensitivity: 'base'}), 'ñ'.localeCompare('nz', 'es')]`:      "0,1",
		`['a𞤀'.localeCompare('b'), '𞤀a'.localeCompare('𞤀B'), 'b'.repeat(1e6).localeCompare('a'.repeat(1e6))]`: "-1,-1,1",

		`((a) => (a.self = a, ((b) => [b !== a, b.self === b, b.m.get(1)[0] instanceof Date])(structuredClone(a))))({m: new Map([[1, [day]]])})`: "true,true,true",
		`Object.keys(structuredClone(JSON.parse('{"__proto__": 1}')))`:                                                                           "__proto__",
		`new TextEncoder().encode('é\ud800')`:                                                                                                    "195,169,239,191,189",
		`new TextDecoder().decode(Uint8Array.of(195, 169, 240, 159, 65))`:                                                                        "é\ufffdA",
		`[btoa('hi?\xff'), atob('aGk')]`:                                                                                                         "aGk//w==,hi",
		`new URL('../c d?q=1#h', 'HTTPS://Example.com:443/a/b/')`:                                                                                "https://example.com/a/c%20d?q=1#h",
		`((u) => (u.searchParams.set('q', 'a b&é'), u.hash = '', u))(new URL('http://x.io?q=1&r=2#h'))`:                                          "http://x.io/?q=a+b%26%C3%A9&r=2",

		`(URL = 1, Intl = 2, [URL, Intl])`: "1,2",
	} {
		assert.Equal(t, want, evaluate(t, expression), expression)
	}
}

func TestBuiltInsNameWhatTheyRefuse(t *testing.T) {
	for expression, want := range map[string]string{
		`day.toLocaleDateString('th')`:                              `the locale "th" is not supported`,
		`day.toLocaleDateString('en', {era: 'long'})`:               `the option era: "long" is not supported`,
		`day.toLocaleDateString('de', {month: 'long'})`:             "month and day in de-DE is not supported",
		`day.toLocaleString('en', {timeZone: 'Local'})`:             `the timeZone "Local" is not supported`,
		`day.toLocaleString('en', {timeZone: 'Etc/../Asia/Tokyo'})`: "is not supported",
		`(1).toLocaleString('en', {style: 'unit', unit: 'byte'})`:   `the option style: "unit" is not supported`,
		`'a'.localeCompare('b', 'en', {caseFirst: 'upper'})`:        `the option caseFirst: "upper" is not supported`,
		`'a𞤀'.localeCompare('ab')`:                                  "the character U+1E900 is not supported",
		`'a'.repeat(1e5).localeCompare('a'.repeat(1e5) + 'b')`:      "first 16 KiB are alike is not supported",
		`'I'.toLocaleLowerCase('tr')`:                               `the locale "tr" is not supported`,
		`new URL('https://bücher.example')`:                         "is not supported in a URL",
		`new URL('no address')`:                                     "TypeError: Invalid URL",
		`structuredClone({f() {}})`:                                 "DataCloneError",
	} {
		assert.Contains(t, evaluate(t, expression), want, expression)
	}
}

func TestBuiltInsAreMetered(t *testing.T) {
	s, _ := open(t, "for (;;) 'é'.localeCompare('e')")
	require.ErrorIs(t, s.Start(nil, 1), errOutOfTicks)
}

func TestErrorsFromBuiltInsHaveTheScriptsLine(t *testing.T) {
	s, host := open(t, "await parallel([() =>\n\n[1].toLocaleString('th')])")
	require.NoError(t, s.Start(nil, 1))
	require.Equal(t, 3, host.losses[0].At.Line)
}
