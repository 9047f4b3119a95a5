// Package legacy reads the journal and audit files in which corral kept its
// runs before it had a store.
package legacy

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"strconv"
	"strings"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/tool/audit"
)

// The parsers wrap one of these.
var (
	ErrDamaged = errors.New("it is damaged")
	ErrVersion = errors.New("it has a format that this version of corral cannot read")
)

func damagedAt(line int) error { return fmt.Errorf("%w at line %d", ErrDamaged, line) }

// A Journal has the answers of a run, and of those that resumed it.
type Journal struct {
	Seed    uint64
	Answers []Answer
}

// An Answer is a line of a journal.
type Answer struct {
	Offset int64 // of the line
	Key    string
	JSON   []byte
}

const journalMagic = "corral-journal "

// ParseJournal reads "corral-journal 1 SEED", and then a line "CRC KEY ANSWER"
// for each answer. It drops a last line that is torn.
func ParseJournal(text []byte) (j Journal, err error) {
	header, rest, whole := bytes.Cut(text, []byte("\n"))
	if !whole && strings.HasPrefix(journalMagic, string(header[:min(len(header), len(journalMagic))])) {
		return j, nil
	}
	if j.Seed, err = parseHeader(string(header)); err != nil {
		return j, err
	}
	offset := len(header) + 1
	for line := range bytes.Lines(rest) {
		answer, sound := parseAnswer(line)
		answer.Offset, offset = int64(offset), offset+len(line)
		if sound {
			j.Answers = append(j.Answers, answer)
		} else if offset < len(text) {
			return Journal{}, damagedAt(len(j.Answers) + 2)
		}
	}
	return j, nil
}

func parseHeader(line string) (seed uint64, err error) {
	var version int
	if n, _ := fmt.Sscanf(line, journalMagic+"%d %x", &version, &seed); n > 0 && version != 1 {
		return 0, ErrVersion
	}
	if line != fmt.Sprintf(journalMagic+"1 %016x", seed) {
		return 0, damagedAt(1)
	}
	return seed, nil
}

// parseAnswer checks the CRC-32 of what follows it, and undoes the escaping, which is a URL's.
func parseAnswer(line []byte) (a Answer, sound bool) {
	sum, rest, _ := bytes.Cut(line, []byte(" "))
	fields, whole := bytes.CutSuffix(rest, []byte("\n"))
	key, answer, found := bytes.Cut(fields, []byte(" "))
	if !whole || !found || string(sum) != fmt.Sprintf("%08x", crc32.ChecksumIEEE(rest)) {
		return a, false
	}
	plainKey, keyErr := url.PathUnescape(string(key))
	plain, err := url.PathUnescape(string(answer))
	return Answer{Key: plainKey, JSON: []byte(plain)}, keyErr == nil && err == nil
}

// A Pointer says whose journal a resumed run added to.
type Pointer struct {
	Journal string // a [FileName]
	Offset  int64  // at which the run's own answers begin
}

// ParsePointer reads "corral-pointer 1 JOURNAL OFFSET".
func ParsePointer(text []byte) (p Pointer, err error) {
	fields := strings.Fields(string(text))
	switch {
	case len(fields) < 2 || fields[0] != "corral-pointer":
	case fields[1] != "1":
		return p, ErrVersion
	case len(fields) == 4:
		if offset, err := strconv.ParseInt(fields[3], 10, 64); err == nil {
			return Pointer{fields[2], offset}, nil
		}
	}
	return p, ErrDamaged
}

// ParseRecords reads the JSON Lines of one run's audit record. It drops a last line that is torn.
func ParseRecords(text []byte, runID string) (records []audit.Record, err error) {
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var r audit.Record
		err := json.Unmarshal(line, &r)
		if r.Version > audit.Version {
			return nil, ErrVersion
		}
		if records = append(records, r); err != nil || r.RunID != runID || r.Tenant != records[0].Tenant || !plausible(r) {
			return nil, damagedAt(len(records))
		}
	}
	if err := audit.Validate(records); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return records, nil
}

// plausible checks what [audit.Validate] does not, and a store relies on.
func plausible(r audit.Record) bool {
	_, offset := r.Time.Zone()
	ended := r.StopReason == engine.Completed || r.StopReason == engine.Errored || r.StopReason == engine.Cancelled
	return offset == 0 && ended == (r.Type == audit.RunEnd)
}

// FileName returns the name that a run's journal or pointer has, less its
// extension. An id that might not suit every file system is hashed.
func FileName(runID string) string {
	if len(runID) <= 64 && strings.Trim(runID, "abcdefghijklmnopqrstuvwxyz0123456789-") == "" {
		return "run-" + runID
	}
	sum := sha256.Sum256([]byte(runID))
	return "run_" + hex.EncodeToString(sum[:20])
}
