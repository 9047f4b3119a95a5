package quickjs

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/corral-run/corral/internal/wtf8"
)

// maxDepth is how deeply a value that leaves the guest can nest.
const maxDepth = 4096

// ErrTooLarge reports that a value is over the size that was allowed.
var ErrTooLarge = errors.New("the value is too large")

// A NotJSONError names the part of a value that JSON would lose.
type NotJSONError struct {
	What string
	// Computed is set where only running code can tell: at a getter, a proxy or
	// the like. A copy of the value without those may be JSON.
	Computed bool

	path []string // innermost first
}

// Path returns the way to the part from the root, such as ".rows[0].total".
func (e *NotJSONError) Path() string {
	const shown = 12
	path := slices.Clone(e.path)
	slices.Reverse(path)
	if len(path) > 2*shown {
		path = slices.Replace(path, shown, len(path)-shown, "…")
	}
	return strings.Join(path, "")
}

func (e *NotJSONError) Error() string { return "value" + e.Path() + " is " + e.What }

// JSONOptions bounds and relaxes [VM.ToJSON].
type JSONOptions struct {
	Limit int // in bytes
	// UndefinedDepth is how many levels treat undefined as JSON.stringify does:
	// a property is left out, and an element is null.
	UndefinedDepth int
	// Lossy goes on from there: a function is as undefined, a number that is not
	// finite is null, and a Date is a value that only running code can read.
	Lossy bool
}

// ToJSON returns a value as JSON that loses nothing, -0 included. It reads the
// guest's heap directly, so no script runs and no replaced built-in matters.
func (vm *VM) ToJSON(v Value, opts JSONOptions) ([]byte, error) {
	w := jsonWriter{heap: vm.heap(), JSONOptions: opts, vm: vm}
	w.runtime = w.u32(vm.context + contextRuntime)
	err := w.write(v)
	switch {
	case w.err != nil:
		return nil, w.err
	case err != nil:
		return nil, err
	case len(w.out) > w.Limit:
		return nil, ErrTooLarge
	}
	return w.out, nil
}

type jsonWriter struct {
	heap
	JSONOptions
	vm      *VM
	runtime uint32

	out       []byte
	text      []byte     // scratch for one string
	ancestors []uint32   // the objects being written
	pending   []property // their properties
	work      int        // since the last tick
}

// spend meters the walk, whose work the size of its output does not bound.
func (w *jsonWriter) spend(work int) error {
	if w.work += work; w.work > 2000 && w.err == nil {
		w.work, w.err = 0, w.vm.governor.Tick()
	}
	if w.err == nil && len(w.out) > w.Limit {
		return ErrTooLarge
	}
	return w.err
}

func (w *jsonWriter) write(v Value) error {
	if err := w.spend(1); err != nil {
		return err
	}
	switch v = w.orUndefined(v); v.tag() {
	case tagInt:
		w.out = strconv.AppendInt(w.out, int64(int32(v)), 10)
	case tagString:
		return w.string(v.address())
	case tagObject:
		return w.container(v.address())
	case tagBool:
		w.out = strconv.AppendBool(w.out, v != False)
	case tagNull:
		w.out = append(w.out, "null"...)
	case tagUndefined:
		if !w.forgivesUndefined() {
			return &NotJSONError{What: "undefined"}
		}
		w.out = append(w.out, "null"...)
	case tagSymbol:
		return &NotJSONError{What: "a symbol"}
	case tagBigInt, tagShortBigInt:
		return &NotJSONError{What: "a bigint"}
	default:
		return w.double(v)
	}
	return nil
}

func (w *jsonWriter) forgivesUndefined() bool { return len(w.ancestors) <= w.UndefinedDepth }

// orUndefined returns undefined for a value that is to be treated so.
func (w *jsonWriter) orUndefined(v Value) Value {
	if w.Lossy && v.tag() == tagObject && w.class(v.address()) > classArray && strings.HasSuffix(w.className(w.runtime, v.address()), "Function") {
		return Undefined
	}
	return v
}

func (w *jsonWriter) double(v Value) error {
	n, ok := v.Number()
	switch size := math.Abs(n); {
	case !ok:
		return errBadPointer
	case w.Lossy && !(size <= math.MaxFloat64):
		w.out = append(w.out, "null"...)
	case math.IsNaN(n):
		return &NotJSONError{What: "NaN"}
	case math.IsInf(n, 0):
		return &NotJSONError{What: "infinite"}
	case size == 0 || 1e-6 <= size && size < 1e21:
		w.out = strconv.AppendFloat(w.out, n, 'f', -1, 64)
	default: // Go pads the exponent to two digits, and JavaScript does not.
		w.out = append(w.out, strings.Replace(strconv.FormatFloat(n, 'e', -1, 64), "e-0", "e-", 1)...)
	}
	return nil
}

