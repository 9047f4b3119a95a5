package bridge

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// The hooks do not use await, so this compares them with a pipeline that does.
func TestStagesRunInTheSameJobsAsWithAwait(t *testing.T) {
	const withAwait = `(items, ...stages) => new Promise((resolve) => {
		let left = items.length
		const results = []
		items.forEach(async (item, index) => {
			let value = item
			try { for (const stage of stages) value = await stage(value, item, index) } catch { value = null }
			results[index] = value
			if (--left === 0) resolve(results)
		})
	})`
	trace := func(pipeline string, shift int) []string {
		s, host := open(t, fmt.Sprintf(`
			class Other extends Promise {}
			const ways = [
				(x) => x, (x) => Promise.resolve(x), (x) => ({ then: (resolve) => resolve(x) }), (x) => Other.resolve(x),
				async (x) => Promise.resolve(x), () => Promise.reject(1), () => { throw 1 }, () => ({ get then() { throw 1 } }),
			]
			let job = 0
			;(async () => { while (job++ < 20) await null })()
			const stage = (n) => function (x, item, index) {
				log([job, n, x, item, index, this === globalThis].join())
				return ways[(index + n * %d) %% ways.length](x + n)
			}
			const results = await (%s)([...'abcdefgh'], stage(0), stage(1), stage(2))
			log(job + JSON.stringify(results))`, shift, pipeline))
		require.NoError(t, s.Start(nil, 1))
		require.NotNil(t, s.Result())
		return host.texts
	}
	for shift := range 8 {
		require.Equal(t, trace(withAwait, shift), trace("pipeline", shift))
	}
}

func TestCallsLeaveNothingInTheHeap(t *testing.T) {
	s, host := open(t, `for (;;) await parallel([() => agent('p'), () => ({})])`)
	host.ticks = -1e6
	require.NoError(t, s.Start(nil, 1))
	const calls, slotBytes = 10_000, 24 // each id keeps its place in an array, which grows by copying
	for id := 1; id <= calls; id++ {
		require.NoError(t, s.ResolveJSON(id, []byte(`{"answer":"text"}`)))
	}
	require.Less(t, s.Growth(), calls*slotBytes+64<<10)
}
