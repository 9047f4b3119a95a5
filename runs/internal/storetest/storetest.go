// Package storetest checks a store against the contract of [runs.Store].
package storetest

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/runs"
)

// A Store can be closed, which must let go of its runs at once.
type Store interface {
	runs.Store
	io.Closer
}

// A Database makes an empty database for a test, and returns a function that opens it as a new owner.
type Database func(t *testing.T) (open func() Store)

// Run runs the suite.
func Run(t *testing.T, database Database) {
	for name, test := range map[string]func(suite){
		"a run comes back as it was stored":                 roundTrip,
		"an id is used once in a tenant":                    uniqueIDs,
		"the start of an id finds a run":                    prefixes,
		"only the owner appends":                            ownership,
		"a closed store's runs are interrupted":             interruption,
		"one of many claims wins":                           contestedClaim,
		"a run that ends is never seen interrupted":         endingIsNoInterruption,
		"a journal has one run that has not ended":          oneRunAJournal,
		"lists are paged and narrowed":                      listing,
		"lists are narrowed by state":                       listingByState,
		"lists are searched":                                searching,
		"any bytes in a name are kept":                      anyText,
		"the ledger outlives its runs":                      ledger,
		"of many retries one begins":                        contestedRetry,
		"of many replies one is posted":                     contestedReply,
		"a follower misses no row":                          following,
		"a write under an ended context is refused":         endedContext,
		"stores prune side by side":                         pruningTogether,
		"rows are filtered":                                 rowFilters,
		"signals reach the owner":                           signals,
		"a call gets one reply, and its owner is told once": replies,
		"a reply is to one question":                        repliesToReusedNumbers,
		"forgetting keeps the record":                       forgetting,
		"a ref is never given twice":                        staleRefs,
		"readers and writers overlap":                       overlap,
		"pruning goes by age":                               pruningByAge,
		"pruning goes by fair shares":                       pruningByShare,
		"pruning counts each tenant's records":              pruningByCount,
		"pruning takes a journal whole":                     pruningWholeJournals,
		"pruning spares live runs' journals":                pruningSparesTheLive,
		"pruning reaches the runs of a dead owner":          pruningTheAbandoned,
	} {
		t.Run(name, func(t *testing.T) {
			open := database(t)
			test(suite{T: t, open: open}.another())
		})
	}
}

// A suite is one test, as one owner.
type suite struct {
	*testing.T
	store Store
	open  func() Store
}

// another returns the same test as a new owner.
func (s suite) another() suite {
	s.store = s.open()
	s.Cleanup(func() { s.store.Close() })
	return s
}

// Record returns a run that keeps its content, and began a journal just now.
func Record(tenant, id string, state runs.State) runs.Record {
	return runs.Record{
		Key: runs.Key{Tenant: tenant, ID: id}, Journal: id,
		Summary: runs.Summary{RunID: id, State: state, Started: time.Now().UTC(), Resumable: true},
	}
}

// Answer returns one row, with a head and with data.
func Answer(data string) []runs.Row {
	return []runs.Row{{Type: "call-end", Seq: 1, Head: []byte("head"), Data: []byte(data)}}
}

// past returns a run that completed some time ago.
func past(tenant, id string, age time.Duration) runs.Record {
	run := Record(tenant, id, runs.Completed)
	run.Started = run.Started.Add(-age)
	run.Ended, run.Used = run.Started, run.Started
	return run
}

func retryOf(journal string, run runs.Record) runs.Record {
	run.Journal = journal
	return run
}

func (s suite) create(run runs.Record, rows ...runs.Row) runs.Record {
	s.Helper()
	require.NoError(s, s.store.Create(s.Context(), run, rows))
	return run
}

func (s suite) leave(run runs.Record, state runs.State) {
	s.Helper()
	run.State = state
	require.NoError(s, s.store.Append(s.Context(), run, nil))
}

func (s suite) find(key runs.Key) runs.Record {
	s.Helper()
	run, err := s.store.Find(s.Context(), key)
	require.NoError(s, err)
	return run
}

func (s suite) list(filter runs.Filter) (ids []string) {
	s.Helper()
	found, _, err := s.store.List(s.Context(), filter)
	require.NoError(s, err)
	for _, run := range found {
		ids = append(ids, run.Key.ID)
	}
	return ids
}

func (s suite) rows(key runs.Key, filter runs.RowFilter) []runs.Row {
	s.Helper()
	rows, err := s.store.Rows(s.Context(), key, filter)
	require.NoError(s, err)
	return rows
}
