package storetest

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/runs"
)

const day = 24 * time.Hour

// prune removes all that is past some limits. A zero one is out of reach.
func (s suite) prune(keep runs.Retention) {
	s.Helper()
	keep.ContentAge, keep.RecordAge = cmp.Or(keep.ContentAge, 9999*day), cmp.Or(keep.RecordAge, 9999*day)
	keep.ContentBytes, keep.RecordCount = cmp.Or(keep.ContentBytes, 1<<40), cmp.Or(keep.RecordCount, 1<<30)
	keep.UsageAge = cmp.Or(keep.UsageAge, 9999*day)
	for range 1000 {
		more, err := s.store.Prune(s.Context(), keep)
		if require.NoError(s, err); !more {
			return
		}
	}
	s.Fatal("there is always more to prune")
}

// held spells a tenant's runs, the latest first, with brackets around those that have no content.
func (s suite) held(tenant string) string {
	s.Helper()
	found, total, err := s.store.List(s.Context(), runs.Filter{Tenant: tenant})
	require.NoError(s, err)
	assert.Len(s, found, total)
	var ids []string
	for _, run := range found {
		rows := s.rows(run.Key, runs.RowFilter{})
		require.Len(s, rows, 1)
		if assert.Equal(s, run.Resumable, rows[0].HasData); !run.Resumable {
			run.RunID = "(" + run.RunID + ")"
		}
		ids = append(ids, run.RunID)
	}
	return strings.Join(ids, " ")
}

// add creates runs that have 1000 bytes of content each.
func (s suite) add(all ...runs.Record) {
	s.Helper()
	for _, run := range all {
		s.create(run, Answer(strings.Repeat("x", 1000))...)
	}
}

func forgetting(s suite) {
	run := s.create(Record("t", "r", runs.Errored),
		runs.Row{Type: "call", Head: []byte("head"), Content: []byte("content"), Data: []byte("data")}, runs.Row{Type: "log", Content: []byte("words")})
	live := s.another().create(Record("t", "live", runs.Running), Answer("1")...)
	s.add(Record("u", "r", runs.Errored))
	before := s.rows(run.Key, runs.RowFilter{})

	assert.ErrorIs(s, s.store.Forget(s.Context(), []runs.Key{run.Key, live.Key}), runs.ErrInUse)
	assert.Equal(s, before, s.rows(run.Key, runs.RowFilter{}))

	require.NoError(s, s.store.Forget(s.Context(), []runs.Key{run.Key, run.Key, {Tenant: "t", ID: "unknown"}}))
	assert.Equal(s, []runs.Row{{Ref: before[0].Ref, Type: "call", Head: []byte("head")}}, s.rows(run.Key, runs.RowFilter{WithData: true}))
	run.Resumable = false
	assert.Equal(s, run, s.find(run.Key))
	assert.Equal(s, "r", s.held("u"))
}

func staleRefs(s suite) {
	run := s.create(Record("t", "r", runs.Completed), runs.Row{Type: "script", Content: []byte("c"), Data: []byte("mine")})
	ref := s.rows(run.Key, runs.RowFilter{})[0].Ref
	require.NoError(s, s.store.Forget(s.Context(), []runs.Key{run.Key}))
	s.add(Record("u", "r", runs.Running))
	_, err := s.store.Data(s.Context(), ref)
	assert.ErrorIs(s, err, runs.ErrNoContent)
}

func pruningByAge(s suite) {
	s.add(past("t", "a", day), past("t", "b", 31*day), past("t", "c", 366*day), past("u", "d", 400*day))
	long := past("t", "long", 40*day)
	long.State = runs.Running
	s.add(long)
	s.leave(long, runs.Completed)
	s.prune(runs.Retention{ContentAge: 30 * day, RecordAge: 365 * day})
	assert.Equal(s, "a (b) long", s.held("t"))
	assert.Empty(s, s.held("u"))
	s.prune(runs.Retention{RecordAge: 2 * day})
	assert.Equal(s, "a long", s.held("t"))
}

