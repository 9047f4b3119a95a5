package sqlite

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/runs"
)

var writeSample = flag.Bool("write-sample", false, "write the sample of the current format, which must not have been released")

func samplePath(version int) string { return fmt.Sprintf("testdata/format-%d.sql", version) }

// The prompts depend on the seed and the clock, so the answers match only if those are kept too.
const sampleScript = `phase('work')
const first = await agent('a ' + Math.random() + ' ' + Date.now(), {label: 'first'})
log('so far')
const rest = await parallel(args.map((word) => () => agent(word + '\0')))
return [first[0], rest, await agent('last')]`

func TestFormat1OpensAndResumes(t *testing.T) {
	if *writeSample {
		require.NoError(t, os.WriteFile(samplePath(Version), makeSample(t), 0o600))
	}
	path := newPath(t)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	execute(t, path, string(contentOf(t, samplePath(1))))
	var asked []string
	const century = 100 * 365 * 24 * time.Hour
	m := manage(t, runs.Config{Store: open(t, path), Retention: runs.Retention{ContentAge: century, RecordAge: century}}, func(prompt string) string {
		asked = append(asked, prompt)
		return prompt
	})

	summaries, _, err := m.List(t.Context(), "", runs.ListOptions{})
	require.NoError(t, err)
	var listed []string
	for _, run := range summaries {
		listed = append(listed, fmt.Sprintf("%s %s %d", run.RunID, run.State, run.AgentsStarted))
	}
	assert.Equal(t, []string{"stopped interrupted 4", "retry completed 4", "done completed 4"}, listed)

	const value = `["a",["b\u0000","c\u0000"],"last"]`
	details, err := m.Get(t.Context(), "", "done", true)
	require.NoError(t, err)
	assert.Equal(t, value, string(details.Result.Value))
	assert.Equal(t, `["b","c"]`, string(details.Args))
	assert.Len(t, details.Records, 10)
	assert.Equal(t, []string{"first", "work", "b\x00"}, []string{details.Calls[0].Label, details.Calls[0].Phase, details.Calls[1].Prompt})

	assert.Equal(t, value, string(finish(t, m, "retry").Value))
	assert.Empty(t, asked)
	recovered := finish(t, m, "stopped")
	assert.Equal(t, []string{"stopped", value}, []string{recovered.RunID, string(recovered.Value)})
	assert.Equal(t, []string{"last"}, asked)
}

// makeSample returns the SQL of a store with a completed run, its retry, and a run whose process died.
func makeSample(t *testing.T) []byte {
	s := open(t, newPath(t))
	var sample []byte
	var lasts int
	m := manage(t, runs.Config{Store: s}, func(prompt string) string {
		if prompt == "last" {
			if lasts++; lasts == 2 {
				time.Sleep(time.Second) // for the call to be stored, which an agent does not wait for
				sample = dump(t, s)
			}
		}
		return prompt
	})
	for _, run := range [][2]string{{"done", ""}, {"retry", "done"}, {"stopped", ""}} {
		req := request(run[0], sampleScript)
		req.Args, req.ResumeFrom = []byte(`["b","c"]`), run[1]
		fin, err := m.Run(t.Context(), req)
		require.NoError(t, err)
		require.NoError(t, fin.Err)
	}
	return sample
}

// dump leaves out what the triggers will work out again.
func dump(t *testing.T, s *Store) []byte {
	s.commit.using.Lock() // so that the tables agree
	defer s.commit.using.Unlock()
	text := fmt.Appendf(nil, "PRAGMA journal_mode = wal;\nPRAGMA application_id = %d;\nPRAGMA user_version = %d;\n\n%s\n", applicationID, Version, schema)
	for _, table := range []string{"runs", "entries"} {
		assert.NoError(t, s.reading(context.Background()).each("SELECT * FROM "+table, nil, func(rows *sql.Rows) error {
			columns, _ := rows.Columns()
			values := make([]any, len(columns))
			for i := range values {
				values[i] = new(any)
			}
			err := rows.Scan(values...)
			for i := range values {
				columns[i] = literal(*values[i].(*any))
			}
			text = fmt.Appendf(text, "INSERT INTO %s VALUES (%s);\n", table, strings.Join(columns, ", "))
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
