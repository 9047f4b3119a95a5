package quickjs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// inUse returns how much of the memory suspending would compare with the snapshot.
func inUse(vm *VM) int {
	heap := vm.heap()
	size := len(heap.memory)
	for _, free := range heap.freeSpans() {
		size -= int(free.To - free.From)
	}
	return size
}

func TestOnlyLiveDataIsKept(t *testing.T) {
	const live = 500_000
	for name, garbage := range map[string]string{
		"a dropped text": `text.length`,
		"a replace":      `text.replace(/\s+/g, '_').length`,
		"many pieces":    `text.split(' ').length`,
		"a cycle":        `{ const o = {text}; o.o = o }`,
	} {
		vm := start(t)
		before := inUse(vm)
		eval(t, vm, fmt.Sprintf(`{ const text = 'word and more '.repeat(20000); %s; var kept = 'x'.repeat(%d) }; 0`, garbage, live))
		require.NoError(t, vm.Collect())
		assert.InEpsilon(t, live, inUse(vm)-before, 0.02, name)
	}
}

func TestAFreeEndOfTheHeapIsGivenBack(t *testing.T) {
	vm := start(t)
	answer := func(size int) (peak, resting int) {
		v, err := vm.FromString(strings.Repeat("x", size))
		require.NoError(t, err)
		vm.Free(v)
		peak = vm.Growth()
		vm.Rest()
		return peak, vm.Growth()
	}
	peak, resting := answer(1 << 20)
	require.Less(t, peak, 1200<<10, "the text was in the heap twice")
	require.Less(t, resting, 128<<10)
	peak, resting = answer(1 << 20)
	require.Equal(t, peak, resting, "a loop of such answers would pay for growing each time")
	for range 2 {
		_, resting = answer(6 << 20)
		require.Less(t, resting, 128<<10)
	}
}

func TestDataSurvivesIdleness(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		vm := startWith(t, unmetered{})
		defer vm.Close()
		eval(t, vm, `var kept = [[], [], [], []]`)
		var model [4]int
		for range rapid.IntRange(1, 12).Draw(t, "steps") {
			slot := rapid.IntRange(0, len(model)-1).Draw(t, "slot")
			size := rapid.SampledFrom([]int{0, 10, 300, 5000, 400_000}).Draw(t, "size")
			count := min(rapid.IntRange(0, 50).Draw(t, "count"), 500_000/(size+1))
			model[slot] = size * count
			eval(t, vm, fmt.Sprintf(`void (kept[%d] = Array.from({length: %d}, () => ({text: '%[1]d'.repeat(%[3]d)})))`, slot, count, size))
			if rapid.Bool().Draw(t, "collects") {
				require.NoError(t, vm.Collect())
			}
			if vm.Rest(); rapid.Bool().Draw(t, "suspends") {
				vm.Suspend()
			}
		}
		for slot, size := range model {
			require.Equal(t, True, eval(t, vm, fmt.Sprintf(`kept[%d].map((o) => o.text).join('') === '%[1]d'.repeat(%d)`, slot, size)))
		}
	})
}

func TestAForgedHeapHarmsOnlyItsGuest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		vm := startWith(t, unmetered{})
		defer vm.Close()
		eval(t, vm, `void 'x'.repeat(500000)`)
		heap := vm.heap()
		size, older := len(heap.memory), heap.u32(mallocSegment+segmentNext)
		fields := []uint32{mallocTop, mallocTopSize, heap.u32(mallocTop) + chunkHead, heap.u32(older) + firstChunk + chunkHead}
		for _, field := range []uint32{segmentBase, segmentSize, segmentNext} {
			fields = append(fields, mallocSegment+field, older+field)
		}
		words := rapid.OneOf(rapid.Uint32(), rapid.Uint32Max(uint32(size)), rapid.SampledFrom(fields))
		for _, field := range rapid.SliceOfN(rapid.SampledFrom(fields), 1, 4).Draw(t, "fields") {
			heap.setU32(field, words.Draw(t, "word"))
		}
		vm.Rest()
		vm.Suspend()
		vm.Wake()
		require.NotEmpty(t, vm.instance.Memory())
		require.LessOrEqual(t, len(vm.instance.Memory()), size)
	})
}