func (w *jsonWriter) string(str uint32) error {
	if w.length(str) > w.Limit-len(w.out) {
		return ErrTooLarge
	}
	w.text = w.appendString(w.text[:0], str, w.Limit)
	w.out = wtf8.AppendQuote(w.out, unsafe.String(unsafe.SliceData(w.text), len(w.text)))
	w.work += len(w.text) / 32
	return nil
}

func (w *jsonWriter) container(object uint32) error {
	class := w.class(object)
	switch {
	case class != classArray && !w.isPlain(object):
		if class == classObject {
			return &NotJSONError{What: "an instance of a class"}
		}
		name := w.className(w.runtime, object)
		return &NotJSONError{What: "an object of type " + name, Computed: w.Lossy && name == "Date"}
	case class != classArray && class != classObject:
		return &NotJSONError{What: "an exotic object", Computed: true}
	case slices.Contains(w.ancestors, object):
		return &NotJSONError{What: "a circular reference"}
	case len(w.ancestors) == maxDepth:
		return &NotJSONError{What: fmt.Sprintf("nested over %d levels deep", maxDepth)}
	}
	outer := len(w.pending)
	pending, slots, hasSymbol := w.properties(w.pending, w.runtime, object)
	if hasSymbol {
		return &NotJSONError{What: "an object with a symbol as a key"}
	}
	w.pending, w.ancestors = pending, append(w.ancestors, object)
	w.work += slots + len(w.ancestors)/32
	var err error
	if class == classArray {
		err = w.array(object, pending[outer:])
	} else {
		err = w.object(pending[outer:])
	}
	w.pending, w.ancestors = w.pending[:outer], w.ancestors[:len(w.ancestors)-1]
	return err
}

func (w *jsonWriter) array(array uint32, properties []property) error {
	at, dense := w.elements(array)
	w.out = append(w.out, '[')
	for i := range w.arrayLength(array) {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		p := property{index: i}
		switch {
		case i < dense:
			p.value = w.value(at + i*valueSize)
		case len(properties) > 0 && properties[0].index == i:
			p, properties = properties[0], properties[1:]
		default:
			return w.within(p, &NotJSONError{What: "a hole in a sparse array"})
		}
		if err := w.member(p); err != nil {
			return err
		}
	}
	if len(properties) > 0 {
		return w.within(properties[0], &NotJSONError{What: "a named property of an array"})
	}
	w.out = append(w.out, ']')
	return nil
}

func (w *jsonWriter) object(properties []property) error {
	w.out = append(w.out, '{')
	empty := len(w.out)
	for _, p := range properties {
		if p.flags&propertyComputed == 0 && w.orUndefined(p.value) == Undefined && w.forgivesUndefined() {
			continue
		}
		if len(w.out) > empty {
			w.out = append(w.out, ',')
		}
		if p.key == 0 {
			w.out = append(strconv.AppendUint(append(w.out, '"'), uint64(p.index), 10), '"')
		} else if err := w.string(p.key); err != nil {
			return err
		}
		w.out = append(w.out, ':')
		if err := w.member(p); err != nil {
			return err
		}
	}
	w.out = append(w.out, '}')
	return nil
}

func (w *jsonWriter) member(p property) error {
	if p.flags&propertyComputed != 0 {
		return w.within(p, &NotJSONError{What: "a getter", Computed: true})
	}
	if err := w.write(p.value); err != nil {
		return w.within(p, err)
	}
	return nil
}

var identifier = regexp.MustCompile(`^[\pL_$][\pL\d_$]*$`)

// within adds a step to the path of a [*NotJSONError].
func (w *jsonWriter) within(p property, err error) error {
	notJSON, ok := errors.AsType[*NotJSONError](err)
	if !ok {
		return err
	}
	step := fmt.Sprintf("[%d]", p.index)
	if p.key != 0 {
		key := string(w.appendString(nil, p.key, 80))
		if step = "." + key; !identifier.MatchString(key) {
			step = "[" + string(wtf8.AppendQuote(nil, key)) + "]"
		}
	}
	notJSON.path = append(notJSON.path, step)
	return err
}
