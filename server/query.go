package server

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/corral-run/corral/runs"
)

// A query reads a request's parameters, and collects what is wrong with them.
type query struct {
	unread   url.Values
	problems []string
}

func (x *exchange) query() *query {
	values, err := url.ParseQuery(x.r.URL.RawQuery)
	q := &query{unread: values}
	if err != nil {
		q.complain("the query cannot be read: %.100s", err)
	}
	return q
}

func (q *query) text(name string) string {
	defer q.unread.Del(name)
	return q.unread.Get(name)
}

func (q *query) number(name string, byDefault, least, most int) int {
	text := q.text(name)
	if text == "" {
		return byDefault
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		q.complain("%s must be a whole number from %d to %d", name, least, most)
	}
	return n
}

func (q *query) flag(name string) bool {
	text := q.text(name)
	on, err := strconv.ParseBool(text)
	if text != "" && err != nil {
		q.complain("%s must be true or false", name)
	}
	return on
}

func (q *query) hour(name string, byDefault time.Time) time.Time {
	text := q.text(name)
	if text == "" {
		return byDefault
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil || !t.Truncate(time.Hour).Equal(t) {
		q.complain("%s must be a whole hour in UTC, such as 2027-01-01T00:00:00Z", name)
	}
	return t.UTC()
}

var allStates = []runs.State{runs.Running, runs.Waiting, runs.Interrupted, runs.Completed, runs.Errored, runs.Cancelled}

// states takes them repeated, or with commas between.
func (q *query) states(name string) (states []runs.State) {
	defer q.unread.Del(name)
	for state := range strings.FieldsFuncSeq(strings.Join(q.unread[name], ","), func(r rune) bool { return r == ',' }) {
		if states = append(states, runs.State(state)); !slices.Contains(allStates, runs.State(state)) {
			q.complain("%s must be one of %q", name, allStates)
			return nil
		}
	}
	return states
}

func (q *query) complain(format string, args ...any) {
	q.problems = append(q.problems, fmt.Sprintf(format, args...))
}

// err also refuses parameters that were not read, since a misspelt filter would give a wrong answer.
func (q *query) err() error {
	if len(q.unread) > 0 {
		q.complain("unknown parameters %.40q", slices.Sorted(maps.Keys(q.unread)))
	}
	if len(q.problems) == 0 {
		return nil
	}
	return refusal(http.StatusBadRequest, "%s", strings.Join(q.problems, "; "))
}

// linkNext gives the address of the next page: this one's, with one parameter
// changed. It is relative, so that it holds behind a proxy that adds a prefix.
func (x *exchange) linkNext(name, value string) {
	next := x.r.URL.Query()
	next.Set(name, value)
	x.w.Header().Set("Link", fmt.Sprintf(`<?%s>; rel="next"`, next.Encode()))
}
