package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/internal/storetest"
)

// An outage keeps a store from being written to, until it is mended.
type outage struct {
	want  error
	begin func(t *testing.T, s *Store) (mend func())
}

var outages = map[string]outage{
	"a full disk": {ErrFull, func(t *testing.T, s *Store) func() {
		limit := func(pages int) {
			s.commit.using.Lock()
			defer s.commit.using.Unlock()
			assert.NoError(t, s.commit.pragma(fmt.Sprintf("max_page_count(%d)", pages)))
		}
		limit(1) // which means no more than it has
		return func() { limit(1 << 30) }
	}},
	"a locked database": {ErrLocked, func(t *testing.T, s *Store) func() {
		other, err := s.db.BeginTx(context.Background(), nil)
		assert.NoError(t, err)
		return func() { assert.NoError(t, other.Rollback()) }
	}},
}

func duringEachOutage(t *testing.T, test func(*testing.T, *Store, outage)) {
	defer func(usual time.Duration) { lockPatience = usual }(lockPatience)
	lockPatience = 20 * time.Millisecond
	for name, o := range outages {
		t.Run(name, func(t *testing.T) { test(t, open(t, newPath(t)), o) })
	}
}

// large takes pages of its own.
var large = strings.Repeat("x", 20_000)

func TestAnOutageIsNamedAndChangesNothing(t *testing.T) {
	duringEachOutage(t, func(t *testing.T, s *Store, o outage) {
		run := storetest.Record("t", "r", runs.Running)
		require.NoError(t, s.Create(t.Context(), run, storetest.Answer("before")))
		mend, ended := o.begin(t, s), run
		ended.State = runs.Completed
		assert.ErrorIs(t, s.Append(t.Context(), ended, storetest.Answer(large)), o.want)
		assert.ErrorIs(t, s.Create(t.Context(), storetest.Record("t", "other", runs.Running), storetest.Answer(large)), o.want)
		found, _, err := s.List(t.Context(), runs.Filter{Tenant: "t"})
		require.NoError(t, err)
		assert.Equal(t, []runs.Record{run}, found)

		mend()
		require.NoError(t, s.Append(t.Context(), ended, storetest.Answer(large)))
		rows, err := s.Rows(t.Context(), run.Key, runs.RowFilter{})
		require.NoError(t, err)
		assert.Len(t, rows, 2)
	})
}

const threeSteps = `return [await agent('a'), await agent('b'), await agent('c')].map((text) => text[0]).join('')`

func TestARunOutlastsAnOutage(t *testing.T) {
	duringEachOutage(t, func(t *testing.T, s *Store, o outage) {
		var mend func()
		asked := ""
		m := manage(t, runs.Config{Store: s}, func(prompt string) string {
			switch asked += prompt; asked {
			case "ab":
				mend = o.begin(t, s)
			case "abc":
				mend()
			}
			return prompt + large
		})
		fin, err := m.Run(t.Context(), request("r", threeSteps))
		require.NoError(t, err)
		assert.Equal(t, `"abc"`, string(fin.Value))
		assert.Equal(t, 3, finish(t, m, "r").AgentsReplayed)
		assert.Equal(t, "abc", asked)
	})
}

func TestARunThatEndsInAnOutageSaysSo(t *testing.T) {
	duringEachOutage(t, func(t *testing.T, s *Store, o outage) {
		var mend func()
		m := manage(t, runs.Config{Store: s}, func(prompt string) string {
			if prompt == "b" && mend == nil {
				mend = o.begin(t, s)
			}
			return prompt + large
		})
		fin, err := m.Run(t.Context(), request("r", threeSteps))
		require.NoError(t, err)
		assert.Equal(t, `"abc"`, string(fin.Value))
		assert.Contains(t, strings.Join(fin.Notes, "\n"), o.want.Error())
		_, err = m.Start(t.Context(), request("refused", "// "+large))
		assert.ErrorIs(t, err, o.want)
		assert.ErrorIs(t, err, runs.ErrUnavailable)

		mend()
		call, err := m.Call(t.Context(), "", "r", 1)
		require.NoError(t, err)
		assert.Equal(t, `"a`+large+`"`, string(call.Answer))
		fin, err = m.Wait(t.Context(), "", "r")
		require.NoError(t, err)
		assert.Equal(t, `"abc"`, string(fin.Value), "the rest is stored once it can be")
	})
}

