package sqlstore

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/runs"
)

// A stored is a run as its table has it.
type stored struct {
	runs.Record
	n     int64
	owner string
	// These columns know better than the JSON, which cannot hold a path that is not UTF-8, and which only the owner writes.
	dir    Text
	kept   bool
	asking int
	json   []byte
}

const selectRuns = `SELECT n, tenant, id, coalesce(owner, ''), signalled, dir, kept, asking, record FROM runs `

func (s *stored) fields() []any {
	return []any{&s.n, &s.Key.Tenant, (*Text)(&s.Key.ID), &s.owner, &s.Signalled, &s.dir, &s.kept, &s.asking, &s.json}
}

// records returns the runs that a clause picks, each in the state that it is in now.
func records(s Session, clause string, args ...any) (found []stored, err error) {
	alive := map[string]bool{"": false}
	// An owner may end a run and exit between the reading of the run and the asking after
	// the owner. Only what is read after an owner was seen dead is its last word.
	for again := true; again && err == nil; {
		again = false
		found, err = all(s, selectRuns+clause, args, (*stored).fields)
		for i := 0; i < len(found) && err == nil; i++ {
			owner := found[i].owner
			if _, known := alive[owner]; !known {
				alive[owner], err = s.Alive(owner)
				again = again || !alive[owner]
			}
		}
	}
	for i := 0; i < len(found) && err == nil; i++ {
		err = found[i].decode(alive[found[i].owner])
	}
	return found, unavailable(err)
}

func (s *stored) decode(owned bool) error {
	if err := json.Unmarshal(s.json, &s.Record); err != nil {
		return fmt.Errorf("the record of run %.80q cannot be read: %w", s.Key.ID, ErrDamaged)
	}
	s.Parent.Dir, s.Resumable, s.OpenQuestions = string(s.dir), s.kept, s.asking
	if s.State.Live() && !owned {
		s.State = runs.Interrupted
	}
	return nil
}

// A selection is the clause of a query for runs, as it is being built.
type selection struct {
	where []string
	args  []any
}

// arg returns the parameter that stands for a value.
func (q *selection) arg(value any) string {
	q.args = append(q.args, value)
	return "$" + strconv.Itoa(len(q.args))
}

func (q *selection) and(condition string) { q.where = append(q.where, condition) }

func (q *selection) clause() string { return "WHERE " + strings.Join(q.where, " AND ") }

// idStarts is true of an id that starts so. Ids are UTF-8, which has no byte 0xff.
func (q *selection) idStarts(start string) string {
	return "id >= " + q.arg(Text(start)) + " AND id < " + q.arg(Text(start+"\xff"))
}

// among returns a query for the strings of a list.
func (s *Store) among(q *selection, list any) string {
	array := string(jsontext.Marshal(list))
	if array == "null" {
		array = "[]"
	}
	return "(" + fmt.Sprintf(s.dialect.Strings, q.arg(array)) + ")"
}

// Find implements [runs.Store].
func (s *Store) Find(ctx context.Context, key runs.Key) (runs.Record, error) {
	var q selection
	q.and("tenant = " + q.arg(key.Tenant))
	q.and(q.idStarts(key.ID))
	found, err := records(s.db.Reader(ctx), q.clause()+` ORDER BY id LIMIT 2`, q.args...)
	switch {
	case err != nil:
		return runs.Record{}, err
	case len(found) == 0 || key.ID == "":
		return runs.Record{}, runs.ErrNotFound
	case len(found) > 1 && found[0].Key != key:
		return runs.Record{}, runs.ErrAmbiguous
	}
	return found[0].Record, nil
}

// List implements [runs.Store].
func (s *Store) List(ctx context.Context, filter runs.Filter) (list []runs.Record, total int, err error) {
	read := s.db.Reader(ctx)
	var found []stored
	switch {
	case filter.Interrupted:
		found, err = s.interrupted(read, filter.Tenant)
		total = len(found)
	case filter.Journal != "":
		found, err = records(read, `WHERE n IN (`+ofJournal+`) ORDER BY n DESC`, filter.Tenant, Text(filter.Journal))
		total = len(found)
	default:
		if found, err = s.latest(read, filter); err == nil {
			_, err = one(read, `SELECT listed FROM tenants WHERE tenant = $1`, []any{filter.Tenant}, &total)
		}
	}
	for i := range found {
		list = append(list, found[i].Record)
	}
	return list, total, err
}

