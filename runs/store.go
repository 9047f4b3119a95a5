package runs

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"time"

	"github.com/corral-run/corral/engine"
)

// A Store keeps runs, and decides who owns each. One open store is one owner: a
// run that has not ended belongs to the store that created or claimed it, until
// that lets go, is closed or dies. Packages sqlite and postgres have one each.
//
// Its methods are called concurrently, but Append only once at a time for each run.
// Any error that is not named here matches [ErrUnavailable].
type Store interface {
	// Lease returns a context that ends when the store can no longer be sure that it owns
	// its runs, and before another can claim them. The store may then get a new lease, as
	// a new owner. Create, Claim and Append take no run, and write to none, once their ctx has ended.
	Lease() context.Context

	// Create adds a run with its first rows, and owns it if it is live. It fails
	// with [ErrExists], or with [ErrInUse] if the run is live and another run of
	// its journal has not ended. A run that is not live is on stable storage before it returns.
	Create(ctx context.Context, run Record, rows []Row) error
	// Claim takes an interrupted run, or fails with [ErrInUse].
	Claim(ctx context.Context, key Key) (Record, error)
	// Append adds rows to a run and replaces its record, all or nothing. It lets go
	// of a run that is no longer live. It fails with [ErrInUse] unless it owns the run.
	Append(ctx context.Context, run Record, rows []Row) error

	// Find returns the tenant's run with an id, or the only one whose id starts so.
	// It fails with [ErrNotFound] or [ErrAmbiguous].
	Find(ctx context.Context, key Key) (Record, error)
	// List returns runs, the latest first, and how many the tenant has in all.
	List(ctx context.Context, filter Filter) (runs []Record, total int, err error)
	// Rows returns rows of a run, in order.
	Rows(ctx context.Context, key Key, filter RowFilter) ([]Row, error)
	// Data returns the Data of a row.
	Data(ctx context.Context, ref int64) ([]byte, error)
	// Charge adds to the ledger what no row will.
	Charge(ctx context.Context, tenant string, spent []Spending) error
	// Usage sums the ledger by model, over the hours that begin at or after from and before to.
	Usage(ctx context.Context, tenant string, from, to time.Time) ([]engine.Usage, error)

	// Signal asks the owner of a run to cancel it, and Signalled lists the runs of
	// this owner's for which that was asked.
	Signal(ctx context.Context, key Key) error
	Signalled(ctx context.Context) ([]Key, error)

	// Post adds a person's reply to the log of a run, whoever owns it. The row's Ref is that of
	// the question. It reports false if the run has ended, or if the row's Seq has had a reply, a call-end
	// or another call since then. Posted lists, once, the runs of this owner's that have had a reply.
	Post(ctx context.Context, key Key, row Row) (posted bool, err error)
	Posted(ctx context.Context) ([]Key, error)

	// Forget removes the content of runs, and keeps their records. It fails with
	// [ErrInUse] if a run of one of their journals is live.
	Forget(ctx context.Context, keys []Key) error
	// Prune removes some of what is past the limits, and reports whether more is.
	Prune(ctx context.Context, keep Retention) (more bool, err error)
}

// Errors that a [Store] and a [Manager] wrap.
var (
	// ErrNotFound is the same for an unknown run and for another tenant's. It matches [fs.ErrNotExist].
	ErrNotFound  error = notFoundError("there is no such run")
	ErrAmbiguous       = errors.New("several runs have ids that start so; give more of it")
	ErrExists          = errors.New("its id has been used before")
	ErrInUse           = errors.New("it is in use by a run that has not ended")
	// ErrUnavailable is matched by every fault of the store itself, such as a database that is down, locked or full.
	ErrUnavailable = errors.New("the store is unavailable")
	// ErrNoContent also matches [fs.ErrNotExist].
	ErrNoContent error = notFoundError("no journal was found: none was kept, or it has been deleted or pruned")
)

type notFoundError string

