package sandbox

import "bytes"

// Suspend shrinks a guest that is between calls to the bytes in which it
// differs from its image. The next call wakes it, in another fresh runtime.
// Both take time in proportion to the size of the memory. Beyond what
// [Instance.Rest] gives back, the governor hears of neither.
func (i *Instance) Suspend() {
	if i.Rest(); i.machine != nil && i.err == nil {
		i.patches = i.image.diff(i.memory.bytes)
		i.release()
	}
}

const patchSize = 128

type patch struct {
	offset uint32
	bytes  [patchSize]byte
}

type patches []patch

func (ps patches) apply(mem []byte) {
	for n := range ps {
		copy(mem[ps[n].offset:], ps[n].bytes[:])
	}
}

// diff returns what turns the image into mem, bar the stack.
func (img *Image) diff(mem []byte) patches {
	var offsets []uint32
	for at := 0; at < len(mem); at += pageSize {
		want := img.page(at)
		if img.isStack(at) || bytes.Equal(mem[at:][:pageSize], want) {
			continue
		}
		for in := 0; in < pageSize; in += patchSize {
			if !bytes.Equal(mem[at+in:][:patchSize], want[in:][:patchSize]) {
				offsets = append(offsets, uint32(at+in))
			}
		}
	}
	changed := make(patches, len(offsets))
	for n, offset := range offsets {
		changed[n] = patch{offset, [patchSize]byte(mem[offset:])}
	}
	return changed
}
