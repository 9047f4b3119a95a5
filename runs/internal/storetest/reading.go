package storetest

import (
	"bytes"
	"math"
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
		"b":    {Skip: "start", Limit: 1},
	} {
		var got []byte
		for _, row := range s.rows(run.Key, filter) {
			got = append(got, row.Head...)
		}
		assert.Equal(s, want, string(got))
	}
}
