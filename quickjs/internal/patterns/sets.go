package patterns

import (
	"errors"
	"fmt"
	"strings"

	"github.com/corral-run/corral/internal/wtf8"
)

const (
	// syntaxCharacters must be escaped in a class.
	syntaxCharacters = "()[]{}/-|"
	// reservedInPairs may be in a class alone or escaped, but not doubled.
	reservedInPairs = "&!#$%*+,.:;<=>?@^`~"

	maxNesting = 32
)

var errBadSet = errors.New("invalid character class for the v flag; escape its punctuation, or use the u flag")

// An operand is one member of a class of the v flag.
type operand struct {
	text    string // an atom if it is nested, and otherwise a member of a class of the u flag
	nested  bool
	isRange bool
}

func (o operand) atom() string {
	if o.nested {
		return o.text
	}
	return "[" + o.text + "]"
}

// set turns a class of the v flag into an atom of the u flag. Set operations
// become lookaheads, which also keep overlapping operands from backtracking.
func (w *rewriter) set(depth int) (string, error) {
	if depth == maxNesting {
		return "", fmt.Errorf("character classes nested over %d deep are not supported", maxNesting)
	}
	w.take(1)
	negated := w.skip("^")
	var operands []operand
	var operator string
	for !w.skip("]") {
		if len(operands) == 1 && (strings.HasPrefix(w.rest, "--") || strings.HasPrefix(w.rest, "&&")) {
			operator = w.rest[:2]
		}
		if !w.skip(operator) || operator == "&&" && strings.HasPrefix(w.rest, "&") {
			return "", errBadSet
		}
		next, err := w.operand(depth)
		if err != nil {
			return "", err
		}
		if operands = append(operands, next); operator != "" && (next.isRange || operands[0].isRange) {
			return "", errBadSet
		}
	}

	var members, test strings.Builder
	for i, o := range operands {
		switch {
		case operator == "--" && i > 0:
			test.WriteString("(?!" + o.atom() + ")")
		case operator != "":
			test.WriteString("(?=" + o.atom() + ")")
		case o.nested:
			test.WriteString(o.text + "|")
		default:
			members.WriteString(o.text)
		}
	}
	class, lookahead := "[", "(?="
	if negated {
		class, lookahead = "[^", "(?!"
	}
	if test.Len() == 0 {
		return class + members.String() + "]", nil
	}
	if w.foldsCase {
		return "", errors.New("nested classes and set operations are not supported with the i flag")
	}
	if operator == "" {
		test.WriteString("[" + members.String() + "]")
	}
	return "(?:" + lookahead + test.String() + ")[^])", nil
}

func (w *rewriter) operand(depth int) (o operand, err error) {
	if o.nested = strings.HasPrefix(w.rest, "["); o.nested {
		o.text, err = w.set(depth + 1)
		return o, err
	}
	if o.text, err = w.character(); err != nil || strings.HasPrefix(w.rest, "--") || !w.skip("-") {
		return o, err
	}
	last, err := w.character()
	return operand{text: o.text + "-" + last, isRange: true}, err
}

// character reads a character of a class, or an escape such as \d.
func (w *rewriter) character() (string, error) {
	if len(w.rest) < 2 { // the class must still be closed
		return "", errBadSet
	}
	reserved := func(c byte) bool { return strings.IndexByte(reservedInPairs, c) >= 0 }
	switch c, after := w.rest[0], w.rest[1]; {
	case c == '\\' && reserved(after):
		w.take(2)
		return fmt.Sprintf(`\x%02x`, after), nil
	case c == '\\':
		return w.escape(true)
	case strings.IndexByte(syntaxCharacters, c) >= 0, reserved(c) && c == after:
		return "", errBadSet
	case c == '^':
		return `\` + w.take(1), nil
	}
	_, size := wtf8.DecodeRune(w.rest)
	return w.take(size), nil
}
