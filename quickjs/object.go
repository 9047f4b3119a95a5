package quickjs

import (
	"cmp"
	"math"
	"slices"
	"strconv"
)

// A property is one entry of an object in the guest's heap.
type property struct {
	flags uint32
	index uint32 // the key, if it is an array index; otherwise noIndex
	key   uint32 // the address of the key's string, unless the atom is a number
	value Value
}

const noIndex = math.MaxUint32

func (h *heap) class(object uint32) uint32 { return h.u32(object+objectClass) & 0xffff }

func (h *heap) prototype(object uint32) uint32 {
	return h.u32(h.u32(object+objectShape) + shapePrototype)
}

// isPlain reports whether an object inherits from nothing but a root, as literals do.
func (h *heap) isPlain(object uint32) bool {
	prototype := h.prototype(object)
	return prototype == 0 || h.prototype(prototype) == 0
}

// elements returns the address and number of an array's densely stored elements.
func (h *heap) elements(array uint32) (at, count uint32) {
	if h.u32(array+objectFlags)&flagFastArray == 0 {
		return 0, 0
	}
	return h.u32(array + arrayValues), h.u32(array + arrayCount)
}

// arrayLength reads the first property of an array, which is its length.
func (h *heap) arrayLength(array uint32) uint32 {
	n, _ := h.value(h.u32(array + objectValues)).Number()
	return uint32(n)
}

// atom returns the address of the string behind an atom that is not a number.
func (h *heap) atom(runtime, atom uint32) uint32 { return h.u32(h.u32(runtime+runtimeAtoms) + 4*atom) }

func (h *heap) className(runtime, object uint32) string {
	atom := h.u32(h.u32(runtime+runtimeClasses) + h.class(object)*classSize + className)
	return string(h.appendString(nil, h.atom(runtime, atom), 40))
}

// properties appends an object's enumerable properties, and an array's elements
// unless they are dense, in JavaScript's order. It also returns how many slots it looked at.
func (h *heap) properties(dst []property, runtime, object uint32) (_ []property, slots int, hasSymbol bool) {
	shape, values := h.u32(object+objectShape), h.u32(object+objectValues)
	slots = len(h.span(shape+shapeProperties, uint64(h.u32(shape+shapeCount))*propertySize)) / propertySize
	first, indexed := len(dst), false
	for i := range uint32(slots) {
		at := shape + shapeProperties + i*propertySize
		p := property{flags: h.u32(at), value: h.value(values + i*valueSize)}
		switch atom := h.u32(at + 4); {
		case atom == 0: // deleted
			continue
		case atom&atomIsIndex != 0:
			p.index = atom &^ atomIsIndex
		default:
			p.key = h.atom(runtime, atom)
			if h.u32(p.key+stringAtomType)>>30 != atomTypeString {
				return dst, slots, true
			}
			p.index = h.largeIndex(p.key)
		}
		if p.flags&propertyEnumerable != 0 || p.index != noIndex && h.class(object) == classArray {
			dst = append(dst, p)
			indexed = indexed || p.index != noIndex
		}
	}
	if indexed {
		slices.SortStableFunc(dst[first:], func(a, b property) int { return cmp.Compare(a.index, b.index) })
	}
	return dst, slots, false
}

// largeIndex recognises the array indices that are too large to be number atoms.
func (h *heap) largeIndex(key uint32) uint32 {
	const digits = 10
	if first := byte(h.u32(key+stringData-3) >> 24); h.length(key) != digits || first < '1' || first > '9' {
		return noIndex
	}
	index, err := strconv.ParseUint(string(h.appendString(nil, key, digits)), 10, 32)
	if err != nil {
		return noIndex
	}
	return uint32(index)
}
