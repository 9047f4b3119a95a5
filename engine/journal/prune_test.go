package journal

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const day = 24 * time.Hour

func backdate(t *testing.T, path string, age time.Duration) {
	t.Helper()
	require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
}

func TestOldJournalsGoWithoutBeingAsked(t *testing.T) {
	s := NewStore(t.TempDir(), Options{})
	old, recent, used := record(t, s, "", "old", `1`), record(t, s, "", "recent", `1`), record(t, s, "", "used", `1`)
	require.NoError(t, resume(t, s, "", "old", "old-again").Close())
	backdate(t, old, 31*day)
	backdate(t, recent, 29*day)
	backdate(t, used, 31*day)

	require.NoError(t, resume(t, NewStore(s.dir, Options{}), "", "used", "used").Close())
	assert.ElementsMatch(t, []string{recent, used}, files(t, s))
}

func TestOpenJournalsAreNeverPruned(t *testing.T) {
	s := NewStore(t.TempDir(), Options{})
	path := record(t, s, "", "a", `1`)
	resume(t, s, "", "a", "b")
	backdate(t, path, 31*day)
	require.NoError(t, NewStore(s.dir, Options{MaxBytes: 1}).Prune())
	assert.True(t, s.Has("", "b"))
}

func TestAFloodCostsItsOwnTenant(t *testing.T) {
	s := NewStore(t.TempDir(), Options{MaxBytes: 100_000})
	answer := strings.Repeat("1", 9900)
	backdate(t, record(t, s, "quiet", "oldest", answer), 20*day)
	for i := range 30 {
		backdate(t, record(t, s, "loud", fmt.Sprint(i), answer), time.Duration(30-i)*time.Hour)
	}
	assert.Len(t, files(t, s), 10)
	assert.True(t, s.Has("loud", "21"))
	assert.False(t, s.Has("loud", "20"))

	// Nor do others pay when the flood cannot be removed yet.
	for i := range 20 {
		j, err := s.Create("loud", fmt.Sprint("open-", i))
		require.NoError(t, err)
		require.NoError(t, j.Append("k", []byte(answer)))
		t.Cleanup(func() { assert.NoError(t, j.Close()) })
	}
	require.NoError(t, s.Prune())
	assert.True(t, s.Has("quiet", "oldest"))
}

func TestOneJournalCannotOutgrowTheStore(t *testing.T) {
	j, err := NewStore(t.TempDir(), Options{MaxBytes: 100}).Create("", "a")
	require.NoError(t, err)
	require.ErrorContains(t, j.Append("k", make([]byte, 100)), "limit of 100 bytes")
	require.NoError(t, j.Close())
}

func TestALargeStoreIsPrunedOnASchedule(t *testing.T) {
	dir, opts := t.TempDir(), Options{MaxBytes: 16 << 20}
	command := func(id, answer string) string { return record(t, NewStore(dir, opts), "", id, answer) }
	for i := range smallStore {
		command(fmt.Sprint(i), `1`)
	}
	old := command("old", `1`)
	backdate(t, old, 31*day)
	command("small", `1`)
	assert.FileExists(t, old, "nothing is due")
	command("large", strings.Repeat("1", 1<<20))
	assert.NoFileExists(t, old, "a sixteenth of the limit has been added")

	old = command("older", `1`)
	backdate(t, old, 31*day)
	line := fmt.Appendf(nil, "corral-schedule 1 %d %d %d\n", time.Now().Add(-2*time.Hour).Unix(), 30*day, opts.MaxBytes)
	require.NoError(t, os.WriteFile(NewStore(dir, opts).schedulePath(), line, 0o600))
	record(t, NewStore(dir, opts), "", "no-answers")
	assert.NoFileExists(t, old, "an hour has passed")
}
