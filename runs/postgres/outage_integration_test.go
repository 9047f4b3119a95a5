//go:build integration

package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/pgtest"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/internal/storetest"
)

// shortLease is for a store that is meant to lose it. The others must not, however loaded the machine is.
const shortLease, longLease = 4 * time.Second, time.Minute

// lossyContract is the whole contract, while commits and their acknowledgements go missing.
func lossyContract(t *testing.T, c *pgtest.Cluster) {
	const readyAndIdle = "Z\x00\x00\x00\x05I" // with which the server ends its answer to a commit
	changed := regexp.MustCompile(`(COMMIT|(INSERT 0|UPDATE) \d+)\x00`)
	var acks, requests, lastLoss atomic.Int64
	lose := func(fromServer bool, piece []byte) bool {
		if fromServer {
			return bytes.HasSuffix(piece, []byte(readyAndIdle)) && changed.Match(piece) && acks.Add(1)%7 == 0
		}
		committed := acks.Load() // a long transaction must get through in the end
		return requests.Add(1)%53 == 0 && lastLoss.Swap(committed) != committed
	}
	storetest.Run(t, func(t *testing.T) func() storetest.Store {
		url := c.Database(t)
		require.NoError(t, open(t, url, longLease).Close()) // Open does not try again if setting up breaks off
		p := newProxy(t, c, url)
		p.meddle.Store(&lose)
		return func() storetest.Store { return open(t, p.url, longLease) }
	})
	assert.Greater(t, acks.Load(), int64(1000))
}

// A world has the agents of all replicas. They echo their prompts, and "hang" waits for the gate.
type world struct {
	gate chan struct{}
	mu   sync.Mutex
	log  []string
}

func newWorld() *world { return &world{gate: make(chan struct{})} }

func (w *world) note(words ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log = append(w.log, strings.Join(words, " "))
}

func (w *world) seen() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.log)
}

func (w *world) await(t *testing.T, n int) {
	t.Helper()
	soon(t, func() bool { return len(w.seen()) >= n })
}

func soon(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 5*time.Millisecond)
}

type agents struct {
	*world
	replica string
}

func (agents) Capabilities() engine.Capabilities { return engine.Capabilities{Usage: true} }

func (a agents) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	return engine.ChildFunc(func() (engine.AgentResult, error) {
		if a.note(a.replica, "starts", req.Prompt); req.Prompt == "hang" {
			select {
			case <-a.gate:
			case <-ctx.Done():
				a.note(a.replica, "stops", req.Prompt)
				return engine.AgentResult{}, ctx.Err()
			}
		}
		req.ReportUsage(engine.Usage{OutputTokens: 1})
		return engine.AgentResult{Text: req.Prompt}, nil
	}), nil
}

func (w *world) replica(t *testing.T, name string, cfg runs.Config) *runs.Manager {
	cfg.Logger = slog.New(slog.DiscardHandler)
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"test": agents{w, name}}, Logger: cfg.Logger})
	require.NoError(t, err)
	m := runs.New(eng, cfg)
	t.Cleanup(func() { m.Close(); eng.Close() })
	return m
}

func serve(t *testing.T, m *runs.Manager) {
	var serving sync.WaitGroup
	serving.Go(func() { m.Serve(t.Context()) })
	t.Cleanup(serving.Wait)
}

const steps = `return [await agent('a'), await agent('hang'), await agent('b')].join()`

func start(t *testing.T, m *runs.Manager, req runs.Request) {
	t.Helper()
	_, err := m.Start(t.Context(), req)
	require.NoError(t, err)
}

func value(t *testing.T, m *runs.Manager, id string) string {
	t.Helper()
	fin, err := m.Wait(t.Context(), "", id)
	require.NoError(t, errors.Join(err, fin.Err))
	assert.Empty(t, fin.Notes)
	return string(fin.Value)
}

func cutOff(t *testing.T, c *pgtest.Cluster) {
	url, w := c.Database(t), newWorld()
	p := newProxy(t, c, url)
	first := w.replica(t, "first", runs.Config{Store: open(t, p.url, shortLease)})
	second := w.replica(t, "second", runs.Config{Store: open(t, url, 2*shortLease)})
	req, ends := storetest.Request("r", steps), make(chan runs.Finished, 2)
	req.OnEnd = func(fin runs.Finished) { ends <- fin }
	start(t, first, req)
	w.await(t, 2)
	serve(t, second)

	p.freeze()
	w.await(t, 4)
	assert.ErrorIs(t, first.Healthy(t.Context()), runs.ErrUnavailable)
	_, err := first.Start(t.Context(), storetest.Request("refused", steps))
	assert.ErrorIs(t, err, runs.ErrUnavailable)
	p.thaw()
	soon(t, func() bool { return first.Healthy(t.Context()) == nil })
	assert.Empty(t, ends)

	close(w.gate)
	assert.Equal(t, `"a,hang,b"`, value(t, first, "r"))
	assert.Equal(t, runs.Interrupted, (<-ends).State(), "only the replica that ended it is told so")
	assert.Equal(t, []string{"first starts a", "first starts hang", "first stops hang", "second starts hang", "second starts b"}, w.seen())
}

