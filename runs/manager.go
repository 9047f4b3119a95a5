package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
	"github.com/corral-run/corral/internal/secret"
	"github.com/corral-run/corral/tool/audit"
)

// Config sets up a [Manager]. A zero field means the default.
type Config struct {
	// Store keeps the runs. Without one they can only be run, and not looked up or resumed.
	Store     Store
	Retention Retention
	// Audit, if set, gets the content-free record of each run as it goes.
	Audit audit.Sink
	// Prepare gives a stored request the functions that could not be stored, such
	// as its Workflows, before [Manager.Serve] or [Manager.Resume] starts it. It may
	// change the rest too, or report false to leave the run to another host. It is called concurrently.
	Prepare func(*Request) bool
	// SecretEnv names variables whose values are struck from what is stored,
	// besides the keys of the well-known services.
	SecretEnv []string
	// UnloadAfter is how long a run waits before it is unloaded: a minute. It then
	// holds no memory or quota, and is rebuilt by replay when its wait is over.
	UnloadAfter time.Duration
	// DrainTimeout is how long [Manager.Serve], as it stops, lets functions with effects go on: 20 seconds.
	DrainTimeout time.Duration
	// Allowance, if set, gives a tenant's limit on tokens. It is asked for each run, agent and
	// model call, so it may change its answer at any time, and must be quick and safe for concurrent use.
	Allowance func(tenant string) Allowance
	// Logger hears of faults that do not fail a run: [slog.Default].
	Logger *slog.Logger
}

// A Manager attends to runs from start to end. Each of its methods sees only the
// tenant that it is given. It is safe for concurrent use, and any number of
// managers, in any number of processes, can share one database.
type Manager struct {
	eng    *engine.Engine
	cfg    Config
	keys   secret.Keys
	meters sync.Map // of *meter, by the names of tenants that have an allowance

	mu       sync.Mutex
	closed   bool
	live     map[Key]*attendant
	loaded   map[*attempt]struct{}
	watching chan struct{} // closed to stop the goroutine that watches the live runs
	prunedAt time.Time
	pruning  bool
	closing  chan struct{}
	// unloadedBytes is the content of each tenant's live runs that have been unloaded.
	unloadedBytes map[string]int64
	tasks         sync.WaitGroup
}

// New returns a manager, which the caller must close before its store and its
// engine. With a nil engine it can do all but start and resume runs.
func New(eng *engine.Engine, cfg Config) *Manager {
	keep := &cfg.Retention
	keep.ContentAge = cmp.Or(max(keep.ContentAge, 0), 30*24*time.Hour)
	keep.ContentBytes = cmp.Or(max(keep.ContentBytes, 0), 1<<30)
	keep.RecordAge = cmp.Or(max(keep.RecordAge, 0), 365*24*time.Hour)
	keep.RecordCount = cmp.Or(max(keep.RecordCount, 0), 100_000)
	keep.UsageAge = cmp.Or(max(keep.UsageAge, 0), 400*24*time.Hour)
	cfg.UnloadAfter = cmp.Or(cfg.UnloadAfter, time.Minute)
	cfg.DrainTimeout = cmp.Or(cfg.DrainTimeout, 20*time.Second)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	return &Manager{
		eng: eng, cfg: cfg, keys: secret.NewKeys("", cfg.SecretEnv...),
		live: map[Key]*attendant{}, loaded: map[*attempt]struct{}{}, closing: make(chan struct{}), unloadedBytes: map[string]int64{},
	}
}

// Start begins a run that goes on by itself, and returns its id once it is
// stored. An error is a refusal: nothing ran, and nothing was kept.
func (m *Manager) Start(ctx context.Context, req Request) (id string, err error) {
	t, err := m.start(context.WithoutCancel(ctx), req, true)
	if err != nil {
		return "", err
	}
	go t.attend(t)
	return t.key.ID, nil
}

// Run is [Manager.Start] and [Manager.Wait] for a run that lasts only as long as
// ctx. If the cause of its end is an INTERRUPTED error, the run is left
// interrupted, and otherwise it is cancelled. It runs even if it cannot be stored, with a note.
func (m *Manager) Run(ctx context.Context, req Request) (Finished, error) {
	t, err := m.start(ctx, req, false)
	if err != nil {
		return Finished{}, err
	}
	a := t.attendant
	if rests := a.attend(t); rests {
		defer context.AfterFunc(ctx, func() { a.stop(context.Cause(ctx)) })()
		<-a.ended()
	}
	return *a.finished, nil
}

