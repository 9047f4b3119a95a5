package runs_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/provider/command"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/sqlite"
)

// An upgrade is a state folder with the files of testdata/legacy, and a store beside them.
type upgrade struct {
	testing.TB
	*runs.Manager
	dir   string
	store *sqlite.Store
}

func newUpgrade(t testing.TB) *upgrade {
	u := &upgrade{TB: t, dir: t.TempDir()}
	u.restore()
	exec, err := command.New(command.Config{Command: `eval "$AGENT"`})
	require.NoError(t, err)
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"exec": exec}})
	require.NoError(t, err)
	u.store = u.open()
	u.Manager = runs.New(eng, runs.Config{Store: u.store})
	t.Cleanup(func() {
		u.Close()
		eng.Close()
	})
	return u
}

func (u *upgrade) open() *sqlite.Store {
	store, err := sqlite.Open(filepath.Join(u.dir, "runs.db"))
	require.NoError(u, err)
	u.Cleanup(func() { store.Close() })
	return store
}

func (u *upgrade) restore() {
	for _, folder := range []string{"journals", "runs"} {
		require.NoError(u, os.CopyFS(filepath.Join(u.dir, folder), os.DirFS("testdata/legacy/"+folder)))
	}
}

func (u *upgrade) into(store runs.Store) ([]string, error) {
	return runs.Import(u.Context(), store, filepath.Join(u.dir, "journals"), filepath.Join(u.dir, "runs"))
}

func (u *upgrade) migrate() (notes []string) {
	u.Helper()
	notes, err := u.into(u.store)
	require.NoError(u, err)
	return notes
}

func (u *upgrade) read(path string) []byte {
	u.Helper()
	text, err := os.ReadFile(path)
	require.NoError(u, err)
	return text
}

// said returns what the earlier version said of a run, by the name that make.sh gave it.
func (u *upgrade) said(name, path string) gjson.Result {
	return gjson.GetBytes(u.read("testdata/legacy/want/"+name+".json"), path)
}

func (u *upgrade) id(name string) string {
	if name == "killed" {
		return u.said("list", `#(name=="killed").runId`).Str
	}
	return u.said(name, "runId").Str
}

// file returns the path of a run's file.
func (u *upgrade) file(name, ext string) string {
	found, _ := filepath.Glob(filepath.Join(u.dir, "*", "*", "*"+u.id(name)+ext))
	require.Len(u, found, 1)
	return found[0]
}

func (u *upgrade) edit(path string, change func([]byte) []byte) {
	require.NoError(u, os.WriteFile(path, change(u.read(path)), 0o600))
}

// left returns the earlier version's files that are still there.
func (u *upgrade) left() []string {
	found, _ := filepath.Glob(filepath.Join(u.dir, "*", "*", "*"))
	return found
}

func (u *upgrade) find(name string) runs.Record {
	u.Helper()
	rec, err := u.Find(u.Context(), "", u.id(name))
	require.NoError(u, err)
	return rec
}

// requireWhole checks the store against every file of the fixture.
func (u *upgrade) requireWhole() {
	u.Helper()
	for tenant, list := range map[string]string{"": "list", "acme": "list-acme"} {
		summaries, total, err := u.List(u.Context(), tenant, runs.ListOptions{})
		require.NoError(u, err)
		want := u.said(list, "@this").Array()
		require.Len(u, summaries, len(want))
		require.Equal(u, len(want), total)
		for i, got := range summaries {
			var was runs.Summary
			require.NoError(u, json.Unmarshal([]byte(want[i].Raw), &was))
			if was.State = runs.State(was.StopReason); was.State == "" {
				was.State = runs.Interrupted
			}
			was.Resumable = was.Resumable || was.RunID == u.id("unanswered")
			require.Equal(u, was, got)

			details, err := u.Get(u.Context(), tenant, got.RunID, true)
			require.NoError(u, err)
			var lines bytes.Buffer
			for _, record := range details.Records {
				require.NoError(u, json.NewEncoder(&lines).Encode(record))
			}
			file, _ := filepath.Glob("testdata/legacy/runs/*/" + got.RunID + ".jsonl")
			require.Equal(u, string(u.read(file[0])), lines.String())
		}
	}
	for name, want := range map[string]int{"chain-1": 1, "chain-2": 1, "chain-3": 2, "chain-4": 0, "killed": 3, "nested": 4, "race": 4, "ralph": 2} {
		require.Equal(u, want, u.answers(name), name)
	}
}

