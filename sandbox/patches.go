package sandbox

import (
	"bytes"
	"unsafe"
)

const (
	// blockSize is the unit in which a memory is compared with its image.
	blockSize = 128
	// longestSpan bounds one copy, which Go could not preempt.
	longestSpan = 1 << 20
	// mappedFrom is the size from which a suspended guest is kept off the Go heap,
	// where the collector would leave as much room again.
	mappedFrom = 128 << 10
)

// patches turn an image into one of its instances' memories.
type patches struct {
	spans    []Span
	contents *memory // of the spans, end to end
}

// differences returns where mem differs from the image, outside the stack and the unused spans.
func (img *Image) differences(mem []byte, unused []Span) (found []Span) {
	at := 0
	for _, skip := range unused {
		found = img.appendDifferences(found, mem, at, min(int(skip.From), len(mem)))
		at = max(at, int(skip.From), int(skip.To))
	}
	return img.appendDifferences(found, mem, at, len(mem))
}

func (img *Image) appendDifferences(found []Span, mem []byte, at, end int) []Span {
	for at < end {
		page, pageEnd := img.page(at), min(end, at-at%pageSize+pageSize)
		same := func(from, to int) bool { return bytes.Equal(mem[from:to], page[from%pageSize:][:to-from]) }
		if img.isStack(at) || same(at, pageEnd) {
			at = pageEnd
		}
		for at < pageEnd {
			blockEnd := min(pageEnd, at-at%blockSize+blockSize)
			if !same(at, blockEnd) {
				found = appendSpan(found, Span{uint32(at), uint32(blockEnd)})
			}
			at = blockEnd
		}
	}
	return found
}

// appendSpan joins a span to the last one if they touch.
func appendSpan(spans []Span, s Span) []Span {
	if last := len(spans) - 1; last >= 0 && spans[last].To == s.From && s.To-spans[last].From <= longestSpan {
		spans[last].To = s.To
		return spans
	}
	return append(spans, s)
}

func total(spans []Span) (size int) {
	for _, s := range spans {
		size += int(s.To - s.From)
	}
	return size
}

// copyPatches leaves the memory as it is, and gives patches that need no freeing.
func copyPatches(from *memory, spans []Span) patches {
	contents := make([]byte, 0, total(spans))
	for _, s := range spans {
		contents = append(contents, from.bytes[s.From:s.To]...)
	}
	return patches{append([]Span(nil), spans...), &memory{bytes: contents}}
}

// takePatches may empty the memory as it goes, so that a large one is never held twice.
func takePatches(from *memory, spans []Span) patches {
	size := total(spans)
	if size < mappedFrom {
		return copyPatches(from, spans)
	}
	p := patches{append([]Span(nil), spans...), newMemory(size)}
	p.contents.resize(size)
	at, dropped := 0, 0
	for _, s := range spans {
		at += copy(p.contents.bytes[at:], from.bytes[s.From:s.To])
		dropped = from.dropBehind(dropped, int(s.To))
	}
	return p
}

// apply uses up patches that were taken, which must then be freed. Copied ones can serve again.
func (p patches) apply(mem []byte) {
	at, dropped := 0, 0
	for _, s := range p.spans {
		at += copy(mem[s.From:s.To], p.contents.bytes[at:])
		dropped = p.contents.dropBehind(dropped, at)
	}
}

func (p *patches) free() {
	if p.contents != nil {
		p.contents.free()
	}
	*p = patches{}
}

func (p patches) size() int { return total(p.spans) + len(p.spans)*int(unsafe.Sizeof(Span{})) }
