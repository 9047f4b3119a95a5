package storetest

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

func ownership(s suite) {
	other := s.another()
	run := s.create(Record("t", "r", runs.Running))
	other.create(Record("t", "its-own", runs.Running))
	assert.Equal(s, runs.Running, other.find(run.Key).State)
	assert.ErrorIs(s, other.store.Append(s.Context(), run, Answer("1")), runs.ErrInUse)
	for _, claimant := range []suite{s, other} {
		_, err := claimant.store.Claim(s.Context(), run.Key)
		assert.ErrorIs(s, err, runs.ErrInUse)
	}

	s.leave(run, runs.Interrupted)
	assert.ErrorIs(s, s.store.Append(s.Context(), run, Answer("2")), runs.ErrInUse)
	claimed, err := other.store.Claim(s.Context(), run.Key)
	require.NoError(s, err)
	assert.Equal(s, run, claimed)
	assert.ErrorIs(s, s.store.Append(s.Context(), run, Answer("3")), runs.ErrInUse)

	other.leave(run, runs.Completed)
	assert.ErrorIs(s, other.store.Append(s.Context(), run, Answer("4")), runs.ErrInUse)
	_, err = s.store.Claim(s.Context(), run.Key)
	assert.ErrorIs(s, err, runs.ErrInUse)
	assert.Equal(s, runs.Completed, s.find(run.Key).State)
	assert.Empty(s, s.rows(run.Key, runs.RowFilter{}))
}

func interruption(s suite) {
	gone := s.another()
	s.create(Record("t", "live", runs.Running))
	s.leave(s.create(Record("t", "let-go", runs.Running)), runs.Interrupted)
	gone.leave(gone.create(Record("t", "ended", runs.Running)), runs.Completed)
	waiting := gone.create(Record("u", "waiting", runs.Waiting))
	nested := Record("t", "nested", runs.Running)
	nested.Unlisted = true
	gone.create(nested)
	require.NoError(s, gone.store.Close())

	assert.Equal(s, runs.Interrupted, s.find(waiting.Key).State)
	assert.Equal(s, runs.Interrupted, s.find(nested.Key).State)
	assert.ElementsMatch(s, []string{"waiting", "let-go"}, s.list(runs.Filter{Interrupted: true}))
	assert.Equal(s, []string{"waiting"}, s.list(runs.Filter{Tenant: "u", Interrupted: true}))
}

// contest has four goroutines of each of four owners try something at once, and returns how many succeeded.
func (s suite) contest(try func(owner runs.Store, i int) bool) int {
	var all sync.WaitGroup
	var won atomic.Int32
	owners := []Store{s.another().store, s.another().store, s.another().store, s.another().store}
	for i := range 16 {
		all.Go(func() {
			if try(owners[i%4], i) {
				won.Add(1)
			}
		})
	}
	all.Wait()
	return int(won.Load())
}

func (s suite) wonOrInUse(err error) bool {
	if err != nil {
		assert.ErrorIs(s, err, runs.ErrInUse)
	}
	return err == nil
}

func contestedClaim(s suite) {
	run := s.create(Record("t", "r", runs.Interrupted))
	assert.Equal(s, 1, s.contest(func(owner runs.Store, _ int) bool {
		_, err := owner.Claim(s.Context(), run.Key)
		return s.wonOrInUse(err)
	}))
}

func contestedRetry(s suite) {
	s.create(Record("t", "first", runs.Errored))
	assert.Equal(s, 1, s.contest(func(owner runs.Store, i int) bool {
		return s.wonOrInUse(owner.Create(s.Context(), retryOf("first", Record("t", strconv.Itoa(i), runs.Running)), nil))
	}))
}

func contestedReply(s suite) {
	run := s.create(Record("t", "r", runs.Waiting))
	assert.Equal(s, 1, s.contest(func(owner runs.Store, _ int) bool {
		posted, err := owner.Post(s.Context(), run.Key, runs.Row{Type: engine.EntryReply, Seq: 1, Data: []byte("yes")})
		return assert.NoError(s, err) && posted
	}))
	assert.Len(s, s.rows(run.Key, runs.RowFilter{}), 1)
}

// following reads on from the last ref that it saw, while the owner and another store both add rows.
func following(s suite) {
	const each = 60
	run, other := s.create(Record("t", "r", runs.Running)), s.another()
	var writing sync.WaitGroup
	var over atomic.Bool
	writing.Go(func() {
		for range each {
			assert.NoError(s, s.store.Append(s.Context(), run, Answer("1")))
		}
	})
	writing.Go(func() {
		for i := range each {
			_, err := other.store.Post(s.Context(), run.Key, runs.Row{Type: engine.EntryReply, Seq: i + 2, Data: []byte("yes")})
			assert.NoError(s, err)
		}
	})
	go func() { writing.Wait(); over.Store(true) }()
	var seen int
	for after, last := int64(0), false; !last; {
		last = over.Load()
		for _, row := range s.rows(run.Key, runs.RowFilter{After: after}) {
			after, seen = row.Ref, seen+1
		}
	}
	assert.Equal(s, 2*each, seen)
}

func endedContext(s suite) {
	ended, end := context.WithCancel(s.Context())
	end()
	run, idle := s.create(Record("t", "r", runs.Running)), s.create(Record("t", "idle", runs.Interrupted))
	assert.ErrorIs(s, s.store.Append(ended, run, Answer("1")), context.Canceled)
	assert.ErrorIs(s, s.store.Create(ended, Record("t", "new", runs.Running), nil), context.Canceled)
	_, err := s.store.Claim(ended, idle.Key)
	assert.ErrorIs(s, err, context.Canceled)
	assert.Empty(s, s.rows(run.Key, runs.RowFilter{}))
	assert.Equal(s, []string{"r"}, s.list(runs.Filter{Tenant: "t", States: []runs.State{runs.Running}}))
}

