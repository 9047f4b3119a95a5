package sqlite

import (
	"database/sql"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/internal/sqlstore"
	"github.com/corral-run/corral/runs/internal/storetest"
)

var writeSample = flag.Bool("write-sample", false, "write the sample of the current format, which must not have been released")

func samplePath(version int) string { return fmt.Sprintf("testdata/format-%d.sql", version) }

// fromSample returns the path of a database that was made from a sample, and some more SQL.
func fromSample(t *testing.T, version int, more string) string {
	path := newPath(t)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	execute(t, path, string(contentOf(t, samplePath(version)))+more)
	return path
}

func TestEveryFormatOpensAndResumes(t *testing.T) {
	if *writeSample {
		s := open(t, newPath(t))
		storetest.MakeSample(t, s, func() { assert.NoError(t, os.WriteFile(samplePath(Version), dump(t, s), 0o600)) })
	}
	for version, tokens := range [Version]int64{0, 20} {
		storetest.CheckSample(t, open(t, fromSample(t, version+1, "")), tokens)
	}
}

func TestUpgradingFormat1FillsTheLedgerAndTheFilters(t *testing.T) {
	const tenant = "e3b0c44298fc1c149afbf4c8996fb924"
	entry := func(run int, kind, fields string) string {
		return fmt.Sprintf(`INSERT INTO entries (run, type, seq, head) VALUES (%d, '%s', 1, CAST('{"time":"2027-01-02T14:44:05.5+01:30",%s}' AS BLOB));`, run, kind, fields)
	}
	const usage = `"usage":{"inputTokens":7,"outputTokens":3,"cachedTokens":2,"costUsd":0.000001001,"model":"m"}`
	path := fromSample(t, 1, entry(1, "usage", usage)+entry(1, "usage", usage)+entry(1, "agent-end", usage)+entry(1, "usage", "damaged")+
		entry(2, "agent-end", `"usage":{"inputTokens":1,"outputTokens":0}`)+entry(2, "agent-end", `"replayed":true,`+usage)+
		`UPDATE runs SET record = CAST(replace(CAST(record AS TEXT), '"name":"test"', '"name":"ÉTÉ\u0000!","openQuestions":1') AS BLOB) WHERE n = 3`)
	var opening sync.WaitGroup
	for range 4 {
		opening.Go(func() {
			if s, err := Open(path); assert.NoError(t, err) {
				assert.NoError(t, s.Close())
			}
		})
	}
	opening.Wait()

	s, hour := open(t, path), time.Date(2027, 1, 2, 13, 0, 0, 0, time.UTC)
	ledger, err := s.Usage(t.Context(), tenant, hour, hour.Add(time.Second))
	require.NoError(t, err)
	assert.Equal(t, []engine.Usage{{InputTokens: 1}, {InputTokens: 14, OutputTokens: 6, CachedTokens: 4, Cost: 2002, Model: "m"}}, ledger)
	for want, filter := range map[int]runs.Filter{1: {Search: "été\x00!", Asking: true}, 2: {States: []runs.State{runs.Completed}}} {
		filter.Tenant = tenant
		found, _, err := s.List(t.Context(), filter)
		require.NoError(t, err)
		assert.Len(t, found, want)
	}
}

// dump leaves out what the triggers will work out again.
func dump(t *testing.T, s *Store) []byte {
	s.commit.using.Lock() // so that the tables agree
	defer s.commit.using.Unlock()
	text := fmt.Appendf(nil, "PRAGMA journal_mode = wal;\nPRAGMA application_id = %d;\nPRAGMA user_version = %d;\n\n", applicationID, Version)
	var schema []byte
	assert.NoError(t, s.db.QueryRow(`SELECT group_concat(sql || ';', char(10)) FROM sqlite_schema WHERE name NOT LIKE 'sqlite%'`).Scan(&schema))
	text = fmt.Appendf(text, "%s\n", schema)
	for _, table := range []string{"runs", "entries", "usage"} {
		assert.NoError(t, database{s}.Reader(t.Context()).Query("SELECT * FROM "+table, nil, func(rows sqlstore.Rows) (err error) {
			for err == nil && rows.Next() {
				columns, _ := rows.(*sql.Rows).Columns()
				values := make([]any, len(columns))
				for i := range values {
					values[i] = new(any)
				}
				err = rows.Scan(values...)
				for i := range values {
					columns[i] = literal(*values[i].(*any))
				}
				text = fmt.Appendf(text, "INSERT INTO %s VALUES (%s);\n", table, strings.Join(columns, ", "))
			}
			return err
		}))
	}
	return text
}

func literal(value any) string {
	switch value := value.(type) {
	case nil:
		return "NULL"
	case string:
		return "'" + strings.ReplaceAll(value, "'", "''") + "'"
	case []byte:
		if !utf8.Valid(value) || slices.Contains(value, 0) {
			return fmt.Sprintf("x'%x'", value)
		}
		return "CAST(" + literal(string(value)) + " AS BLOB)"
	}
	return fmt.Sprint(value)
}