func pruningByShare(s suite) {
	s.add(past("small", "oldest", 20*day))
	for i := range 5 {
		s.add(past("large", strconv.Itoa(i), time.Duration(i)*day))
	}
	for i := range 3 {
		s.add(past("medium", strconv.Itoa(i), time.Duration(i)*day))
	}
	s.prune(runs.Retention{ContentBytes: 7500})
	assert.Equal(s, []string{"oldest", "0 1 2", "0 1 2 (3) (4)"}, []string{s.held("small"), s.held("medium"), s.held("large")})
	s.prune(runs.Retention{ContentBytes: 3500})
	assert.Equal(s, []string{"oldest", "0 (1) (2)", "0 (1) (2) (3) (4)"}, []string{s.held("small"), s.held("medium"), s.held("large")})
}

func pruningByCount(s suite) {
	for i := range 450 {
		run := Record("t", strconv.Itoa(i), runs.Running)
		s.add(run)
		s.leave(run, runs.Completed)
	}
	s.add(past("u", "a", day), past("u", "b", 2*day), past("u", "c", 3*day), past("u", "d", 4*day), Record("u", "live", runs.Running))
	require.NoError(s, s.store.Forget(s.Context(), []runs.Key{{Tenant: "u", ID: "a"}, {Tenant: "u", ID: "d"}}))
	s.prune(runs.Retention{RecordCount: 2})
	assert.Equal(s, "449 448", s.held("t"))
	assert.Equal(s, "live (a) b", s.held("u"))
}

func pruningWholeJournals(s suite) {
	retry := retryOf("first", Record("t", "retry", runs.Running))
	s.add(past("t", "first", 40*day), retry)
	s.leave(retry, runs.Errored)
	s.prune(runs.Retention{ContentAge: 30 * day, RecordAge: 35 * day})
	assert.Equal(s, "retry first", s.held("t"), "a retry makes its journal young again")

	s.add(past("t", "later", -time.Hour))
	s.prune(runs.Retention{ContentBytes: 2500})
	assert.Equal(s, "later (retry) (first)", s.held("t"))
	s.prune(runs.Retention{RecordCount: 2})
	assert.Equal(s, "later", s.held("t"))
}

// nothing is limits that every run is past.
var nothing = runs.Retention{ContentAge: -time.Hour, RecordAge: -time.Hour, ContentBytes: 1, RecordCount: 1}

func pruningSparesTheLive(s suite) {
	owner := s.another()
	claimed := retryOf("a", past("t", "b", 3*day))
	claimed.State = runs.Interrupted
	owner.add(past("t", "a", 4*day), claimed, past("t", "c", 2*day), retryOf("c", Record("t", "d", runs.Waiting)), past("t", "idle", day))
	_, err := owner.store.Claim(s.Context(), claimed.Key)
	require.NoError(s, err)
	s.prune(nothing)
	assert.Equal(s, "d c b a", s.held("t"))
}

func pruningTheAbandoned(s suite) {
	owner := s.another()
	killed := retryOf("first", past("t", "killed", 40*day))
	killed.State = runs.Running
	owner.add(past("t", "first", 50*day), killed)
	require.NoError(s, owner.store.Close())
	s.prune(runs.Retention{ContentAge: 30 * day})
	assert.Equal(s, "killed first", s.held("t"), "it was in use until just now")
	assert.Equal(s, []string{"killed"}, s.list(runs.Filter{Interrupted: true}))
	s.prune(nothing)
	assert.Empty(s, s.held("t"))
}

func pruningTogether(s suite) {
	for i := range 60 {
		s.add(past("t", strconv.Itoa(i), time.Duration(i)*day))
	}
	s.contest(func(owner runs.Store, _ int) bool {
		var err error
		for more := true; more && err == nil; {
			more, err = owner.Prune(s.Context(), runs.Retention{ContentAge: 99 * day, RecordAge: 99 * day, ContentBytes: 2500, RecordCount: 3})
		}
		return assert.NoError(s, err)
	})
	assert.Equal(s, "0 1 (2)", s.held("t"))
}
