package wat

import (
	"errors"
	"strings"
)

// A node is a word, or a list in brackets that starts with one.
type node struct {
	word     string
	operands []node
	isList   bool
}

// operand returns the word of an operand, or "" if there are too few.
func (n node) operand(i int) string {
	if i >= len(n.operands) {
		return ""
	}
	return n.operands[i].word
}

// rest returns the operands after the first.
func (n node) rest() []node { return n.operands[min(1, len(n.operands)):] }

var errBrackets = errors.New("the brackets do not match")

var spaceBrackets = strings.NewReplacer("(", " (", ")", " ) ")

func parse(source string) ([]node, error) {
	open := []node{{}} // the lists that are not closed yet, within one for the whole source
	for line := range strings.Lines(source) {
		code, _, _ := strings.Cut(line, ";;")
		for word := range strings.FieldsSeq(spaceBrackets.Replace(code)) {
			if head, ok := strings.CutPrefix(word, "("); ok {
				open = append(open, node{word: head, isList: true})
				continue
			}
			finished := node{word: word}
			if word == ")" {
				finished, open = open[len(open)-1], open[:len(open)-1]
			}
			if len(open) == 0 {
				return nil, errBrackets
			}
			parent := &open[len(open)-1]
			parent.operands = append(parent.operands, finished)
		}
	}
	if len(open) > 1 {
		return nil, errBrackets
	}
	return open[0].operands, nil
}
