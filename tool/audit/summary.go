package audit

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/corral-run/corral/engine"
)

// Summary is a run at a glance.
type Summary struct {
	RunID       string    `json:"runId"`
	Name        string    `json:"name"`
	ResumedFrom string    `json:"resumedFrom,omitzero"`
	Started     time.Time `json:"started,omitzero"`
	// Ended and StopReason are zero for a run that is going on, or was killed.
	Ended         time.Time         `json:"ended,omitzero"`
	StopReason    engine.StopReason `json:"stopReason,omitzero"`
	Code          engine.Code       `json:"code,omitzero"`
	Status        string            `json:"status,omitzero"`
	AgentsStarted int               `json:"agentsStarted"`
	AgentsFailed  int               `json:"agentsFailed"`
	Usage         engine.Usage      `json:"usage,omitzero"`
	// Damage says why [Store.List] could not read the run.
	Damage string `json:"damage,omitzero"`
}

// Summarize sums up the records of one run.
func Summarize(records []Record) Summary {
	var s Summary
	for _, r := range records {
		switch r.Type {
		case RunStart:
			s.RunID, s.Name, s.ResumedFrom, s.Started = r.RunID, r.Name, r.ResumedFrom, r.Time
		case AgentStart:
			s.AgentsStarted++
		case AgentEnd:
			s.Usage = s.Usage.Add(r.Usage)
			if r.Outcome == engine.OutcomeFailed {
				s.AgentsFailed++
			}
		case RunEnd:
			s.Ended, s.StopReason, s.Code, s.Status = r.Time, r.StopReason, r.Code, r.Status
			s.AgentsStarted, s.AgentsFailed, s.Usage = r.AgentsStarted, r.AgentsFailed, r.Usage
		}
	}
	return s
}

// List sums up the tenant's most recently active runs, latest start first, and
// says how many it has in all. It opens at most limit files; 0 is no limit.
func (s *Store) List(tenant string, limit int) (runs []Summary, total int, err error) {
	ids, err := s.byActivity(tenant)
	if err != nil {
		return nil, 0, err
	}
	total = len(ids)
	if limit > 0 {
		ids = ids[:min(limit, total)]
	}
	runs = make([]Summary, 0, len(ids))
	for _, id := range ids {
		summary, err := s.summarize(tenant, id)
		if errors.Is(err, fs.ErrNotExist) {
			total--
			continue
		}
		if summary.RunID = id; err != nil {
			summary.Damage = err.Error()
		}
		runs = append(runs, summary)
	}
	slices.SortStableFunc(runs, func(a, b Summary) int { return b.Started.Compare(a.Started) })
	return runs, total, nil
}

// byActivity returns a tenant's run ids, the last written to first.
func (s *Store) byActivity(tenant string) ([]string, error) {
	entries, err := os.ReadDir(s.tenantDir(tenant))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	type file struct {
		id      string
		written int64
	}
	files := make([]file, 0, len(entries))
	for _, entry := range entries {
		id, ours := strings.CutSuffix(entry.Name(), extension)
		if info, err := entry.Info(); ours && err == nil && info.Mode().IsRegular() {
			files = append(files, file{id, info.ModTime().UnixNano()})
		}
	}
	slices.SortFunc(files, func(a, b file) int { return cmp.Compare(b.written, a.written) })
	ids := make([]string, len(files))
	for i, f := range files {
		ids[i] = f.id
	}
	return ids, nil
}

// summarize decodes only the first and last lines of a run that has ended.
func (s *Store) summarize(tenant, runID string) (Summary, error) {
	data, err := s.read(tenant, runID)
	if err != nil || len(data) == 0 {
		return Summary{}, err
	}
	first := data[:bytes.IndexByte(data, '\n')+1]
	last := data[bytes.LastIndexByte(data[:len(data)-1], '\n')+1:]
	records, err := decode(slices.Concat(first, last), runID)
	if err != nil || records[1].Type != RunEnd {
		records, err = decode(data, runID)
	}
	return Summarize(records), err
}
