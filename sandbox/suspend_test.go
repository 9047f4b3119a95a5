package sandbox

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	guest "github.com/corral-run/corral/sandbox/internal/wasmtest"
)

func TestSuspendKeepsAllButTheUnusedSpans(t *testing.T) {
	eachMemory(t, func(t *testing.T, img *Image) {
		rapid.Check(t, func(rt *rapid.T) {
			i := start(t, img, plenty())
			defer i.Close()
			call(rt, i, guest.Grow, rapid.IntRange(1, 4).Draw(rt, "pages"))
			heap := i.Memory()[img.size:]
			copy(heap, bytes.Repeat([]byte{1}, len(heap)))

			var unused []Span
			want, at := bytes.Clone(heap), 0
			for _, step := range rapid.SliceOfN(rapid.IntRange(0, 5000), 0, 6).Draw(rt, "steps") {
				from := at + step
				at = from + rapid.IntRange(0, 5000).Draw(rt, "length")
				unused = append(unused, Span{uint32(img.size + from), uint32(img.size + at)})
				clear(want[from:at])
			}
			i.Suspend(unused...)
			require.Equal(rt, bytes.Count(want, []byte{1}), total(i.patches.spans))
			i.Wake()
			require.True(rt, bytes.Equal(want, i.Memory()[img.size:]))
		})
	})
}

func TestALargeMemorySurvivesSuspending(t *testing.T) {
	eachMemory(t, func(t *testing.T, img *Image) {
		i := start(t, img, plenty())
		call(t, i, guest.Grow, 120)
		want := bytes.Repeat([]byte("seven. "), 1<<20)
		copy(i.Memory()[img.size:], want)
		i.Suspend()
		i.Wake()
		require.True(t, bytes.HasPrefix(i.Memory()[img.size:], want))
		require.Equal(t, guest.Data, call(t, i, guest.Load, guest.DataAt))
	})
}

func TestTruncate(t *testing.T) {
	eachMemory(t, func(t *testing.T, img *Image) {
		g := plenty()
		i := start(t, img, g)
		call(t, i, guest.Grow, 1)
		before, kept, cut := g.bytes, img.size+100, img.size+PageSize+100
		call(t, i, guest.Grow, 100)
		call(t, i, guest.Store, kept, 7)
		call(t, i, guest.Store, cut, 8)

		i.Truncate(img.size + PageSize)
		require.Equal(t, before, g.bytes)
		require.Equal(t, 7, call(t, i, guest.Load, kept))
		call(t, i, guest.Grow, 1)
		require.Equal(t, before-PageSize, g.bytes)
		require.Equal(t, 0, call(t, i, guest.Load, cut))

		i.Truncate(img.size + PageSize)
		_, err := i.Call(guest.Load, uint64(cut))
		require.ErrorContains(t, err, "out of bounds")

		for _, size := range []int{img.size - PageSize, img.size + 1, img.size + 2*PageSize} {
			i := start(t, img, plenty())
			call(t, i, guest.Grow, 1)
			i.Truncate(size)
			_, err := i.Call(guest.Load, 0)
			require.ErrorIs(t, err, errBadSize)
		}
	})
}