// filled returns the path of a closed store with one run, r.
func filled(t *testing.T) string {
	path := newPath(t)
	s := open(t, path)
	m := manage(t, runs.Config{Store: s}, echo)
	_, err := m.Run(t.Context(), request("r", threeSteps))
	require.NoError(t, err)
	m.Close()
	require.NoError(t, s.Close())
	return path
}

func execute(t testing.TB, path, script string) {
	db, err := sql.Open("sqlite", address(path, nil))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(script)
	require.NoError(t, err)
}

func contentOf(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func TestOpenRefusesWhatIsNotItsOwnAndLeavesItAlone(t *testing.T) {
	replace := func(path string, content []byte) { require.NoError(t, os.WriteFile(path, content, 0o600)) }
	for name, c := range map[string]struct {
		spoil func(path string)
		want  error
	}{
		"a later format":    {func(path string) { execute(t, path, fmt.Sprint("PRAGMA user_version = ", Version+1)) }, ErrVersion},
		"another program's": {func(path string) { replace(path, nil); execute(t, path, "CREATE TABLE notes (text)") }, ErrDamaged},
		"no database":       {func(path string) { replace(path, []byte(large)) }, ErrDamaged},
		"one cut short":     {func(path string) { replace(path, contentOf(t, path)[:6000]) }, ErrDamaged},
	} {
		path := filled(t)
		c.spoil(path)
		before := contentOf(t, path)
		_, err := Open(path)
		assert.ErrorIs(t, err, c.want, name)
		assert.ErrorContains(t, err, "runs.db", name)
		assert.True(t, bytes.Equal(before, contentOf(t, path)), name)
	}
}

func TestDamageThatIsFoundLaterIsNamed(t *testing.T) {
	const page = 4096
	path := filled(t)
	content := contentOf(t, path)
	at := bytes.Index(content, []byte(threeSteps)) / page * page
	copy(content[at:at+page], large)
	require.NoError(t, os.WriteFile(path, content, 0o600))

	s := open(t, path)
	m := manage(t, runs.Config{Store: s}, echo)
	_, err := m.Resume(t.Context(), "", "r")
	assert.ErrorIs(t, err, ErrDamaged)
	fin, err := m.Run(t.Context(), request("next", threeSteps))
	require.NoError(t, err)
	assert.Equal(t, `"abc"`, string(fin.Value))
	assert.Contains(t, strings.Join(fin.Notes, "\n"), ErrDamaged.Error())
	require.NoError(t, s.Close())
	assert.True(t, bytes.Equal(content, contentOf(t, path)))
}

func TestAManagerPrunesAsRunsEnd(t *testing.T) {
	s := open(t, newPath(t))
	for i := range 600 {
		run := storetest.Record("t", fmt.Sprint(i), runs.Running)
		require.NoError(t, s.Create(t.Context(), run, nil))
		run.State = runs.Completed
		require.NoError(t, s.Append(t.Context(), run, nil))
	}
	m := manage(t, runs.Config{Store: s, Retention: runs.Retention{RecordCount: 5}}, echo)
	total := 600
	for before := total + 1; total > 5; { // each takes a step, however soon after the last
		require.Less(t, total, before)
		before = total
		_, err := m.Run(t.Context(), request("", "return 1"))
		require.NoError(t, err)
		_, total, err = s.List(t.Context(), runs.Filter{Tenant: "t"})
		require.NoError(t, err)
	}
	assert.Equal(t, 5, total)
}

func TestAFailureToLockNamesNoPath(t *testing.T) {
	s := open(t, newPath(t))
	require.NoError(t, os.WriteFile(s.owners.dir, nil, 0o600))
	err := s.Create(t.Context(), storetest.Record("t", "r", runs.Running), nil)
	require.ErrorContains(t, err, "lock file")
	assert.NotContains(t, err.Error(), "runs.db")
}
