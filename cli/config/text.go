package config

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText reads at most limit bytes of text as an editor or a shell saved it.
// It drops a byte order mark, and converts the UTF-16 that follows one to UTF-8.
func ReadText(r io.Reader, limit int) ([]byte, error) {
	limited := &io.LimitedReader{R: transform.NewReader(r, unicode.BOMOverride(transform.Nop)), N: int64(limit)}
	text, err := io.ReadAll(limited)
	if err != nil {
		return nil, err
	}
	if limited.N == 0 {
		if extra, _ := io.CopyN(io.Discard, limited.R, 1); extra > 0 {
			return nil, fmt.Errorf("too large: the limit is %s", humanize.IBytes(uint64(limit)))
		}
	}
	return text, nil
}

// ReadTextFile is [ReadText] for a file, which its errors name.
func ReadTextFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := ReadText(file, limit)
	if _, named := errors.AsType[*os.PathError](err); err != nil && !named {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, err
}
