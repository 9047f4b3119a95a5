package ralph

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/chars"
	"github.com/corral-run/corral/internal/wtf8"
)

// Report is what one round hands to the next. An unpaired UTF-16 surrogate in
// its text is kept as three bytes (WTF-8).
type Report struct {
	Status    Status   `json:"status"`
	Summary   string   `json:"summary"`
	Evidence  []string `json:"evidence"`
	NextSteps []string `json:"nextSteps"`
	Blocker   string   `json:"blocker"`
}

// String returns the report as JSON, the form in which it is handed on.
func (r *Report) String() string { return string(r.json()) }

func (r *Report) json() []byte {
	if r == nil {
		return []byte("null")
	}
	out := wtf8.AppendQuote([]byte(`{"status":`), string(r.Status))
	out = wtf8.AppendQuote(append(out, `,"summary":`...), r.Summary)
	out = appendList(append(out, `,"evidence":`...), r.Evidence)
	out = appendList(append(out, `,"nextSteps":`...), r.NextSteps)
	out = wtf8.AppendQuote(append(out, `,"blocker":`...), r.Blocker)
	return append(out, '}')
}

func appendList(out []byte, list []string) []byte {
	out = append(out, '[')
	for i, entry := range list {
		if i > 0 {
			out = append(out, ',')
		}
		out = wtf8.AppendQuote(out, entry)
	}
	return append(out, ']')
}

// size is what counts against the handoff limit.
func (r *Report) size() int { return chars.Len(r.String()) }

// readReport repeats the script's checks, since nothing from a guest is trusted.
func readReport(value gjson.Result, maxChars int) (*Report, error) {
	if !hasExactly(value, "status", "summary", "evidence", "nextSteps", "blocker") {
		return nil, errors.New("the report has the wrong keys")
	}
	valid := true
	text := func(v gjson.Result) string {
		if v.Type != gjson.String {
			valid = false
			return ""
		}
		s := wtf8.Unquote(v.Raw)
		valid = valid && s == strings.TrimFunc(s, isSpace)
		return s
	}
	list := func(v gjson.Result) []string {
		texts := []string{}
		for _, entry := range v.Array() {
			texts = append(texts, text(entry))
		}
		valid = valid && v.IsArray() && !slices.Contains(texts, "")
		return texts
	}
	r := &Report{
		Status:    Status(text(value.Get("status"))),
		Summary:   text(value.Get("summary")),
		Evidence:  list(value.Get("evidence")),
		NextSteps: list(value.Get("nextSteps")),
		Blocker:   text(value.Get("blocker")),
	}
	if !valid || r.Summary == "" || !r.fitsStatus() {
		return nil, errors.New("the report breaks the rules for its text or its status")
	}
	if size := r.size(); size > maxChars {
		return nil, fmt.Errorf("the report has %d characters, and maxHandoffChars is %d", size, maxChars)
	}
	return r, nil
}

func (r *Report) fitsStatus() bool {
	switch r.Status {
	case Continue:
		return len(r.NextSteps) > 0 && r.Blocker == ""
	case Complete:
		return len(r.Evidence) > 0 && len(r.NextSteps) == 0 && r.Blocker == ""
	case Blocked:
		return r.Blocker != ""
	}
	return false
}

func hasExactly(object gjson.Result, keys ...string) bool {
	var found []string
	for key := range object.ForEach {
		found = append(found, key.Str)
	}
	slices.Sort(found)
	slices.Sort(keys)
	return object.IsObject() && slices.Equal(found, keys)
}

// isSpace is the white space of JavaScript's trim, which unlike Go's takes in
// the byte order mark and leaves out NEL.
func isSpace(r rune) bool { return r == '\uFEFF' || r != '\u0085' && unicode.IsSpace(r) }
