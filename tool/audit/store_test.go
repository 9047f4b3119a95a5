package audit

import (
	"bytes"
	_ "embed"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/engine"
)

//go:embed testdata/v1.jsonl
var fixture []byte

// plant stores data where version 1 keeps the run "fixture" of the tenant "acme".
func plant(t testing.TB, dir string, data []byte) *Store {
	tenantDir := filepath.Join(dir, "822b33ad87c148a0a20a5ba7cd5ebcaa")
	require.NoError(t, os.MkdirAll(tenantDir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(tenantDir, "fixture.jsonl"), data, 0o600))
	return NewStore(dir)
}

func TestVersion1(t *testing.T) {
	store := plant(t, t.TempDir(), fixture)
	records, err := store.Records("acme", "fixture")
	require.NoError(t, err)
	started := time.Date(2026, 5, 4, 10, 0, 0, 0, time.UTC)
	want := Summary{
		RunID: "fixture", Name: "audit", ResumedFrom: "earlier", Started: started, Ended: started.Add(5 * time.Second),
		StopReason: engine.Errored, Code: engine.ErrScript, AgentsStarted: 2, AgentsFailed: 1,
		Usage: engine.Usage{InputTokens: 70, OutputTokens: 5},
	}
	assert.Equal(t, want, Summarize(records))
	runs, _, err := store.List("acme", 0)
	require.NoError(t, err)
	assert.Equal(t, []Summary{want}, runs)

	copied := NewStore(t.TempDir())
	for _, r := range records {
		require.NoError(t, copied.Append(r))
	}
	written, err := copied.read("acme", "fixture")
	require.NoError(t, err)
	assert.Equal(t, string(fixture), string(written))
}

func TestATornLastLineIsLeftOut(t *testing.T) {
	dir := t.TempDir()
	for n := range fixture {
		store := plant(t, dir, fixture[:n])
		records, err := store.Records("acme", "fixture")
		require.NoError(t, err)
		require.Len(t, records, bytes.Count(fixture[:n], []byte("\n")))
		runs, _, err := store.List("acme", 0)
		require.NoError(t, err)
		want := Summarize(records)
		want.RunID = "fixture"
		require.Equal(t, []Summary{want}, runs)
	}
}

func TestDamageIsNamedAndSparesOtherRuns(t *testing.T) {
	for old, c := range map[string][2]string{
		`"v":1`:             {`"v":2`, "format version 2"},
		`"name":`:           {`"name"`, "line 1"},
		`"runId":"fixture"`: {`"runId":"other"`, "another run's"},
	} {
		store := plant(t, t.TempDir(), bytes.Replace(fixture, []byte(old), []byte(c[0]), 1))
		record(store, "acme", "sound", 1)
		_, err := store.Records("acme", "fixture")
		assert.ErrorContains(t, err, c[1])
		runs, _, err := store.List("acme", 0)
		require.NoError(t, err)
		require.Len(t, runs, 2)
		assert.Empty(t, runs[0].Damage)
		assert.Contains(t, runs[1].Damage, c[1])
		assert.NoError(t, store.Delete("acme", "fixture"))
	}
}

func TestTenantsAreKeptApartAndPrivate(t *testing.T) {
	root := t.TempDir()
	store := NewStore(filepath.Join(root, "state", "runs"))
	tenants := []string{"", "acme", "ACME", "..", "../../escape", "a/b", "\x00", strings.Repeat("x", 5000)}
	for i, tenant := range tenants {
		record(store, tenant, strconv.Itoa(i), 1)
	}
	for i, tenant := range tenants {
		_, total, err := store.List(tenant, 0)
		require.NoError(t, err)
		assert.Equal(t, 1, total)
		others := strconv.Itoa((i + 1) % len(tenants))
		_, err = store.Records(tenant, others)
		assert.ErrorIs(t, err, fs.ErrNotExist)
		assert.ErrorIs(t, store.Delete(tenant, others), fs.ErrNotExist)
	}
	require.NoError(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if path != root && runtime.GOOS != "windows" {
			assert.Zero(t, info.Mode().Perm()&0o077, path)
			assert.True(t, strings.HasPrefix(path, store.dir) || path == filepath.Dir(store.dir), path)
		}
		return err
	}))
}

func TestHostileIDsReachNoFile(t *testing.T) {
	store := plant(t, t.TempDir(), fixture)
	sideways := "../" + filepath.Base(store.tenantDir("acme")) + "/fixture"
	for _, id := range []string{"", ".", "..", sideways, "/etc/passwd", `..\x`, "-rf", "a\n", "a\x00", "\x1b[2J", strings.Repeat("a", 129)} {
		_, err := store.Records("other", id)
		require.ErrorIs(t, err, fs.ErrNotExist)
		assert.NotContains(t, err.Error(), "\x1b")
		assert.Error(t, store.Delete("other", id))
		assert.Error(t, store.Append(Record{Type: RunStart, RunID: id}))
	}
}

func TestARunIsNeitherOverwrittenNorRevived(t *testing.T) {
	store := NewStore(t.TempDir())
	run := steps("r", "( +1")
	require.NoError(t, store.Append(run[0]))
	assert.ErrorIs(t, store.Append(run[0]), fs.ErrExist)
	require.NoError(t, store.Delete("", "r"))
	assert.Error(t, store.Append(run[1]))
}

func TestListTakesTheLatest(t *testing.T) {
	store := NewStore(t.TempDir())
	runs, total, err := store.List("", 2)
	require.NoError(t, err)
	assert.Equal(t, []int{0, 0}, []int{len(runs), total})

	for i, id := range []string{"b", "d", "a", "c"} {
		at := time.Unix(int64(1e9+i), 0)
		require.NoError(t, store.Append(Record{Version: Version, Type: RunStart, RunID: id, Time: at}))
		path, _ := store.path("", id)
		require.NoError(t, os.Chtimes(path, at, at))
	}
	runs, total, err = store.List("", 2)
	require.NoError(t, err)
	require.Len(t, runs, 2)
	assert.Equal(t, []any{"c", "a", 4}, []any{runs[0].RunID, runs[1].RunID, total})
}

func FuzzReading(f *testing.F) {
	f.Add(fixture)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		store := plant(t, dir, data)
		runs, _, err := store.List("acme", 0)
		require.NoError(t, err)
		if _, err := store.Records("acme", "fixture"); err == nil {
			require.Empty(t, runs[0].Damage)
		}
	})
}

func BenchmarkRecordAndRead(b *testing.B) {
	for _, agents := range []int{100, 1000} {
		b.Run(strconv.Itoa(agents), func(b *testing.B) {
			store := NewStore(b.TempDir())
			for b.Loop() {
				id := engine.NewRunID()
				record(store, "", id, agents)
				records, err := store.Records("", id)
				require.NoError(b, err)
				require.Equal(b, 2*agents+2, len(records))
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*agents), "µs/agent")
		})
	}
}

func BenchmarkList(b *testing.B) {
	for _, stored := range []int{5000, 50_000} {
		b.Run(strconv.Itoa(stored), func(b *testing.B) {
			store := NewStore(b.TempDir())
			for range stored {
				record(store, "", engine.NewRunID(), 0)
			}
			for b.Loop() {
				_, total, err := store.List("", 20)
				require.NoError(b, err)
				require.Equal(b, stored, total)
			}
		})
	}
}
