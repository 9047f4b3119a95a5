package process

import (
	"errors"
	"strings"
)

// ErrTooLarge is the error of a command that overfilled a [Buffer].
var ErrTooLarge = errors.New("the output is too large")

// Buffer keeps all that is written to it, and fails with [ErrTooLarge] past
// Limit bytes, which stops the command.
type Buffer struct {
	Limit int
	text  strings.Builder
}

func (b *Buffer) Write(p []byte) (int, error) {
	if len(p) > b.Limit-b.text.Len() {
		return 0, ErrTooLarge
	}
	return b.text.Write(p)
}

func (b *Buffer) String() string { return b.text.String() }

// Tail keeps the last Limit bytes that are written to it, and never fails.
type Tail struct {
	Limit   int
	kept    []byte
	written int64
}

func (t *Tail) Write(p []byte) (int, error) {
	t.written += int64(len(p))
	t.kept = append(t.kept, p...)
	if len(t.kept) > 2*t.Limit {
		t.kept = append(t.kept[:0], t.last()...)
	}
	return len(p), nil
}

// Dropped is how many bytes came before those kept.
func (t *Tail) Dropped() int64 { return t.written - int64(len(t.last())) }

// String returns what was kept, less any bytes that are not UTF-8.
func (t *Tail) String() string { return strings.ToValidUTF8(string(t.last()), "") }

func (t *Tail) last() []byte { return t.kept[max(0, len(t.kept)-t.Limit):] }

// NewStderr returns a writer that keeps enough of standard error to explain a failure.
func NewStderr() *Tail { return &Tail{Limit: 2 << 10} }

// WithoutLineEnd returns a command's output less one final line ending.
func WithoutLineEnd(output string) string {
	if line, ok := strings.CutSuffix(output, "\n"); ok {
		return strings.TrimSuffix(line, "\r")
	}
	return output
}
