package sandbox

import (
	"bytes"
	"errors"
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/corral-run/corral/sandbox/internal/rewrite"
	guest "github.com/corral-run/corral/sandbox/internal/wasmtest"
)

var errEnough = errors.New("enough")

// budget is a governor that allows so many ticks and bytes.
type budget struct{ ticks, bytes int64 }

func plenty() *budget { return &budget{math.MaxInt64, math.MaxInt64} }

func spend(left *int64, n int64) error {
	if *left -= n; *left < 0 {
		return errEnough
	}
	return nil
}

func (b *budget) Tick() error        { return spend(&b.ticks, 1) }
func (b *budget) Grow(n int64) error { return spend(&b.bytes, n) }

func (b *budget) Shrink(n int64) { b.bytes += n }

func compileGuest(t testing.TB, cacheDir string) *Image {
	cfg := Config{Wasm: guest.Module(), Granted: []string{guest.Granted}, CacheDir: cacheDir}
	for f := range uint32(guest.Functions) {
		cfg.Entries = append(cfg.Entries, f)
	}
	img, err := Compile(cfg)
	require.NoError(t, err)
	return img
}

func start(t *testing.T, img *Image, g Governor) *Instance {
	i, err := img.Instantiate(g, nil, 8<<20)
	require.NoError(t, err)
	t.Cleanup(i.Close)
	return i
}

func call(t require.TestingT, i *Instance, entry int, args ...int) int {
	var params [3]uint64
	for n, arg := range args {
		params[n] = uint64(arg)
	}
	result, err := i.Call(entry, params[:]...)
	require.NoError(t, err)
	return int(result)
}

// eachMemory runs a test on a mapped memory and on its plain twin.
func eachMemory(t *testing.T, test func(*testing.T, *Image)) {
	t.Run("mapped", func(t *testing.T) { test(t, compileGuest(t, "")) })
	t.Run("heap", func(t *testing.T) {
		reserveMemory = func(int) ([]byte, error) { return nil, errors.ErrUnsupported }
		defer func() { reserveMemory = reserve }()
		test(t, compileGuest(t, ""))
	})
}

func TestAllWorkIsMetered(t *testing.T) {
	img := compileGuest(t, "")
	for name, c := range map[string]struct {
		entry int
		args  []uint64
	}{
		"a loop":                 {guest.Spin, nil},
		"recursion with no loop": {guest.Branch, []uint64{60}},
		"one large fill":         {guest.Fill, []uint64{0, 1, 1 << 20}},
		"one large copy":         {guest.Copy, []uint64{0, 8, 1 << 20}},
	} {
		i := start(t, img, &budget{ticks: 3, bytes: 1 << 30})
		_, err := i.Call(c.entry, c.args...)
		require.ErrorIs(t, err, errEnough, name)
		_, err = i.Call(guest.Load)
		require.ErrorIs(t, err, errEnough, "a stopped guest stays stopped")
	}
}

func TestStackIsBoundedAndCharged(t *testing.T) {
	img := compileGuest(t, "")
	for _, entry := range []int{guest.Recurse, guest.RecurseSlot} {
		g := plenty()
		_, err := start(t, img, g).Call(entry)
		require.ErrorIs(t, err, ErrStack)
		require.InEpsilon(t, stackBytes*stackCost, math.MaxInt64-g.bytes, 0.02)

		_, err = start(t, img, &budget{ticks: 1000, bytes: 8 << 20}).Call(entry)
		require.ErrorIs(t, err, ErrStack)
		require.ErrorIs(t, err, errEnough)
	}
	_, err := start(t, img, &budget{ticks: 1000}).Call(guest.Alloca, 2*freeStack)
	require.Equal(t, errEnough, err, "a shallow stack is not to blame")
	for _, size := range []uint64{stackBytes, 1 << 30} {
		_, err := start(t, img, plenty()).Call(guest.Alloca, size)
		require.ErrorIs(t, err, ErrStack)
	}
	require.Equal(t, int(img.stackTop)-stackBytes/2, call(t, start(t, img, plenty()), guest.Alloca, stackBytes/2))
}

func TestARestedStackIsChargedAgain(t *testing.T) {
	g := plenty()
	i := start(t, compileGuest(t, ""), g)
	call(t, i, guest.Alloca, 100_000)
	deep := g.bytes
	i.Rest()
	require.EqualValues(t, math.MaxInt64, g.bytes)
	call(t, i, guest.Alloca, 100_000)
	require.Equal(t, deep, g.bytes)
}

func TestNativeStackIsGivenBack(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux is advised")
	}
	i := start(t, compileGuest(t, ""), plenty())
	_, err := i.Call(guest.Recurse)
	require.ErrorIs(t, err, ErrStack)
	stack := stackOf(i.frames[0].enter)
	require.Greater(t, len(stack), largeNativeStack, "wazero has moved its stack")
	used := stack[len(stack)-largeNativeStack:][:largeNativeStack/2]
	require.False(t, bytes.Equal(used, make([]byte, len(used))))
	i.Close()
	require.True(t, bytes.Equal(used, make([]byte, len(used))))
}

func TestGrowthIsChargedAndCannotBeCaught(t *testing.T) {
	eachMemory(t, func(t *testing.T, img *Image) {
		i := start(t, img, &budget{bytes: 3 * rewrite.PageSize})
		call(t, i, guest.Grow, 3)
		require.Equal(t, 3*rewrite.PageSize, i.Growth())
		_, err := i.Call(guest.Grow, 1)
		require.ErrorIs(t, err, errEnough)

		_, err = start(t, img, plenty()).Call(guest.Grow, 1000)
		require.ErrorIs(t, err, ErrMemory)
		_, err = start(t, img, plenty()).Call(guest.Load, uint64(img.size))
		require.ErrorContains(t, err, "out of bounds")
	})
}