func (u *upgrade) answers(name string) int {
	rows, err := u.store.Rows(u.Context(), u.find(name).Key, runs.RowFilter{Types: []engine.EventType{engine.EntryCallEnd}})
	require.NoError(u, err)
	return len(rows)
}

// resume runs a request as make.sh did, with another agent.
func (u *upgrade) resume(id, agent string, req runs.Request) (runs.Finished, error) {
	if runtime.GOOS == "windows" {
		u.Skip("the fixture's agent is a command for sh")
	}
	u.Setenv("AGENT", agent)
	if req.ResumeFrom, req.Recover, req.Parent.ID = id, true, "test"; req.Parent.Dir == "" {
		req.Parent.Dir = "/"
	}
	return u.Run(u.Context(), req)
}

func (u *upgrade) script(name string) runs.Request {
	flow, err := engine.Load(name, u.read("testdata/legacy/"+name+".js"))
	require.NoError(u, err)
	return runs.Request{Request: engine.Request{Meta: flow.Meta, Script: flow.Script, Dialect: flow.Dialect}}
}

func TestImportBringsAllOverAndLeavesNothing(t *testing.T) {
	u := newUpgrade(t)
	for range 2 {
		assert.Empty(t, u.migrate())
		u.requireWhole()
		assert.NoDirExists(t, filepath.Join(u.dir, "journals"))
		assert.NoDirExists(t, filepath.Join(u.dir, "runs"))
	}
	notes, err := runs.Import(t.Context(), nil, "", "")
	assert.NoError(t, err)
	assert.Empty(t, notes)
}

func TestImportTakesOneFolderForBoth(t *testing.T) {
	u, both := newUpgrade(t), t.TempDir()
	for _, folder := range []string{"journals", "runs"} {
		require.NoError(t, os.CopyFS(both, os.DirFS("testdata/legacy/"+folder)))
	}
	notes, err := runs.Import(t.Context(), u.store, both, both+"/")
	require.NoError(t, err)
	assert.Empty(t, notes)
	u.requireWhole()
}

func TestImportedWorkflowsResume(t *testing.T) {
	u := newUpgrade(t)
	u.migrate()
	for _, c := range []struct{ from, script, like string }{
		{"chain-1", "steps", "chain-3"}, {"chain-2", "steps", "chain-3"}, {"chain-4", "steps", "chain-3"},
		{"nested", "steps", "nested"}, {"race", "race", "race"},
	} {
		fin, err := u.resume(u.id(c.from), "exit 1", u.script(c.script))
		require.NoError(t, err)
		require.NoError(t, fin.Err, c.from)
		assert.Equal(t, u.said(c.like, "value").Raw, string(fin.Value))
		assert.Equal(t, 4, fin.AgentsReplayed)
	}
	for from, replayed := range map[string]int{"killed": 3, "unanswered": 0} {
		fin, err := u.resume(u.id(from), "echo new", u.script("steps"))
		require.NoError(t, err)
		assert.Equal(t, replayed, fin.AgentsReplayed)
		assert.Equal(t, "new", gjson.GetBytes(fin.Value, "4").Str)
	}
	_, err := u.resume(u.id("no-journal"), "echo paid twice", u.script("steps"))
	assert.ErrorIs(t, err, runs.ErrNoContent)
}

