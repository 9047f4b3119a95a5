package workspace

import (
	"iter"
	"strings"
)

// Lines yields the lines of a file, numbered from 1, without a byte order mark
// or line endings.
func Lines(content string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(strings.TrimPrefix(content, "\ufeff")) {
			number++
			if !yield(number, strings.TrimRight(line, "\r\n")) {
				return
			}
		}
	}
}