func TestNoByteReachesTheNextInstance(t *testing.T) {
	eachMemory(t, func(t *testing.T, img *Image) {
		for _, pages := range []int{0, 3, spareGrowth/rewrite.PageSize + 1} {
			first := start(t, img, plenty())
			call(t, first, guest.Grow, pages)
			clean, backing, runtime := bytes.Clone(first.Memory()), first.memory, first.runtime
			call(t, first, guest.Fill, 0, 0xaa, len(clean)) // data, stack and heap alike
			first.Close()

			second := start(t, img, plenty())
			require.Equal(t, pages*rewrite.PageSize <= spareGrowth, backing == second.memory, "reuse")
			require.NotSame(t, runtime, second.runtime)
			call(t, second, guest.Grow, pages)
			require.True(t, bytes.Equal(clean, second.Memory()))
			require.Equal(t, guest.Data, call(t, second, guest.Load, guest.DataAt))
			second.Close()
		}
	})
}

func TestSuspendKeepsOnlyItsOwnState(t *testing.T) {
	eachMemory(t, func(t *testing.T, img *Image) {
		g := plenty()
		i := start(t, img, g)
		call(t, i, guest.Grow, 2)
		call(t, i, guest.Store, guest.DataAt, 0)
		call(t, i, guest.Store, img.size+100, 7)
		charged, runtime := g.bytes, i.runtime
		call(t, i, guest.Alloca, 100_000)
		i.Suspend()
		require.Nil(t, i.Memory())
		require.Equal(t, 2*blockSize, total(i.patches.spans))

		other := start(t, img, plenty())
		require.Equal(t, guest.Data, call(t, other, guest.Load, guest.DataAt))
		call(t, other, guest.Store, 500, 9)
		other.Close()

		require.Equal(t, 0, call(t, i, guest.Load, guest.DataAt))
		require.Equal(t, 7, call(t, i, guest.Load, img.size+100))
		require.Equal(t, 0, call(t, i, guest.Load, 500))
		require.Equal(t, charged, g.bytes, "the stack is refunded, and waking is not growth")
		require.NotSame(t, runtime, i.runtime)
	})
}

func TestCheckpoint(t *testing.T) {
	eachMemory(t, func(t *testing.T, img *Image) {
		g := plenty()
		first := start(t, img, g)
		call(t, first, guest.Grow, 2)
		call(t, first, guest.Store, img.size+100, 7)
		call(t, first, guest.Alloca, 100_000)
		checkpoint, charged := first.Checkpoint(), math.MaxInt64-g.bytes
		call(t, first, guest.Store, img.size+100, 8)

		for range 2 {
			exact := &budget{bytes: charged}
			next := start(t, img, exact)
			require.True(t, next.Restore(checkpoint))
			require.Zero(t, exact.bytes)
			require.Equal(t, 7, call(t, next, guest.Load, img.size+100))
			call(t, next, guest.Store, img.size+100, 9)
		}
		poor := start(t, img, &budget{bytes: charged - 1})
		require.False(t, poor.Restore(checkpoint))
		require.Zero(t, poor.Growth())
		require.Equal(t, guest.Data, call(t, poor, guest.Load, guest.DataAt))
	})
}

func TestSnapshot(t *testing.T) {
	boot := start(t, compileGuest(t, ""), plenty())
	top := len(boot.Memory())
	call(t, boot, guest.Grow, 1)
	call(t, boot, guest.Store, top, 42)
	i := start(t, boot.Snapshot(), &budget{})
	call(t, boot, guest.Store, top, 43)
	require.Equal(t, 42, call(t, i, guest.Load, top))
	require.Zero(t, i.Growth())
}

// This also pins that modules compiled in one runtime link in every other.
func TestImports(t *testing.T) {
	var i *Instance
	i, err := compileGuest(t, "").Instantiate(plenty(), func(which int, args []uint64) (uint64, error) {
		require.Zero(t, which)
		return i.Call(int(args[0]), args[1], args[2], 0)
	}, 0)
	require.NoError(t, err)
	defer i.Close()
	require.Equal(t, 8, call(t, i, guest.CallRefused), "EBADF")
	require.Equal(t, 42, call(t, i, guest.CallGranted, guest.CallSlot, 1, 21))
	_, err = i.Call(guest.CallGranted, guest.CallGranted, guest.Load, 0)
	require.ErrorContains(t, err, "from a callback")
}

func TestEmptyTableSlotsTrap(t *testing.T) {
	img := compileGuest(t, "")
	for _, slot := range []uint64{0, 3, 1 << 31} {
		_, err := start(t, img, plenty()).Call(guest.CallSlot, slot)
		require.ErrorContains(t, err, "crashed")
	}
}

func TestChunkedBulkOperationsMatchWholeOnes(t *testing.T) {
	i := start(t, compileGuest(t, ""), plenty())
	want := bytes.Clone(i.Memory())
	for at := range want {
		want[at] = byte(at % 251)
	}
	copy(i.Memory(), want)
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(0, 4).Draw(t, "chunks")<<17 + rapid.IntRange(0, 3).Draw(t, "rest")
		place := rapid.IntRange(0, len(want)-n)
		to, from := place.Draw(t, "to"), place.Draw(t, "from")
		if rapid.IntRange(0, 9).Draw(t, "kind") == 9 {
			call(t, i, guest.Fill, to, from, n)
			copy(want[to:], bytes.Repeat([]byte{byte(from)}, n))
		} else {
			call(t, i, guest.Copy, to, from, n)
			copy(want[to:], want[from:from+n])
		}
		require.True(t, bytes.Equal(want, i.Memory()))
	})
}