func endingIsNoInterruption(s suite) {
	var done atomic.Bool
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer done.Store(true)
	watcher.Go(func() {
		for !done.Load() {
			found, _, err := s.store.List(s.Context(), runs.Filter{Tenant: "t"})
			assert.NoError(s, err)
			for _, run := range found {
				assert.NotEqual(s, runs.Interrupted, run.State)
			}
		}
	})
	for i := range 20 {
		owner := s.another()
		owner.leave(owner.create(Record("t", strconv.Itoa(i), runs.Running)), runs.Completed)
		require.NoError(s, owner.store.Close())
	}
}

func oneRunAJournal(s suite) {
	first := s.create(Record("t", "first", runs.Running))
	second, third := retryOf("first", Record("t", "second", runs.Running)), retryOf("first", Record("t", "third", runs.Running))
	assert.ErrorIs(s, s.store.Create(s.Context(), second, nil), runs.ErrInUse)
	s.create(retryOf("first", Record("another tenant", "second", runs.Running)))
	s.leave(first, runs.Errored)
	s.leave(s.create(second), runs.Interrupted)
	assert.ErrorIs(s, s.store.Create(s.Context(), third, nil), runs.ErrInUse)

	third.State, third.Unlisted = runs.Interrupted, true // history may have several
	s.create(third)
	assert.Equal(s, []string{"third", "second", "first"}, s.list(runs.Filter{Tenant: "t", Journal: "first"}))
}

func signals(s suite) {
	other := s.another()
	signalled := func(owner suite) []runs.Key {
		keys, err := owner.store.Signalled(s.Context())
		require.NoError(s, err)
		return keys
	}
	run := s.create(Record("t", "r", runs.Running))
	s.create(Record("u", "r", runs.Running))
	require.NoError(s, other.store.Signal(s.Context(), run.Key))
	require.NoError(s, s.store.Append(s.Context(), run, nil))
	assert.Equal(s, []runs.Key{run.Key}, signalled(s))
	assert.Empty(s, signalled(other))

	s.leave(run, runs.Interrupted)
	claimed, err := other.store.Claim(s.Context(), run.Key)
	require.NoError(s, err)
	assert.True(s, claimed.Signalled)
	assert.Empty(s, signalled(s))
	assert.Equal(s, []runs.Key{run.Key}, signalled(other))
	other.leave(run, runs.Cancelled)
	assert.Empty(s, signalled(other))
}

func replies(s suite) {
	other := s.another()
	post := func(key runs.Key, seq int) bool {
		posted, err := other.store.Post(s.Context(), key, runs.Row{Type: engine.EntryReply, Seq: seq, Content: []byte("c"), Data: []byte("yes")})
		require.NoError(s, err)
		return posted
	}
	told := func(owner suite) []runs.Key {
		keys, err := owner.store.Posted(s.Context())
		require.NoError(s, err)
		return keys
	}
	run := s.create(Record("t", "r", runs.Waiting), Answer("1")...)
	assert.False(s, post(run.Key, 1), "that call has ended")
	assert.False(s, post(runs.Key{Tenant: "u", ID: "r"}, 2))
	assert.True(s, post(run.Key, 2))
	assert.False(s, post(run.Key, 2))
	assert.Empty(s, told(other))
	assert.Equal(s, []runs.Key{run.Key}, told(s))
	assert.Empty(s, told(s))

	s.leave(run, runs.Interrupted)
	assert.True(s, post(run.Key, 3))
	assert.Empty(s, told(s))
	assert.Len(s, s.rows(run.Key, runs.RowFilter{Types: []engine.EventType{engine.EntryReply}}), 2)
	assert.False(s, post(s.create(Record("t", "ended", runs.Completed)).Key, 1))
}

// A run that is recovered under other settings gives its calls' numbers to new ones.
func repliesToReusedNumbers(s suite) {
	run := s.create(Record("t", "r", runs.Waiting))
	ask := func() int64 {
		require.NoError(s, s.store.Append(s.Context(), run, []runs.Row{{Type: engine.EntryCall, Seq: 1}, {Type: engine.EventQuestion, Seq: 1}}))
		rows := s.rows(run.Key, runs.RowFilter{})
		return rows[len(rows)-1].Ref
	}
	post := func(question int64) bool {
		posted, err := s.store.Post(s.Context(), run.Key, runs.Row{Ref: question, Type: engine.EntryReply, Seq: 1, Data: []byte("yes")})
		require.NoError(s, err)
		return posted
	}
	assert.True(s, post(ask()))
	superseded, latest := ask(), ask()
	assert.Equal(s, []bool{false, true, false}, []bool{post(superseded), post(latest), post(latest)})
}

func overlap(s suite) {
	const writers, appends = 16, 10
	var all sync.WaitGroup
	for i := range writers {
		owner := s
		if i%4 == 0 {
			owner = s.another()
		}
		all.Go(func() {
			run := Record("t", fmt.Sprintf("run-%02d", i), runs.Running)
			assert.NoError(s, owner.store.Create(s.Context(), run, nil))
			for n := range appends {
				assert.NoError(s, owner.store.Append(s.Context(), run, Answer(strconv.Itoa(n))))
				assert.ErrorIs(s, owner.store.Create(s.Context(), run, Answer("refused")), runs.ErrExists)
				rows, err := s.store.Rows(s.Context(), run.Key, runs.RowFilter{WithData: true})
				if assert.NoError(s, err) && assert.Len(s, rows, n+1) {
					assert.Equal(s, strconv.Itoa(n), string(rows[n].Data))
				}
			}
		})
	}
	all.Wait()
}