func (s *Store) latest(read Session, filter runs.Filter) ([]stored, error) {
	started, n := int64(math.MaxInt64), int64(0)
	if filter.Before != "" {
		if known, err := one(read, `SELECT started, n FROM runs WHERE tenant = $1 AND id = $2`, []any{filter.Tenant, Text(filter.Before)}, &started, &n); !known {
			return nil, cmp.Or(err, runs.ErrNotFound)
		}
	}
	var q selection
	q.and("tenant = " + q.arg(filter.Tenant) + " AND listed AND (started, n) < (" + q.arg(started) + ", " + q.arg(n) + ")")
	if filter.Dir != "" {
		q.and("dir = " + q.arg(Text(filter.Dir)))
	}
	if filter.Search != "" {
		q.and("(" + fmt.Sprintf(s.dialect.Contains, "name", q.arg(Fold(filter.Search))) + " OR " + q.idStarts(filter.Search) + ")")
	}
	if filter.Asking {
		q.and("asking > 0")
	}
	if filter.Asking || len(filter.States) > 0 && !slices.ContainsFunc(filter.States, runs.State.Ended) {
		q.and("NOT ended") // these are few, and have an index of their own
	}
	if len(filter.States) > 0 {
		dead, err := deadOwners(read)
		if err != nil {
			return nil, err
		}
		q.and("CASE WHEN NOT ended AND (owner IS NULL OR owner IN " + s.among(&q, dead) + ") THEN " + q.arg(string(runs.Interrupted)) +
			" ELSE state END IN " + s.among(&q, filter.States))
	}
	clause := q.clause() + ` ORDER BY started DESC, n DESC LIMIT ` + q.arg(limit(filter.Limit))
	return records(read, clause, q.args...)
}

func limit(n int) int64 {
	if n <= 0 {
		return math.MaxInt64
	}
	return int64(n)
}

// deadOwners returns those that died with runs. It goes from owner to owner, so
// that it never reads the runs of those that are alive.
func deadOwners(s Session) (dead []string, err error) {
	for owner := ""; ; {
		if more, err := one(s, `SELECT owner FROM runs WHERE owner > $1 ORDER BY owner LIMIT 1`, []any{owner}, &owner); !more || err != nil {
			return dead, err
		}
		if alive, err := s.Alive(owner); err != nil {
			return nil, unavailable(err)
		} else if !alive {
			dead = append(dead, owner)
		}
	}
}

func (s *Store) interrupted(read Session, tenant string) ([]stored, error) {
	dead, err := deadOwners(read)
	if err != nil {
		return nil, err
	}
	var q selection
	q.and(`n IN (SELECT n FROM ` + s.dialect.Unowned + ` WHERE owner IS NULL AND NOT ended AND listed
		UNION ALL SELECT n FROM runs WHERE owner IN ` + s.among(&q, dead) + ` AND listed)`)
	found, err := records(read, q.clause(), q.args...)
	found = slices.DeleteFunc(found, func(run stored) bool { return tenant != "" && run.Key.Tenant != tenant })
	slices.SortFunc(found, func(a, b stored) int { return b.Started.Compare(a.Started) })
	return found, err
}

// Rows implements [runs.Store].
func (s *Store) Rows(ctx context.Context, key runs.Key, filter runs.RowFilter) ([]runs.Row, error) {
	q := selection{args: byKey(key, filter.After, string(filter.Skip), filter.WithData, limit(filter.Limit))}
	q.and(`run = (SELECT n FROM runs WHERE tenant = $1 AND id = $2) AND ref > $3 AND type <> $4`)
	if filter.Seq != 0 {
		q.and("seq = " + q.arg(filter.Seq))
	}
	if filter.Calls != nil {
		q.and("(seq = 0 OR seq > " + q.arg(filter.Calls[0]) + " AND seq <= " + q.arg(filter.Calls[1]) + ")")
	}
	if len(filter.Types) > 0 {
		q.and("type IN " + s.among(&q, filter.Types))
	}
	if filter.MaxBytes > 0 { // the database finds the last row from lengths alone, and so loads and sends no more
		const size = `coalesce(length(head), 0) + coalesce(length(content), 0) + CASE WHEN $5 THEN coalesce(length(data), 0) ELSE 0 END`
		sizes := `SELECT ref, ` + size + ` AS size FROM entries ` + q.clause() + ` ORDER BY ref LIMIT $6`
		sums := `SELECT ref, sum(size) OVER (ORDER BY ref) - size AS earlier FROM (` + sizes + `) AS sizes`
		q.and(`ref <= (SELECT max(ref) FROM (` + sums + `) AS sums WHERE earlier < ` + q.arg(filter.MaxBytes) + `)`)
	}
	query := `SELECT ref, type, seq, head, content, length(data) IS NOT NULL, CASE WHEN $5 THEN data END FROM entries ` + q.clause() + ` ORDER BY ref LIMIT $6`
	return all(s.db.Reader(ctx), query, q.args, func(row *runs.Row) []any {
		return []any{&row.Ref, (*string)(&row.Type), &row.Seq, &row.Head, &row.Content, &row.HasData, &row.Data}
	})
}

// Data implements [runs.Store].
func (s *Store) Data(ctx context.Context, ref int64) (data []byte, err error) {
	if _, err = one(s.db.Reader(ctx), `SELECT data FROM entries WHERE ref = $1`, []any{ref}, &data); data == nil {
		err = cmp.Or(err, runs.ErrNoContent)
	}
	return data, err
}
