// Package header reads the `export const meta = {…}` that opens a Claude Code
// workflow. The header is data: nothing in it is evaluated.
package header

import (
	"fmt"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"

	"github.com/corral-run/corral/internal/chars"
)

// A Header is what [Read] finds.
type Header struct {
	// Meta is the literal, as JSON.
	Meta []byte
	// Script is the source with spaces for the word export, so that it declares
	// meta and keeps its lines and columns.
	Script string
}

// Error is a fault at a place in the source. Both numbers count from 1.
type Error struct {
	Line, Column int
	Message      string
}

func (e *Error) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
}

// Present reports whether source opens with `export const meta`, after any comments.
func Present(source string) bool {
	if !strings.Contains(source, "export") {
		return false
	}
	_, ok := newReader(source).opening()
	return ok
}

// Read returns the header that source opens with. Errors are [*Error].
func Read(source string) (Header, error) {
	r := newReader(source)
	export, ok := r.opening()
	if !ok || !r.take(js.EqToken) || r.kind != js.OpenBraceToken {
		return Header{}, r.expected("`export const meta = {`")
	}
	if err := r.value(0); err != nil {
		return Header{}, err
	}
	if !r.atStatementEnd() {
		return Header{}, r.expected("the end of the statement")
	}
	const word = len("export")
	return Header{r.json, source[:export] + strings.Repeat(" ", word) + source[export+word:]}, nil
}

// A reader holds one token, and the JSON written so far.
type reader struct {
	source string
	input  *parse.Input
	lexer  *js.Lexer

	kind    js.TokenType
	text    string
	offset  int
	newline bool // before the token

	json []byte
}

func newReader(source string) *reader {
	input := parse.NewInputString(source)
	r := &reader{source: source, input: input, lexer: js.NewLexer(input)}
	r.next()
	return r
}

func (r *reader) next() {
	for r.newline = false; ; {
		r.offset = r.input.Offset()
		kind, text := r.lexer.Next()
		switch kind {
		case js.WhitespaceToken, js.CommentToken:
		case js.LineTerminatorToken, js.CommentLineTerminatorToken:
			r.newline = true
		default:
			r.kind, r.text = kind, string(text)
			return
		}
	}
}

func (r *reader) take(kind js.TokenType) bool {
	if r.kind != kind {
		return false
	}
	r.next()
	return true
}

// opening reads up to the name meta, and returns the offset of the word export.
func (r *reader) opening() (export int, ok bool) {
	for r.take(js.StringToken) { // "use strict"
		r.take(js.SemicolonToken)
	}
	export = r.offset
	if !r.take(js.ExportToken) || !r.take(js.ConstToken) || r.text != "meta" {
		return 0, false
	}
	r.next()
	return export, true
}

// atStatementEnd is false if the literal is only the start of an expression.
func (r *reader) atStatementEnd() bool {
	switch r.kind {
	case js.SemicolonToken:
		return true
	case js.ErrorToken:
		return r.newline || r.offset == len(r.source)
	case js.DotToken, js.OptChainToken, js.QuestionToken, js.AndToken, js.OrToken, js.NullishToken:
		return false
	}
	return r.newline
}

func (r *reader) fail(format string, args ...any) error {
	before := r.source[:min(r.offset, len(r.source))]
	return &Error{
		Line:    1 + strings.Count(before, "\n"),
		Column:  1 + chars.Len(before[strings.LastIndexByte(before, '\n')+1:]),
		Message: fmt.Sprintf(format, args...),
	}
}

func (r *reader) expected(what string) error {
	found := fmt.Sprintf("%q", chars.Head(r.text, 40))
	if r.offset >= len(r.source) {
		found = "the end of the file"
	} else if bad, ok := r.lexer.Err().(*parse.Error); ok { //nolint:errorlint // never wrapped
		return r.fail("%s in the meta header", bad.Message)
	}
	return r.fail("expected %s, found %s; meta must be a plain literal, with no variables, calls, spreads or ${…}", what, found)
}
