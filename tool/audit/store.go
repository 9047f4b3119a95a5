package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

const extension = ".jsonl"

var runIDPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)

// A Store is a [Sink] that keeps each run in a JSON Lines file of its own, in a
// folder for its tenant, readable only by the user. Processes may share one.
type Store struct {
	dir string
}

// NewStore returns the store in dir, which is made when first written to.
func NewStore(dir string) *Store { return &Store{dir: dir} }

// Append implements [Sink]. A record survives a killed process, but is not
// synced against a power cut.
func (s *Store) Append(r Record) error {
	path, err := s.path(r.Tenant, r.RunID)
	if err != nil {
		return err
	}
	line, err := json.Marshal(r)
	if err != nil {
		return err
	}
	// Only run-start creates, so no run adds to another's file or revives a deleted one.
	flags := os.O_WRONLY | os.O_APPEND
	if r.Type == RunStart {
		flags |= os.O_CREATE | os.O_EXCL
	}
	file, err := os.OpenFile(path, flags, 0o600)
	if r.Type == RunStart && errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			file, err = os.OpenFile(path, flags, 0o600)
		}
	}
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	return errors.Join(err, file.Close())
}

// Records returns a run's valid records, without a torn last line. For a run
// that the tenant does not have, the error matches [fs.ErrNotExist].
func (s *Store) Records(tenant, runID string) ([]Record, error) {
	data, err := s.read(tenant, runID)
	if err != nil {
		return nil, err
	}
	return decode(data, runID)
}

// Delete removes a run's records. Its error for an unknown run is that of [Store.Records].
func (s *Store) Delete(tenant, runID string) error {
	path, err := s.path(tenant, runID)
	if err != nil {
		return err
	}
	return orUnknown(os.Remove(path), runID)
}

// read returns the whole lines of a run's file.
func (s *Store) read(tenant, runID string) ([]byte, error) {
	path, err := s.path(tenant, runID)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	return data[:bytes.LastIndexByte(data, '\n')+1], orUnknown(err, runID)
}

func decode(data []byte, runID string) ([]Record, error) {
	var records []Record
	for line := range bytes.Lines(data) {
		var r Record
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, fmt.Errorf("the record of run %s is damaged at line %d: %w", runID, len(records)+1, err)
		}
		if r.RunID != runID {
			return nil, fmt.Errorf("the record of run %s is damaged at line %d: it is another run's", runID, len(records)+1)
		}
		records = append(records, r)
	}
	if err := Validate(records); err != nil {
		return nil, fmt.Errorf("the record of run %s cannot be read: %w", runID, err)
	}
	return records, nil
}

func (s *Store) path(tenant, runID string) (string, error) {
	if len(runID) > 128 || !runIDPattern.MatchString(runID) {
		return "", unknownRunError(fmt.Sprintf("%.60q is not a run id", runID))
	}
	return filepath.Join(s.tenantDir(tenant), runID+extension), nil
}

// tenantDir hashes the name, which may hold anything, or differ from another only in case.
func (s *Store) tenantDir(tenant string) string {
	sum := sha256.Sum256([]byte(tenant))
	return filepath.Join(s.dir, hex.EncodeToString(sum[:16]))
}

type unknownRunError string

func (e unknownRunError) Error() string { return string(e) }
func (unknownRunError) Unwrap() error   { return fs.ErrNotExist }

func orUnknown(err error, runID string) error {
	if errors.Is(err, fs.ErrNotExist) {
		return unknownRunError("there is no record of a run " + runID)
	}
	return err
}