func TestImportedLoopsResume(t *testing.T) {
	u := newUpgrade(t)
	u.migrate()
	for _, from := range []string{"ralph", "ralph-checked"} {
		req := runs.Request{Loop: &runs.Loop{Objective: "Tidy up", MaxRounds: new(5)}}
		if from == "ralph-checked" {
			req.Loop.Config.Verify = func(context.Context, engine.Parent) error { return nil }
		}
		const agent = `grep -q 'first round' && echo '{"status":"complete","summary":"new","evidence":["e"],"nextSteps":[],"blocker":""}'`
		fin, err := u.resume(u.id(from), agent, req)
		require.NoError(t, err)
		require.NoError(t, fin.Err)
		assert.Equal(t, `[3,"new"]`, gjson.GetBytes(fin.Value, "[roundsStarted,report.summary]").Raw)
	}
}

func TestAnImportedLoopThatCompletedDoesNotCompleteAnotherObjective(t *testing.T) {
	u := newUpgrade(t)
	journal := u.file("ralph", ".journal")
	claim := `0123456789abcdef0123456789abcdef {"status":"complete","summary":"old","evidence":["e"],"nextSteps":[],"blocker":""}`
	require.NoError(t, os.WriteFile(journal, fmt.Appendf(u.read(journal), "%08x %s\n", crc32.ChecksumIEEE([]byte(claim)), claim), 0o600))
	require.Empty(t, u.migrate())
	const agent = `echo '{"status":"blocked","summary":"new","evidence":[],"nextSteps":[],"blocker":"b"}'`
	fin, err := u.resume(u.id("ralph"), agent, runs.Request{Loop: &runs.Loop{Objective: "Something else"}})
	require.NoError(t, err)
	assert.Equal(t, "new", gjson.GetBytes(fin.Value, "report.summary").Str)
	assert.Contains(t, strings.Join(fin.Notes, ""), "kept no objective")
}

func TestImportKeepsTenantsApart(t *testing.T) {
	u := newUpgrade(t)
	u.migrate()
	id, req := u.said("list-acme", "0.runId").Str, u.script("steps")
	req.Script, req.Parent.Dir = "return await agent('hello')", "/usr"
	_, err := u.resume(id, "exit 1", req)
	assert.ErrorIs(t, err, runs.ErrNotFound)
	req.Parent.Tenant = "acme"
	fin, err := u.resume(id, "exit 1", req)
	require.NoError(t, err)
	assert.Equal(t, `"old hello"`, string(fin.Value))
}

func TestImportKnowsUnusualIDs(t *testing.T) {
	u := newUpgrade(t)
	u.migrate()
	// As in host.go, it does not identify itself, and so is known by its route.
	exec, err := command.New(command.Config{Command: "exit 1"})
	require.NoError(t, err)
	eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"metered": struct{ engine.Provider }{exec}}})
	require.NoError(t, err)
	defer eng.Close()
	manager := runs.New(eng, runs.Config{Store: u.store})
	defer manager.Close()
	for _, id := range []string{"Job_7", "job 7/retry"} {
		req := u.script("steps")
		req.Script, req.Parent.ID, req.ResumeFrom = "return [await agent('a'), await agent('b')]", "chat", id
		fin, err := manager.Run(t.Context(), req)
		require.NoError(t, err)
		assert.Equal(t, `["old \u0000 a","old \u0000 b"]`, string(fin.Value))
	}
}

// A dyingImportStore fails once it has created some runs, with or without having created one more.
type dyingImportStore struct {
	runs.Store
	left    atomic.Int32
	commits bool
}

func (s *dyingImportStore) Create(ctx context.Context, run runs.Record, rows []runs.Row) error {
	if s.left.Add(-1) >= 0 {
		return s.Store.Create(ctx, run, rows)
	}
	if s.commits {
		_ = s.Store.Create(ctx, run, rows)
	}
	return sqlite.ErrFull
}

func TestAnImportThatIsStoppedLosesNothing(t *testing.T) {
	for creates := range int32(14) {
		u := newUpgrade(t)
		dying := &dyingImportStore{Store: u.store, commits: creates%2 == 0}
		dying.left.Store(creates)
		_, err := u.into(dying)
		require.ErrorIs(t, err, sqlite.ErrFull)
		assert.Empty(t, u.migrate())
		u.requireWhole()
		assert.Empty(t, u.left())
	}
}

