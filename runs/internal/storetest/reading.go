package storetest

import (
	"bytes"
	"crypto/rand"
	"math"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

func roundTrip(s suite) {
	const hostile = "'; DROP TABLE runs; -- \x00 é"
	run := Record("t", "r", runs.Running)
	run.Name, run.Seed, run.Fruitless = hostile, math.MaxUint64, 2
	run.Parent = engine.Parent{ID: hostile, Tenant: hostile, Dir: "/it's"}
	want := []runs.Row{
		{Type: "start", Head: []byte(hostile), Content: []byte("\xff\x00")},
		{Type: "call", Seq: 1, Content: []byte("c"), Data: bytes.Repeat([]byte("\xed\xa0\x80\x00"), 1<<18), HasData: true},
	}
	s.create(run, want[0])
	assert.Equal(s, run, s.find(run.Key))
	run.AgentsStarted = 1
	require.NoError(s, s.store.Append(s.Context(), run, want[1:]))

	other := s.another()
	assert.Equal(s, run, other.find(run.Key))
	got := other.rows(run.Key, runs.RowFilter{WithData: true})
	require.Len(s, got, 2)
	assert.True(s, 0 < got[0].Ref && got[0].Ref < got[1].Ref)
	want[0].Ref, want[1].Ref = got[0].Ref, got[1].Ref
	assert.Equal(s, want, got)

	data, err := other.store.Data(s.Context(), got[1].Ref)
	require.NoError(s, err)
	assert.Equal(s, want[1].Data, data)
	want[1].Data = nil
	assert.Equal(s, want, other.rows(run.Key, runs.RowFilter{}))
}

func uniqueIDs(s suite) {
	run := s.create(Record("t", "r", runs.Completed), Answer("mine")...)
	assert.ErrorIs(s, s.store.Create(s.Context(), Record("t", "r", runs.Running), Answer("again")), runs.ErrExists)
	_, err := s.store.Find(s.Context(), runs.Key{Tenant: "u", ID: "r"})
	assert.ErrorIs(s, err, runs.ErrNotFound)
	theirs := s.create(Record("u", "r", runs.Running))
	assert.Equal(s, run, s.find(run.Key))
	assert.Len(s, s.rows(run.Key, runs.RowFilter{}), 1)
	assert.Empty(s, s.rows(theirs.Key, runs.RowFilter{}))
}

func prefixes(s suite) {
	for _, id := range []string{"ab", "abc", "abd", "x1é"} {
		s.create(Record("t", id, runs.Running))
	}
	s.create(Record("u", "x2", runs.Running))
	for start, want := range map[string]string{"ab": "ab", "abc": "abc", "x": "x1é", "x1": "x1é"} {
		assert.Equal(s, want, s.find(runs.Key{Tenant: "t", ID: start}).Key.ID)
	}
	for start, want := range map[string]error{
		"a": runs.ErrAmbiguous, "": runs.ErrNotFound, "X": runs.ErrNotFound, "%": runs.ErrNotFound, "x_": runs.ErrNotFound, "x\x00": runs.ErrNotFound,
	} {
		_, err := s.store.Find(s.Context(), runs.Key{Tenant: "t", ID: start})
		assert.ErrorIs(s, err, want, "%q", start)
	}
}

func listing(s suite) {
	now := time.Now()
	add := func(id, dir string, age time.Duration) {
		run := Record("t", id, runs.Running)
		run.Started, run.Parent.Dir, run.Unlisted = now.Add(-age), dir, id == "nested"
		s.create(run)
	}
	add("c", "/one", time.Hour)
	add("b", "/two", time.Hour) // in the same instant
	add("d", "/two", 2*time.Hour)
	add("a", "/one", 0)
	add("nested", "/one", 0)
	s.create(Record("u", "theirs", runs.Running))

	assert.Equal(s, []string{"a", "b", "c", "d"}, s.list(runs.Filter{Tenant: "t"}))
	assert.Equal(s, []string{"a", "b"}, s.list(runs.Filter{Tenant: "t", Limit: 2}))
	assert.Equal(s, []string{"c", "d"}, s.list(runs.Filter{Tenant: "t", Before: "b"}))
	assert.Equal(s, []string{"a", "c"}, s.list(runs.Filter{Tenant: "t", Dir: "/one"}))
	assert.Equal(s, []string{"d"}, s.list(runs.Filter{Tenant: "t", Dir: "/two", Before: "b"}))
	assert.Empty(s, s.list(runs.Filter{Tenant: "nobody"}))
	assert.Empty(s, s.list(runs.Filter{}))

	_, total, err := s.store.List(s.Context(), runs.Filter{Tenant: "t", Limit: 1})
	require.NoError(s, err)
	assert.Equal(s, 4, total)
	_, _, err = s.store.List(s.Context(), runs.Filter{Tenant: "t", Before: "theirs"})
	assert.ErrorIs(s, err, runs.ErrNotFound)
}

func rowFilters(s suite) {
	run := s.create(Record("t", "r", runs.Running),
		runs.Row{Type: "start", Head: []byte("a")}, runs.Row{Type: "call", Seq: 1, Head: []byte("b")},
		runs.Row{Type: "call", Seq: 2, Head: []byte("c")}, runs.Row{Type: "step", Seq: 1, Head: []byte("d")})
	second := s.rows(run.Key, runs.RowFilter{})[1].Ref
	for want, filter := range map[string]runs.RowFilter{
		"abcd": {Types: []engine.EventType{}},
		"cd":   {After: second},
		"bd":   {Seq: 1},
		"ad":   {Types: []engine.EventType{"step", "start"}},
		"abc":  {Skip: "step"},
		"ab":   {MaxBytes: 2},
		"bcd":  {Skip: "start", MaxBytes: 99},
		"c":    {After: second, MaxBytes: 1, WithData: true},
		"b":    {Skip: "start", Limit: 1},
	} {
		var got []byte
		for _, row := range s.rows(run.Key, filter) {
			got = append(got, row.Head...)
		}
		assert.Equal(s, want, string(got))
	}
}

func listingByState(s suite) {
	gone := s.another()
	asking := func(id string) runs.Record {
		run := Record("t", id, runs.Waiting)
		run.OpenQuestions = 1
		return run
	}
	s.create(Record("t", "running", runs.Running))
	require.NoError(s, s.store.Append(s.Context(), asking(s.create(Record("t", "asks", runs.Running)).RunID), nil))
	s.leave(s.create(Record("t", "let-go", runs.Running)), runs.Interrupted)
	s.leave(s.create(asking("failed")), runs.Errored)
	s.create(Record("t", "done", runs.Completed))
	killed := gone.create(asking("killed"))
	require.NoError(s, gone.store.Close())

	in := func(states ...runs.State) []string { return s.list(runs.Filter{Tenant: "t", States: states}) }
	assert.Equal(s, []string{"asks"}, in(runs.Waiting))
	assert.Equal(s, []string{"asks", "running"}, in(runs.Running, runs.Waiting))
	assert.Equal(s, []string{"killed", "let-go"}, in(runs.Interrupted))
	assert.Equal(s, []string{"killed", "failed", "let-go"}, in(runs.Errored, runs.Interrupted))
	assert.Empty(s, in("no such\x00state"))
	assert.Equal(s, []string{"killed", "asks"}, s.list(runs.Filter{Tenant: "t", Asking: true}))
	assert.Equal(s, []string{"asks"}, s.list(runs.Filter{Tenant: "t", Asking: true, Before: "killed", Limit: 1}))

	s.prune(runs.Retention{}) // which takes the run from its dead owner
	assert.Equal(s, []string{"killed", "let-go"}, in(runs.Interrupted))
	_, err := s.store.Post(s.Context(), killed.Key, runs.Row{Type: engine.EntryReply, Seq: 1, Data: []byte("yes")})
	require.NoError(s, err)
	assert.Equal(s, []string{"asks"}, s.list(runs.Filter{Tenant: "t", Asking: true}))
	_, err = s.store.Claim(s.Context(), killed.Key)
	require.NoError(s, err)
	assert.Equal(s, []string{"killed", "running"}, in(runs.Running))
}

func searching(s suite) {
	for id, name := range map[string]string{"a1": "Nightly ÉTÉ review", "a2": "100% a_b\\", "b1": "ΟΔΟΣ\x00'"} {
		run := Record("t", id, runs.Running)
		run.Name = name
		s.create(run)
	}
	for search, want := range map[string]string{
		"y été R": "a1", "%": "a2", "_": "a2", "\\": "a2", "b1": "b1", "οδος\x00'": "b1", "1": "a2", "n%w": "", "\xff": "", "' OR 1 --": "",
	} {
		assert.Equal(s, want, strings.Join(s.list(runs.Filter{Tenant: "t", Search: search}), " "), "%q", search)
	}
	assert.Empty(s, s.list(runs.Filter{Tenant: "u", Search: "a"}))
}

func anyText(s suite) {
	const odd = "\\x41\x00\xed\xa0\x80\xff"
	now := time.Now()
	run := Record("t", "\\x41\x00é", runs.Running)
	run.Parent.Dir = odd + strings.Repeat(rand.Text(), 150)
	s.create(run, runs.Row{Type: "usage", Head: []byte("h"), Spent: &runs.Spending{Usage: engine.Usage{Model: odd, InputTokens: 1}, Time: now}})
	assert.Equal(s, run, s.find(run.Key))
	assert.Equal(s, []string{run.Key.ID}, s.list(runs.Filter{Tenant: "t", Dir: run.Parent.Dir}))
	assert.Equal(s, []engine.Usage{{Model: odd, InputTokens: 1}}, s.usage("t", now.Add(-day), now.Add(day)))
}

func (s suite) usage(tenant string, from, to time.Time) []engine.Usage {
	s.Helper()
	usage, err := s.store.Usage(s.Context(), tenant, from, to)
	require.NoError(s, err)
	return usage
}

func ledger(s suite) {
	hour := time.Now().Truncate(time.Hour).Add(-10 * day)
	spent := func(model string, n int64, after time.Duration) runs.Row {
		usage := engine.Usage{Model: model, InputTokens: 4 * n, OutputTokens: 3 * n, CachedTokens: 2 * n, Cost: engine.Money(n)}
		return runs.Row{Type: "usage", Head: []byte("h"), Spent: &runs.Spending{Usage: usage, Time: hour.Add(after)}}
	}
	sum := func(model string, n int64) engine.Usage { return spent(model, n, 0).Spent.Usage }
	other := s.another()
	run := s.create(Record("t", "r", runs.Running), spent("b", 1, 0), spent("b", 2, 59*time.Minute), spent("a", 4, time.Hour))
	require.NoError(s, s.store.Append(s.Context(), run, []runs.Row{spent("b", 8, time.Minute), spent("", 16, 9*day)}))
	other.create(Record("t", "nested", runs.Completed), spent("b", 32, 0))
	require.NoError(s, other.store.Charge(s.Context(), "u", []runs.Spending{*spent("b", 64, 0).Spent}))
	require.Error(s, other.store.Append(s.Context(), run, []runs.Row{spent("b", 128, 0)}))
	require.Error(s, other.store.Create(s.Context(), run, []runs.Row{spent("b", 256, 0)}))
	s.leave(run, runs.Errored)
	s.prune(nothing)
	require.Empty(s, s.held("t"))

	assert.Equal(s, []engine.Usage{sum("b", 43)}, s.usage("t", hour, hour.Add(time.Hour)))
	assert.Equal(s, []engine.Usage{sum("", 16), sum("a", 4)}, s.usage("t", hour.Add(time.Hour), time.Now()))
	assert.Equal(s, []engine.Usage{sum("b", 64)}, s.usage("u", hour, time.Now()))
	s.prune(runs.Retention{UsageAge: 5 * day})
	assert.Equal(s, []engine.Usage{sum("", 16)}, s.usage("t", time.Time{}, time.Now()))
}
