package sandbox

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	pageSize = 4 << 10
	// shallowStack is the part of the stack that a spare memory keeps. It is whole pages on any system.
	shallowStack = 64 << 10
	// spareGrowth is how far a memory may have grown and still be worth reusing.
	spareGrowth = 2 << 20
)

var zeroPage = make([]byte, pageSize)

// An Image is a module with the memory that its instances start from. It is
// safe for concurrent use.
type Image struct {
	*module
	size  int
	pages [][]byte // nil where all zero

	// Mapping a memory and faulting in its pages costs more than a short run,
	// so a few are kept, each restored to exactly the image.
	mu     sync.Mutex
	spare  []*memory
	spares atomic.Int32 // counts those being restored too
}

func newImage(m *module, contents []byte, size int) *Image {
	img := &Image{module: m, size: size, pages: make([][]byte, size/pageSize)}
	for at := 0; at < len(contents); at += pageSize {
		if page := contents[at:][:pageSize]; !m.isStack(at) && !bytes.Equal(page, zeroPage) {
			img.pages[at/pageSize] = bytes.Clone(page)
		}
	}
	return img
}

// isStack reports whether an address is in the C stack, which is empty between calls.
func (m *module) isStack(at int) bool { return int(m.stackBottom) <= at && at < int(m.stackTop) }

// page returns what a new instance finds in the page that has an address.
func (img *Image) page(at int) []byte {
	if n := at / pageSize; n < len(img.pages) && img.pages[n] != nil {
		return img.pages[n]
	}
	return zeroPage
}

// acquire returns a memory that holds the image and zeros beyond it.
func (img *Image) acquire(maxSize int) *memory {
	if m := img.takeSpare(); m != nil {
		if m.fits(maxSize) {
			return m
		}
		m.free()
	}
	m := newMemory(maxSize)
	m.resize(img.size)
	for n, page := range img.pages {
		copy(m.bytes[n*pageSize:], page)
	}
	return m
}

func (img *Image) takeSpare() *memory {
	img.mu.Lock()
	defer img.mu.Unlock()
	if len(img.spare) == 0 {
		return nil
	}
	m := img.spare[len(img.spare)-1]
	img.spare = img.spare[:len(img.spare)-1]
	img.spares.Add(-1)
	return m
}

var maxSpare = int32(max(16, 4*runtime.GOMAXPROCS(0)))

// release frees m, or restores it for the next instance.
func (img *Image) release(m *memory) {
	if len(m.bytes) > img.size+spareGrowth || img.spares.Load() >= maxSpare {
		m.free()
		return
	}
	img.spares.Add(1)
	img.restore(m)
	img.mu.Lock()
	defer img.mu.Unlock()
	img.spare = append(img.spare, m)
}

// restore puts back every byte that the guest could reach, rather than trust any
// account of what it wrote.
func (img *Image) restore(m *memory) {
	deep, shallow := int(img.stackBottom), int(img.stackTop)-shallowStack
	if !img.dropDeepStack(m) {
		shallow = deep
	}
	img.restorePages(m.bytes, 0, deep)
	img.restorePages(m.bytes, shallow, len(m.bytes))
	m.resize(img.size)
}

// dropDeepStack reports whether the stack now reads as zero below its shallow part.
// That is seldom touched, and the system can then drop it faster than it can be read.
func (img *Image) dropDeepStack(m *memory) bool {
	return m.mapped && discard(m.bytes[img.stackBottom:img.stackTop-shallowStack])
}

// restorePages compares first, as reading leaves an untouched page unbacked.
func (img *Image) restorePages(mem []byte, from, to int) {
	for at := from; at < to; at += pageSize {
		if page, want := mem[at:][:pageSize], img.page(at); !bytes.Equal(page, want) {
			copy(page, want)
		}
	}
}
