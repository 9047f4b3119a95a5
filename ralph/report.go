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

// MarshalJSON keeps unpaired surrogates, which encoding/json would replace.
func (r *Report) MarshalJSON() ([]byte, error) { return r.json(), nil }

// UnmarshalJSON reads what MarshalJSON wrote.
func (r *Report) UnmarshalJSON(data []byte) error {
	read, err := parseReport(gjson.ParseBytes(data), false)
	if err == nil {
		*r = *read
	}
	return err
}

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

// parseReport reads an object that has a report's keys and types.
func parseReport(value gjson.Result, trim bool) (*Report, error) {
	valid := hasExactly(value, "status", "summary", "evidence", "nextSteps", "blocker")
	text := func(v gjson.Result) string {
		if v.Type != gjson.String {
			valid = false
			return ""
		}
		if trim {
			return trimSpace(wtf8.Unquote(v.Raw))
		}
		return wtf8.Unquote(v.Raw)
	}
	list := func(v gjson.Result) []string {
		texts := []string{}
		for _, entry := range v.Array() {
			texts = append(texts, text(entry))
		}
		valid = valid && v.IsArray()
		return texts
	}
	r := &Report{
		Status:    Status(text(value.Get("status"))),
		Summary:   text(value.Get("summary")),
		Evidence:  list(value.Get("evidence")),
		NextSteps: list(value.Get("nextSteps")),
		Blocker:   text(value.Get("blocker")),
	}
	if !valid {
		return nil, errors.New("the report has the wrong keys or types")
	}
	return r, nil
}

// check repeats the script's checks, for reports that come from a guest or a log.
func (r *Report) check(maxChars int) error {
	texts := slices.Concat([]string{r.Summary}, r.Evidence, r.NextSteps)
	untidy := func(text string) bool { return text != trimSpace(text) }
	if slices.Contains(texts, "") || slices.ContainsFunc(append(texts, r.Blocker), untidy) || !r.fitsStatus() {
		return errors.New("the report breaks the rules for its text or its status")
	}
	if size := r.size(); size > maxChars {
		return fmt.Errorf("the report has %d characters, and maxHandoffChars is %d", size, maxChars)
	}
	return nil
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

// trimSpace is JavaScript's trim, which unlike Go's takes in the byte order mark
// and leaves out NEL.
func trimSpace(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return r == '\uFEFF' || r != '\u0085' && unicode.IsSpace(r) })
}
