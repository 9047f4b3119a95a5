package journal

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/url"
	"strconv"
	"strings"
)

// A journal is lines of text. The first is "corral-journal VERSION SEED", and
// each other is "CRC KEY ANSWER", where the CRC-32 is of what follows its space.
// Percent signs and newlines, and the spaces of a key, are escaped as in a URL.
const (
	magic       = "corral-journal "
	version     = 1
	sumDigits   = 8
	maxKeyBytes = 1024
)

func appendHeader(dst []byte, seed uint64) []byte {
	return fmt.Appendf(dst, "%s%d %016x\n", magic, version, seed)
}

func parseHeader(line string) (seed uint64, err error) {
	rest, ok := strings.CutPrefix(line, magic)
	number, digits, _ := strings.Cut(strings.TrimSuffix(rest, "\n"), " ")
	if found, err := strconv.Atoi(number); ok && err == nil && found != version {
		return 0, fmt.Errorf("%w (%d, not %d)", ErrVersion, found, version)
	}
	if seed, err = strconv.ParseUint(digits, 16, 64); err != nil || string(appendHeader(nil, seed)) != line {
		return 0, damagedAt(1)
	}
	return seed, nil
}

func damagedAt(line int) error { return fmt.Errorf("%w at line %d", ErrDamaged, line) }

func appendEntry(dst []byte, key string, answer []byte) []byte {
	start := len(dst)
	dst = append(dst, "00000000 "+url.PathEscape(key)+" "...)
	dst = append(dst, bytes.ReplaceAll(bytes.ReplaceAll(answer, []byte("%"), []byte("%25")), []byte("\n"), []byte("%0A"))...)
	dst = append(dst, '\n')
	copy(dst[start:], formatSum(crc32.ChecksumIEEE(dst[start+sumDigits+1:])))
	return dst
}

func formatSum(sum uint32) string { return fmt.Sprintf("%08x", sum) }

// splitEntry needs only the start of a line.
func splitEntry(line []byte) (sum, key string, rest []byte, ok bool) {
	if len(line) <= sumDigits || line[sumDigits] != ' ' {
		return "", "", nil, false
	}
	escaped, rest, ok := bytes.Cut(line[sumDigits+1:], []byte(" "))
	key, err := url.PathUnescape(string(escaped))
	return string(line[:sumDigits]), key, rest, ok && err == nil
}

func parseAnswer(line []byte) ([]byte, bool) {
	sum, _, rest, ok := splitEntry(line)
	if !ok || sum != formatSum(crc32.ChecksumIEEE(line[sumDigits+1:])) {
		return nil, false
	}
	answer, err := url.PathUnescape(string(bytes.TrimSuffix(rest, []byte("\n"))))
	return []byte(answer), err == nil
}

// An index says where a journal's answers are, and holds none of them.
type index struct {
	seed    uint64
	size    int64 // of the sound part of the file
	count   int
	entries map[string]entry
}

type entry struct {
	offset, size int64
	position     int
}

func (x *index) add(key string, size int64) {
	if x.entries == nil {
		x.entries = make(map[string]entry)
	}
	x.entries[key] = entry{x.size, size, x.count}
	x.size += size
	x.count++
}

// read indexes a journal, up to a last line that was torn.
func (x *index) read(r io.Reader) error {
	lines := bufio.NewReaderSize(r, 64<<10)
	first, err := lines.ReadSlice('\n')
	switch {
	case errors.Is(err, io.EOF) && bytes.HasPrefix(first, []byte(magic)[:min(len(first), len(magic))]):
		return nil
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
		return err
	}
	if x.seed, err = parseHeader(string(first)); err != nil {
		return err
	}
	for x.size = int64(len(first)); ; {
		key, size, sound, err := readEntry(lines)
		if err == nil && !sound {
			if _, err = lines.Peek(1); err == nil {
				return damagedAt(x.count + 2)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		x.add(key, size)
	}
}

// readEntry checks one line, of any length, in constant memory.
func readEntry(lines *bufio.Reader) (key string, size int64, sound bool, err error) {
	part, err := lines.ReadSlice('\n')
	want, key, _, ok := splitEntry(part)
	sum := crc32.ChecksumIEEE(part[min(len(part), sumDigits+1):])
	for size = int64(len(part)); errors.Is(err, bufio.ErrBufferFull); size += int64(len(part)) {
		part, err = lines.ReadSlice('\n')
		sum = crc32.Update(sum, crc32.IEEETable, part)
	}
	return key, size, ok && want == formatSum(sum), err
}