func (e notFoundError) Error() string      { return string(e) }
func (notFoundError) Is(target error) bool { return target == fs.ErrNotExist }

// A Key names a run in a store.
type Key struct {
	// Tenant is a hash of the tenant's name, which may hold anything.
	Tenant string
	ID     string
}

func keyOf(tenant, id string) Key {
	sum := sha256.Sum256([]byte(tenant))
	return Key{hex.EncodeToString(sum[:16]), id}
}

// A Record is what a store has on a run besides its rows. It holds no content.
type Record struct {
	Key Key `json:"-"`
	// Summary's State is the store's to correct: a live run whose owner has gone is interrupted.
	Summary
	Parent engine.Parent `json:"parent"`
	// Journal is the id of the first run, of those that retry each other. They
	// share their answers and their Seed, and their content is pruned together.
	Journal string `json:"journal"`
	Seed    uint64 `json:"seed,string"`
	// Tag is the request's.
	Tag string `json:"tag,omitzero"`
	// Unlisted runs are found only by id or by journal.
	Unlisted bool `json:"unlisted,omitzero"`
	// These count the latest attempts, in a row, that died with no outcome: as they began, and later.
	Fruitless int `json:"fruitless,omitzero"`
	CutShort  int `json:"cutShort,omitzero"`
	// Signalled is set by the store.
	Signalled bool `json:"-"`
	// Used is given to Create with a run that is not live, which is history being
	// brought in. Its age is counted from then.
	Used time.Time `json:"-"`
}

// A Filter picks runs.
type Filter struct {
	// Tenant is as in a [Key]. Only a search for interrupted runs may leave it empty.
	Tenant string
	// Interrupted asks for all the runs that are, and Journal for all the runs of one. The rest is then ignored.
	Interrupted bool
	Journal     string

	// Each of these narrows the search, if it is set.
	Dir string
	// States are as the store corrects them, so the runs of a dead owner are interrupted.
	States []State
	// Search is a part of the run's name, in any case, or the start of its id.
	Search string
	// Asking picks runs that have not ended, and have open questions.
	Asking bool
	// Before is the id of the last run of the page before.
	Before string
	Limit  int
}

// A Row is an entry of a run's log, as a store has it.
type Row struct {
	// Ref is given by the store. It grows with each row of a run, and is never given twice.
	Ref  int64
	Type engine.EventType
	Seq  int
	// Head is free of content. A row that has none goes when content is removed.
	Head []byte
	// Content and Data are the content.
	Content, Data []byte
	// HasData is set by the store, even when Data was not asked for.
	HasData bool
	// Spent, if set, goes into the tenant's ledger as the row is stored. It is not read back.
	Spent *Spending
}

// A Spending is what was paid for at some time.
type Spending struct {
	engine.Usage
	Time time.Time
}

// A RowFilter picks rows.
type RowFilter struct {
	After int64 // a Ref
	Seq   int   // of one call, if it is set
	// Calls, if set, leaves out the rows of calls that are not above its first Seq and up to its second.
	Calls *[2]int
	// Types, if set, are those to return. Skip, if set, is one to leave out.
	Types    []engine.EventType
	Skip     engine.EventType
	WithData bool
	Limit    int // 0 is none
	// MaxBytes, if set, makes the last row the one that brings the sum of Head, Content and Data to that or more.
	MaxBytes int
}

// Retention says how long runs are kept. A zero field means the default.
type Retention struct {
	// Content is what runs were asked and what they answered. When there is too
	// much, the tenants with the most lose their oldest, and one within an equal
	// share loses none. Live runs keep theirs.
	ContentAge   time.Duration // since a journal was last used; 30 days
	ContentBytes int64         // of all tenants together; 1 GiB
	// A record is the rest, which the audit record is a view of.
	RecordAge   time.Duration // since the run was last used; a year
	RecordCount int           // for each tenant, not counting live ones; 100,000
	// UsageAge is for the ledger, which outlives the runs that it counts.
	UsageAge time.Duration // 400 days
}