// Resume starts a run again as it was stored, and returns the id to wait for. An
// interrupted run is recovered, one that has ended is retried under a new id, and
// a live one is left alone.
func (m *Manager) Resume(ctx context.Context, tenant, id string) (string, error) {
	rec, err := m.find(ctx, tenant, id)
	if err == nil && rec.State.Live() {
		return rec.RunID, nil
	}
	var req Request
	if err == nil {
		req, err = m.toResume(ctx, rec)
	}
	if err != nil {
		return "", about("resume", id, err)
	}
	return m.Start(ctx, req)
}

func (m *Manager) toResume(ctx context.Context, rec Record) (Request, error) {
	stored, err := m.readRequest(ctx, rec)
	if err != nil {
		return Request{}, err
	}
	return m.prepared(stored)
}

// Cancel stops a run, whichever process has it. It does not wait for that, and
// does nothing to a run that has ended.
func (m *Manager) Cancel(ctx context.Context, tenant, id string) error {
	rec, err := m.find(ctx, tenant, id)
	if err == nil && !rec.State.Ended() {
		// A run whose lease can be lost may go on elsewhere, so even an own one is also cancelled in the store.
		if own := m.cancelOwn(rec.Key); !own || m.lease().Done() != nil {
			err = m.cancelStored(ctx, rec, errAskedToStop)
		}
	}
	return about("cancel", id, err)
}

var errAskedToStop = errors.New("someone asked for that")

func cancelled(why error) *engine.Error {
	return engine.Errorf(engine.ErrCancelled, "the run was cancelled: %v", why)
}

func (m *Manager) cancelOwn(key Key) (own bool) {
	a := m.attendantOf(key)
	if a != nil {
		a.stop(errAskedToStop)
	}
	return a != nil
}

// attendantOf leaves out one that may yet be refused the run, and so knows nothing of it.
func (m *Manager) attendantOf(key Key) *attendant {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.live[key]; a != nil && a.taken.Load() {
		return a
	}
	return nil
}

func (m *Manager) isClosed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.closed
}

// Delete removes the content of a run that is not live, and keeps its record. One
// that is interrupted is cancelled, as it could never go on. The runs that retry
// each other share their answers, so all of theirs goes too, unless this one is a
// retry that got no answer of its own.
func (m *Manager) Delete(ctx context.Context, tenant, id string) error {
	rec, err := m.find(ctx, tenant, id)
	if err == nil && !rec.Resumable {
		err = ErrNoContent
	}
	if err == nil && rec.State == Interrupted {
		err = m.closeInterrupted(rec.Key, Cancelled, cancelled(errors.New("it was deleted")))
	}
	var keys []Key
	if err == nil {
		keys, err = m.sharingAnswers(ctx, rec)
	}
	if err == nil {
		err = m.cfg.Store.Forget(ctx, keys)
	}
	return about("delete", id, err)
}

func (m *Manager) sharingAnswers(ctx context.Context, rec Record) ([]Key, error) {
	keys := []Key{rec.Key}
	if rec.Journal != rec.RunID {
		ends, err := m.entries(ctx, rec.Key, RowFilter{Types: outcomeTypes})
		if err != nil || !slices.ContainsFunc(ends, isNewAnswer) {
			return keys, err
		}
	}
	journal, err := m.journalOf(ctx, rec)
	for _, other := range journal {
		keys = append(keys, other.Key)
	}
	return keys, err
}

// Healthy returns nil if the store answers before ctx ends, and can own runs. It costs one small query.
func (m *Manager) Healthy(ctx context.Context) error {
	if m.cfg.Store == nil {
		return nil
	}
	if lease := m.lease(); lease.Err() != nil {
		return context.Cause(lease)
	}
	if _, err := m.cfg.Store.Find(ctx, Key{}); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

// about words an error, which may be nil, as a refusal to do something to a run.
func about(verb, id string, err error) error {
	if err == nil {
		return nil
	}
	why := err.Error()
	if coded, ok := err.(*engine.Error); ok { //nolint:errorlint // only its own code would be said twice
		why = coded.Message
	}
	return &engine.Error{Code: engine.ErrInvalidArgument, Message: fmt.Sprintf("cannot %s run %q: %s", verb, chars.Head(id, 80), why), Cause: err}
}
