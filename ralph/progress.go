package ralph

import (
	"encoding/json"

	"github.com/tidwall/gjson"
)

// Progress is how far a loop has come: its finished rounds, and the report of the
// last. It can be stored as JSON.
type Progress struct {
	Rounds int     `json:"rounds"`
	Report *Report `json:"report"`
}

// After returns the progress once a worker has given an answer. Only a report that
// is good under cfg finishes a round, and a dry run's never does.
func (p Progress) After(cfg Config, answer json.RawMessage) Progress {
	report, err := parseReport(gjson.ParseBytes(answer), cfg.TrimReports)
	if err != nil || report.check(cfg.WithDefaults().MaxHandoffChars) != nil || report.Summary == rehearsed {
		return p
	}
	return Progress{Rounds: p.Rounds + 1, Report: report}
}