func TestAnImportThatWasStoppedWhileRemovingAddsNothing(t *testing.T) {
	u := newUpgrade(t)
	inOrder := []string{u.file("chain-1", ".journal"), u.file("chain-1", ".jsonl"), u.file("chain-2", ".pointer"), u.file("chain-2", ".jsonl"), u.file("killed", ".journal")}
	u.migrate()
	for gone := range len(inOrder) + 1 {
		u.restore()
		for _, path := range inOrder[:gone] {
			require.NoError(t, os.Remove(path))
		}
		if gone == len(inOrder) { // so that nobody can be thought to be writing it
			require.NoError(t, os.Chtimes(u.file("killed", ".jsonl"), time.Time{}, time.Now().AddDate(0, 0, -2)))
		}
		assert.Empty(t, u.migrate())
		u.requireWhole()
		assert.Empty(t, u.left())
	}
}

func TestImportsAtOnceEachReturnWithAllDone(t *testing.T) {
	u := newUpgrade(t)
	var imports sync.WaitGroup
	for range 4 {
		store := u.open()
		imports.Go(func() {
			notes, err := u.into(store)
			assert.NoError(t, err)
			assert.Empty(t, notes)
			assert.Empty(t, u.left())
		})
	}
	imports.Wait()
	u.requireWhole()
}

func TestImportDropsTornLines(t *testing.T) {
	u := newUpgrade(t)
	for _, ext := range []string{".journal", ".jsonl"} {
		u.edit(u.file("race", ext), func(text []byte) []byte { return text[:len(text)-5] })
	}
	assert.Empty(t, u.migrate())
	assert.Equal(t, runs.Interrupted, u.find("race").State)
	assert.Equal(t, 3, u.answers("race"))
	assert.Empty(t, u.left())
}

func TestImportLeavesWhatItCannotRead(t *testing.T) {
	for _, c := range []struct{ name, ext, from, to, note string }{
		{"race", ".journal", "old quick", "old quack", "damaged at line 2"},
		{"race", ".journal", "journal 1", "journal 2", "format"},
		{"race", ".jsonl", `"seq":1`, `"seq":!`, "damaged at line"},
		{"race", ".jsonl", `"v":1`, `"v":2`, "format"},
		{"chain-3", ".pointer", "corral", "?", "damaged"},
	} {
		u := newUpgrade(t)
		path := u.file(c.name, c.ext)
		u.edit(path, func(text []byte) []byte { return bytes.Replace(text, []byte(c.from), []byte(c.to), 1) })
		before, notes := u.read(path), u.migrate()
		require.Len(t, notes, 1)
		assert.Contains(t, notes[0], path)
		assert.Contains(t, notes[0], c.note)
		assert.Equal(t, []string{path}, u.left())
		assert.Equal(t, before, u.read(path))
		// The run's other file has come over.
		assert.Equal(t, c.ext == ".jsonl", u.find(c.name).Resumable)
		assert.Equal(t, c.ext == ".jsonl", u.find(c.name).Unlisted)

		notes, err := u.into(nil) // it does not even need the store
		assert.NoError(t, err)
		assert.Empty(t, notes)
	}
}

func TestAMendedJournalComesOverUnderANewID(t *testing.T) {
	u := newUpgrade(t)
	path := u.file("race", ".journal")
	sound := u.read(path)
	u.edit(path, bytes.ToUpper)
	u.migrate()
	u.edit(path, func([]byte) []byte { return sound })
	assert.Contains(t, strings.Join(u.migrate(), ""), "already has a run with its id")
	require.NoError(t, os.Rename(path, filepath.Join(filepath.Dir(path), "run-mended.journal")))
	assert.Empty(t, u.migrate())
	fin, err := u.resume("mended", "exit 1", u.script("race"))
	require.NoError(t, err)
	assert.Equal(t, 4, fin.AgentsReplayed)
}