// longOutage has no other replica, and no Serve.
func longOutage(t *testing.T, c *pgtest.Cluster) {
	p, w := newProxy(t, c, c.Database(t)), newWorld()
	store := open(t, p.url, shortLease)
	m := w.replica(t, "it", runs.Config{Store: store, UnloadAfter: time.Millisecond})
	asking, bare := storetest.Request("asks", `return ask('well?')`), storetest.Request("bare", `await agent('hang')`)
	asking.Ask, bare.NoContent = true, true
	start(t, m, asking)
	asking.ID = "cancelled"
	start(t, m, asking)
	soon(t, func() bool {
		waiting, _, err := m.List(t.Context(), "", runs.ListOptions{States: []runs.State{runs.Waiting}})
		return err == nil && len(waiting) == 2
	})
	start(t, m, bare)
	var running sync.WaitGroup
	running.Go(func() {
		fin, err := m.Run(t.Context(), storetest.Request("r", steps))
		assert.NoError(t, err)
		assert.Equal(t, `"a,hang,b"`, string(fin.Value))
	})
	w.await(t, 3)

	lease := store.Lease()
	p.freeze()
	<-lease.Done()
	w.await(t, 5)
	close(w.gate)
	p.thaw()
	soon(t, func() bool { return m.Healthy(t.Context()) == nil })
	require.NoError(t, m.Answer(t.Context(), "", "asks", 0, []byte(`"yes"`)))
	require.NoError(t, m.Cancel(t.Context(), "", "cancelled"))
	running.Wait()
	assert.Equal(t, `"yes"`, value(t, m, "asks"))
	for id, want := range map[string]runs.State{"cancelled": runs.Cancelled, "bare": runs.Interrupted} {
		fin, err := m.Wait(t.Context(), "", id)
		require.NoError(t, err)
		assert.Equal(t, want, fin.State())
	}
	assert.Equal(t, []string{"it starts hang", "it starts b"}, w.seen()[5:])
}

// backlogs has an answer come while the store is cut off. Its write is lost, or else only the answer to that.
func backlogs(t *testing.T, c *pgtest.Cluster) {
	for name, want := range map[string]struct {
		committed, another, noContent bool
		hangs                         int
	}{
		"lost":                           {hangs: 1},
		"committed":                      {committed: true, hangs: 1},
		"lost, and taken elsewhere":      {another: true, hangs: 2},
		"committed, and taken elsewhere": {committed: true, another: true, hangs: 2},
		"lost, with no journal":          {noContent: true, hangs: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, w := c.Database(t), newWorld()
			p := newProxy(t, c, url)
			store := open(t, p.url, shortLease)
			m, req := w.replica(t, "it", runs.Config{Store: store}), storetest.Request("r", `await agent('a'); return agent('hang')`)
			req.NoContent = want.noContent
			start(t, m, req)
			soon(t, func() bool { // after which it writes nothing until the answer comes
				rec, err := m.Find(t.Context(), "", "r")
				return err == nil && rec.AgentsStarted == 2
			})
			other := w.replica(t, "it", runs.Config{Store: open(t, url, 2*shortLease)})
			lease := store.Lease()
			p.meddle.Store(new(func(fromServer bool, _ []byte) bool {
				if lease.Err() != nil || fromServer != want.committed {
					return false
				}
				p.freeze()
				return true
			}))
			close(w.gate)
			<-lease.Done()
			if want.another {
				serve(t, other)
				w.await(t, 3)
			}
			p.thaw()

			if !want.noContent {
				assert.Equal(t, `"hang"`, value(t, m, "r"))
			}
			assert.Len(t, w.seen(), 1+want.hangs)
			var ledger []engine.Usage
			soon(t, func() bool {
				ledger, _ = other.Usage(t.Context(), "", time.Time{}, time.Now().Add(time.Hour))
				return len(ledger) > 0 && ledger[0].Total() > int64(want.hangs)
			})
			assert.EqualValues(t, 1+want.hangs, ledger[0].Total())
		})
	}
}

