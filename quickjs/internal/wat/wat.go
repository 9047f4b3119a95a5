// Package wat assembles amendments to a WebAssembly module that cannot be rebuilt.
//
// They are written in the folded form of WebAssembly's text format. A source has
// three kinds of item, in any order:
//
//	(define $name 12)                    names a number, such as an offset or a function's index
//	(func $name (param $x i32) ...)      adds a function
//	(prologue $name (param $x i32) ...)  puts instructions at the start of one of the module's
//
// For brevity, an operand may be a bare name or number, which stands for local.get
// or i32.const. Types are not checked here: the runtime validates the result.
package wat

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/corral-run/corral/sandbox"
)

// Amendments are what [sandbox.Config] takes.
type Amendments struct {
	Prologues map[uint32]string
	Additions []sandbox.Function
}

// Assemble assembles source for a module that has the given number of functions.
// The source can use the names in defined, with a $ in front.
func Assemble(source string, functions int, defined map[string]int64) (Amendments, error) {
	items, err := parse(source)
	if err != nil {
		return Amendments{}, err
	}
	a := assembler{numbers: map[string]int64{}}
	maps.Copy(a.numbers, defined)
	for _, item := range items {
		switch item.word {
		case "define":
			a.define(item.operand(0), a.number(item.operand(1)))
		case "func":
			a.define(item.operand(0), int64(functions))
			functions++
		}
	}
	out := Amendments{Prologues: map[uint32]string{}}
	for _, item := range items {
		switch item.word {
		case "define":
		case "func":
			out.Additions = append(out.Additions, a.function(item))
		case "prologue":
			out.Prologues[uint32(a.number(item.operand(0)))] += a.prologue(item)
		default:
			a.fail("unknown item %q", item.word)
		}
	}
	return out, a.err
}

type assembler struct {
	numbers map[string]int64
	err     error

	// Of the function being assembled.
	locals []string
	labels []string // of the enclosing blocks, outermost first
	code   []byte
}

func (a *assembler) fail(format string, args ...any) {
	if a.err == nil {
		a.err = fmt.Errorf(format, args...)
	}
}

func (a *assembler) define(name string, value int64) {
	name = strings.TrimPrefix(name, "$")
	if _, taken := a.numbers[name]; taken {
		a.fail("$%s is defined twice", name)
	}
	a.numbers[name] = value
}

func (a *assembler) number(word string) int64 {
	if n, ok := a.numbers[strings.TrimPrefix(word, "$")]; ok {
		return n
	}
	n, err := strconv.ParseInt(word, 0, 64)
	if err != nil {
		a.fail("%q is not defined", word)
	}
	return n
}

// begin reads the declarations of a func or prologue, and returns their types by kind, and the body.
func (a *assembler) begin(item node) (types map[string]string, body []node) {
	a.locals, a.code, types = nil, nil, map[string]string{}
	for body = item.rest(); len(body) > 0; body = body[1:] {
		declaration := body[0]
		switch declaration.word {
		case "result":
			types["result"] += a.valueType(declaration.operand(0))
		case "param", "local":
			a.locals = append(a.locals, declaration.operand(0))
			types[declaration.word] += a.valueType(declaration.operand(1))
		default:
			return types, body
		}
	}
	return types, nil
}

func (a *assembler) valueType(name string) string {
	encoded, ok := valueTypes[name]
	if !ok {
		a.fail("unknown type %q", name)
	}
	return encoded
}

func (a *assembler) function(item node) sandbox.Function {
	types, body := a.begin(item)
	a.unsigned(int64(len(types["local"])))
	for _, local := range []byte(types["local"]) {
		a.code = append(a.code, 1, local)
	}
	a.sequence(body)
	return sandbox.Function{Params: types["param"], Results: types["result"], Body: string(a.code) + opEnd}
}

func (a *assembler) prologue(item node) string {
	types, body := a.begin(item)
	if types["local"] != "" {
		a.fail("the prologue of %s cannot have locals", item.operand(0))
	}
	a.sequence(body)
	return string(a.code)
}

func (a *assembler) sequence(nodes []node) {
	for _, n := range nodes {
		a.instruction(n)
	}
}

func (a *assembler) instruction(n node) {
	if !n.isList {
		shorthand := "i32.const"
		if slices.Contains(a.locals, n.word) {
			shorthand = "local.get"
		}
		n = node{word: shorthand, operands: []node{n}, isList: true}
	}
	op, ok := instructions[n.word]
	if !ok {
		a.fail("unknown instruction %q", n.word)
	}
	switch op.takes {
	case takesBlock:
		a.block(op, n)
		return
	case takesNothing:
		a.sequence(n.operands)
		a.emit(op.code)
		return
	case takesArm:
		a.emit(op.code)
		a.sequence(n.operands)
		return
	case takesOffset:
		a.access(op, n)
		return
	}
	a.sequence(n.rest())
	a.emit(op.code)
	switch word := n.operand(0); op.takes {
	case takesConstant:
		a.signed(a.number(word))
	case takesLabel:
		a.unsigned(int64(len(a.labels) - 1 - a.find(a.labels, word)))
	case takesLocal:
		a.unsigned(int64(a.find(a.locals, word)))
	default:
		a.unsigned(a.number(word))
	}
}

// find returns the position of a name in a list. A number stands for itself.
func (a *assembler) find(names []string, word string) int {
	if at := slices.Index(names, word); at >= 0 {
		return at
	}
	at, err := strconv.Atoi(word)
	if err != nil {
		a.fail("%q is not in scope", word)
	}
	return at
}

func (a *assembler) access(op instruction, n node) {
	offset, operands := "0", n.operands
	if word, ok := strings.CutPrefix(n.operand(0), "offset="); ok {
		offset, operands = word, n.rest()
	}
	a.sequence(operands)
	a.emit(op.code + "\x00") // with no promise of alignment
	a.unsigned(a.number(offset))
}

// block assembles (block $label ...), (loop $label ...) or (if condition (then ...) (else ...)).
func (a *assembler) block(op instruction, n node) {
	label := n.operand(0)
	if n.word == "if" && len(n.operands) > 0 {
		a.instruction(n.operands[0])
		label = ""
	}
	a.emit(op.code)
	a.labels = append(a.labels, label)
	a.sequence(n.rest())
	a.labels = a.labels[:len(a.labels)-1]
	a.emit(opEnd)
}

func (a *assembler) emit(code string) { a.code = append(a.code, code...) }

func (a *assembler) unsigned(n int64) { a.code = binary.AppendUvarint(a.code, uint64(n)) }

func (a *assembler) signed(n int64) {
	for ; n < -0x40 || n >= 0x40; n >>= 7 {
		a.code = append(a.code, byte(n)|0x80)
	}
	a.code = append(a.code, byte(n)&0x7f)
}