func TestImportLeavesAJournalInUseForLater(t *testing.T) {
	u := newUpgrade(t)
	lock := flock.New(u.file("chain-1", ".journal"))
	require.NoError(t, lock.Lock())
	assert.Empty(t, u.migrate())
	assert.Len(t, u.left(), 8, "a journal, three pointers and four records")
	require.NoError(t, lock.Close())
	assert.Empty(t, u.migrate())
	u.requireWhole()
}

func TestImportCatchesUpWithARunThatHadNoAnswerYet(t *testing.T) {
	u := newUpgrade(t)
	journal, records := u.file("race", ".journal"), u.file("race", ".jsonl")
	whole, answers := u.read(records), u.read(journal)
	require.NoError(t, os.Remove(journal))
	u.edit(records, func(text []byte) []byte { return text[:bytes.IndexByte(text, '\n')+1] })
	u.migrate()
	assert.Equal(t, runs.Interrupted, u.find("race").State)

	u.edit(records, func([]byte) []byte { return whole })
	require.NoError(t, os.MkdirAll(filepath.Dir(journal), 0o700))
	require.NoError(t, os.WriteFile(journal, answers, 0o600))
	assert.Empty(t, append(u.migrate(), u.migrate()...))
	u.requireWhole()
	assert.Empty(t, u.left())
	fin, err := u.resume(u.id("race"), "exit 1", u.script("race"))
	require.NoError(t, err)
	assert.Equal(t, 4, fin.AgentsReplayed)
}

func TestImportedAgesCarryOver(t *testing.T) {
	u := newUpgrade(t)
	age := func(name, ext string, days int) {
		require.NoError(t, os.Chtimes(u.file(name, ext), time.Time{}, time.Now().AddDate(0, 0, -days)))
	}
	age("race", ".journal", 31)
	age("no-journal", ".jsonl", 366)
	age("chain-1", ".journal", 29)
	age("chain-1", ".jsonl", 400)
	u.edit(u.file("killed", ".jsonl"), func(text []byte) []byte { // it began long before its last answer
		return bytes.ReplaceAll(text, []byte(`"time":"20`), []byte(`"time":"19`))
	})
	u.migrate()
	require.NoError(t, u.Prune(t.Context()))
	assert.False(t, u.find("race").Resumable)
	assert.True(t, u.find("chain-1").Resumable)
	assert.True(t, u.find("killed").Resumable)
	_, err := u.Find(t.Context(), "", u.id("no-journal"))
	assert.ErrorIs(t, err, runs.ErrNotFound)
}

func BenchmarkImport18000Records(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		u := newUpgrade(b)
		sample := u.file("no-journal", ".jsonl")
		text, old := u.read(sample), []byte(u.id("no-journal"))
		for range 18_000 {
			id := engine.NewRunID()
			require.NoError(b, os.WriteFile(filepath.Join(filepath.Dir(sample), id+".jsonl"), bytes.ReplaceAll(text, old, []byte(id)), 0o600))
		}
		b.StartTimer()
		require.Empty(b, u.migrate())
		require.Empty(b, u.left())
	}
}

func TestAnImportedLoopThatBeganAgainCountsItsRoundsOnce(t *testing.T) {
	u := newUpgrade(t)
	first, second := u.id("ralph"), engine.NewRunID()
	journal, records := u.file("ralph", ".journal"), u.file("ralph", ".jsonl")
	text := u.read(journal)
	_, answers, _ := bytes.Cut(text, []byte("\n"))
	for path, content := range map[string][]byte{
		journal: append(text, answers...),
		filepath.Join(filepath.Dir(journal), "run-"+second+".pointer"): fmt.Appendf(nil, "corral-pointer 1 run-%s %d\n", first, len(text)),
		filepath.Join(filepath.Dir(records), second+".jsonl"):          bytes.ReplaceAll(u.read(records), []byte(first), []byte(second)),
	} {
		require.NoError(t, os.WriteFile(path, content, 0o600))
	}
	require.Empty(t, u.migrate())
	fin, err := u.resume(second, "exit 1", runs.Request{Loop: &runs.Loop{Objective: "Tidy up"}})
	require.NoError(t, err)
	assert.Equal(t, 2, fin.AgentsReplayed)
}