func staleWrite(t *testing.T, c *pgtest.Cluster) {
	url := c.Database(t)
	p := newProxy(t, c, url)
	paused, other, run := open(t, p.url, shortLease), open(t, url, 2*shortLease), storetest.Record("t", "r", runs.Running)
	require.NoError(t, paused.Create(t.Context(), run, nil))
	require.NoError(t, paused.Append(t.Context(), run, storetest.Answer("in time")))
	p.freeze()
	appended := make(chan error)
	go func() { appended <- paused.Append(t.Context(), run, storetest.Answer("stale")) }() // the proxy holds it until the run has gone
	soon(t, func() bool { _, err := other.Claim(t.Context(), run.Key); return err == nil })
	p.thaw()
	assert.ErrorIs(t, <-appended, runs.ErrUnavailable)
	soon(t, func() bool { return paused.Lease().Err() == nil })
	assert.ErrorIs(t, paused.Append(t.Context(), run, storetest.Answer("as a new owner")), runs.ErrInUse)
	rows, err := other.Rows(t.Context(), run.Key, runs.RowFilter{})
	require.NoError(t, err)
	assert.Len(t, rows, 1)
}

func frozenWithLocks(t *testing.T, c *pgtest.Cluster) {
	url := c.Database(t)
	// Ending another's session must need no privilege, nor must the tables need more than their schema.
	query(t, url, fmt.Sprintf(`CREATE ROLE plain LOGIN PASSWORD '%s'; CREATE SCHEMA corral AUTHORIZATION plain`, c.Password))
	url = strings.Replace(url, "//corral:", "//plain:", 1)
	p := newProxy(t, c, url)
	owner, frozen, run := open(t, url, 2*shortLease), open(t, p.url, longLease), storetest.Record("t", "r", runs.Running)
	require.NoError(t, owner.Create(t.Context(), run, nil))
	locked, posted := make(chan struct{}), make(chan bool)
	freeze := sync.OnceFunc(func() { p.freeze(); close(locked) })
	p.meddle.Store(new(func(fromServer bool, piece []byte) bool {
		if fromServer && bytes.Contains(piece, []byte("UPDATE 1\x00")) {
			freeze()
		}
		return false
	}))
	go func() {
		ok, err := frozen.Post(t.Context(), run.Key, runs.Row{Type: engine.EntryReply, Seq: 2, Data: []byte("yes")})
		posted <- assert.NoError(t, err) && ok
	}()
	<-locked
	require.NoError(t, owner.Append(owner.Lease(), run, storetest.Answer("1")))
	p.thaw()
	assert.True(t, <-posted)
	rows, err := owner.Rows(t.Context(), run.Key, runs.RowFilter{})
	require.NoError(t, err)
	assert.Len(t, rows, 2)
}

func restarts(t *testing.T, c *pgtest.Cluster) {
	const count, calls = 10, 60
	w := newWorld()
	m := w.replica(t, "it", runs.Config{Store: open(t, c.Database(t), longLease)})
	for i := range count {
		start(t, m, storetest.Request(fmt.Sprint(i), fmt.Sprintf(`let n = 0; while (n < %d) await agent('' + n++); await agent('hang'); return n`, calls)))
	}
	for i, stop := range []func() error{c.Stop, c.Crash} {
		w.await(t, (i+1)*count*calls/3)
		require.NoError(t, stop())
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		err := m.Healthy(ctx)
		cancel()
		assert.ErrorIs(t, err, runs.ErrUnavailable)
		assert.NotContains(t, fmt.Sprint(err), "127.0.0.1")
		require.NoError(t, c.Start())
	}
	close(w.gate)
	for i := range count {
		assert.Equal(t, fmt.Sprint(calls), value(t, m, fmt.Sprint(i)))
	}
	assert.Len(t, w.seen(), count*(calls+1))
	ledger, err := m.Usage(t.Context(), "", time.Time{}, time.Now().Add(time.Hour))
	require.NoError(t, err)
	assert.Equal(t, []engine.Usage{{OutputTokens: count * (calls + 1)}}, ledger)
}

func handOver(t *testing.T, c *pgtest.Cluster) {
	const count = 300
	url, w := c.Database(t), newWorld()
	leaving := w.replica(t, "leaving", runs.Config{Store: open(t, url, time.Hour)})
	for i := range count {
		start(t, leaving, storetest.Request(fmt.Sprint(i), `return agent('hang')`))
	}
	leaving.Close()
	before := len(w.seen())
	close(w.gate)
	staying := []*runs.Manager{w.replica(t, "x", runs.Config{Store: open(t, url, longLease)}), w.replica(t, "y", runs.Config{Store: open(t, url, longLease)})}
	for _, m := range staying {
		serve(t, m)
	}
	soon(t, func() bool {
		done, _, err := leaving.List(t.Context(), "", runs.ListOptions{States: []runs.State{runs.Completed}, Limit: count})
		return err == nil && len(done) == count
	})
	assert.Len(t, w.seen()[before:], count)
	assert.Subset(t, w.seen(), []string{"x starts hang", "y starts hang"})
}
