package bridge

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func (r *recorder) lost() (lines []string) {
	for _, loss := range r.losses {
		kind := map[LossKind]string{ParallelItem: "parallel", PipelineItem: "pipeline", Rejection: "rejection"}[loss.Kind]
		lines = append(lines, fmt.Sprintf("%s %d:%d %s", kind, loss.At.Unit, loss.At.Line, loss.Message))
	}
	return lines
}

func TestLosses(t *testing.T) {
	const nope = "ReferenceError: nope is not defined"
	for body, want := range map[string][]string{
		"await parallel([() => 1,\n() => nope])":                                    {"parallel 0:2 " + nope},
		"await pipeline([1, 2], (x) => x,\nasync (x) => {\nx.a.b })":                {"pipeline 0:3 TypeError: cannot read property 'b' of undefined", "pipeline 0:3 TypeError: cannot read property 'b' of undefined"},
		"await parallel([\n() => { throw 'text' },\n() => { throw 7 }])":            {"parallel 0:2 text", "parallel 0:3 7"},
		"await pipeline([1], (x) => x,\n() => Promise.reject())":                    {"pipeline 0:2 undefined"},
		"await parallel([() => { throw {code: 'E', n: 1, o: {}} }])":                {`parallel 0:1 {"code":"E","n":1,"o":…}`},
		"class Mine extends Error { name = 'Mine' }\nPromise.reject(new Mine('m'))": {"rejection 0:1 Mine: m"},

		"\n[1, 2].forEach(async (x) => nope(x)); return 1":                               {"rejection 0:2 " + nope, "rejection 0:2 " + nope},
		"let p = (async () => nope)(); for (let i = 0; i < 20; i++) p = p.then(() => 1)": {"rejection 0:1 " + nope},
		"\nagent('')": {"rejection 0:2 WorkflowError: agent() takes a non-empty string as its prompt"},
		"Promise.reject(new RangeError()); throw 1":                {"rejection 0:1 RangeError"},
		"Promise.reject(null); for (;;) {}":                        {"rejection 0:0 null"},
		"parallel([async () => { await null; await null; nope }])": {"parallel 0:1 " + nope},

		"try { await parallel([() => agent(''), () => agent('')]) } catch {}":                           nil,
		"await Promise.allSettled([Promise.reject(1), agent('')])":                                      nil,
		"await Promise.any([Promise.reject(1), 2]); await Promise.race([1, Promise.reject(2)])":         nil,
		"await parallel([async () => { try { await Promise.reject(1) } catch {} }])":                    nil,
		"try { for await (const x of (async function* () { nope })()); } catch {}":                      nil,
		"try { for await (const x of [Promise.reject(1)]); } catch {}":                                  nil,
		"await import('x').catch(() => {}); await Array.fromAsync([Promise.reject(1)]).catch(() => {})": nil,
		"return Promise.reject(1)": nil,
		"nope":                     nil,
	} {
		s, host := open(t, body)
		_ = s.Start(nil, 1)
		require.Equal(t, want, host.lost(), body)
		s.Close()
		require.Equal(t, want, host.lost(), "each is reported once: %s", body)
	}
}

func TestARejectionMayBeHandledLater(t *testing.T) {
	s, host := open(t, `const all = Array.from({length: 50}, async (_, i) => { throw i })
		await agent('p')
		for (const p of all.slice(1)) try { await p } catch {}`)
	require.NoError(t, s.Start(nil, 1))
	s.Suspend()
	require.Empty(t, host.losses)
	require.NoError(t, s.ResolveText(1, ""))
	require.Equal(t, []string{"rejection 0:0 0"}, host.lost())
}

func TestCloseReportsTheRejectionsOfAWaitingScript(t *testing.T) {
	s, host := open(t, "await new Promise(async (resolve) => resolve(nope))")
	require.NoError(t, s.Start(nil, 1))
	s.Suspend()
	s.Close()
	require.Equal(t, []string{"rejection 0:1 ReferenceError: nope is not defined"}, host.lost())
}

func TestLossInANestedWorkflow(t *testing.T) {
	s, host := open(t, "await agent('stands in for workflow()').catch(() => {})")
	require.NoError(t, s.Start(nil, 1))
	require.NoError(t, s.Nest(1, 3, "\nparallel([() => { throw new Error('item') }])\nthrow new Error('caught')", nil))
	require.Equal(t, []string{"parallel 3:2 Error: item"}, host.lost())
}

func TestHostileThrownValuesRunNoCode(t *testing.T) {
	for value, want := range map[string]string{
		`new Proxy({}, new Proxy({}, {get: spin}))`:                                                           "an object of type Object",
		`Object.defineProperties(new Error(), {name: {get: spin}, message: {get: spin}, stack: {get: spin}})`: "Error",
		`({toString: spin, toJSON: spin, get a() { spin() }})`:                                                `{"toString":…,"toJSON":…}`,
		`'é'.repeat(1e6)`:            strings.Repeat("é", 500) + "…",
		`new Error('x'.repeat(1e6))`: "Error: " + strings.Repeat("x", 993) + "…",
		`Symbol()`:                   "a symbol",
		`''`:                         `""`,
	} {
		s, host := open(t, `const spin = () => { for (;;) {} }, value = `+value+`
			Promise.reject(value); return await parallel([() => { throw value }])`)
		require.NoError(t, s.Start(nil, 1), value)
		require.Equal(t, "[null]", string(s.Result()))
		require.Len(t, host.losses, 2)
		for _, loss := range host.losses {
			require.Equal(t, want, loss.Message)
		}
	}
}

func TestTrackingRejectionsKeepsNoGarbage(t *testing.T) {
	s, host := open(t, `for (let i = 0; i < 10000; i++) {
		const p = Promise.reject('x'.repeat(5000))
		if (i % 2) p.catch(() => {})
		await null
	}`)
	host.ticks = math.MinInt
	require.NoError(t, s.Start(nil, 1))
	require.Len(t, host.losses, 5000)
	require.Less(t, s.Growth(), 1<<20)
}
