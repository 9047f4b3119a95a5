package journal

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// record stores each answer under its index, and returns the journal's path.
func record(tb testing.TB, s *Store, tenant, id string, answers ...string) string {
	tb.Helper()
	j, err := s.Create(tenant, id)
	require.NoError(tb, err)
	for i, answer := range answers {
		require.NoError(tb, j.Append(fmt.Sprint(i), []byte(answer)))
	}
	require.NoError(tb, j.Close())
	return j.path
}

func resume(t *testing.T, s *Store, tenant, from, id string) *Journal {
	t.Helper()
	j, err := s.Resume(tenant, from, id)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, j.Close()) })
	return j
}

func answerAt(t require.TestingT, j *Journal, key string, position int) string {
	answer, found, err := j.Lookup(key)
	require.NoError(t, err)
	require.NotNil(t, answer)
	require.Equal(t, position, found)
	return string(answer)
}

func files(t *testing.T, s *Store) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(s.dir, "*", "*"))
	require.NoError(t, err)
	return paths
}

func TestNothingIsWrittenWithoutAnAnswer(t *testing.T) {
	s := NewStore(filepath.Join(t.TempDir(), "journals"), Options{})
	record(t, s, "", "a")
	require.NoError(t, s.Prune())
	assert.False(t, s.Has("", "a"))
	assert.NoDirExists(t, s.dir)
}

func TestAnswersSurviveByteForByte(t *testing.T) {
	s := NewStore(t.TempDir(), Options{})
	text := rapid.OneOf(rapid.StringMatching(`[%0A25 \n\r]*`), rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 50), func(b []byte) string { return string(b) }))
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOfNDistinct(text, 1, 8, rapid.ID).Draw(t, "keys")
		answers := rapid.SliceOfN(text, len(keys), len(keys)).Draw(t, "answers")
		answers[0] += strings.Repeat("x", rapid.SampledFrom([]int{0, 200_000}).Draw(t, "padding"))
		first, err := s.Create("", "a")
		require.NoError(t, err)
		for i, key := range keys {
			require.NoError(t, first.Append(key, []byte(answers[i])))
		}
		require.NoError(t, first.Close())

		second, err := s.Resume("", "a", "b")
		require.NoError(t, err)
		require.Equal(t, first.Seed(), second.Seed())
		for i, key := range keys {
			require.Equal(t, answers[i], answerAt(t, second, key, i))
		}
		require.NoError(t, second.Close())
		require.NoError(t, s.Delete("", "a"))
	})
}

func TestEveryIDResumesEverything(t *testing.T) {
	s := NewStore(t.TempDir(), Options{})
	record(t, s, "", "a", `1`)
	b := resume(t, s, "", "a", "b")
	require.NoError(t, b.Append("later", []byte(`2`)))
	require.NoError(t, b.Close())
	require.ErrorIs(t, b.Append("closed", []byte(`3`)), fs.ErrClosed)

	for _, from := range []string{"a", "b", "from-b"} {
		j := resume(t, s, "", from, "from-"+from)
		assert.Equal(t, 2, j.Len())
		assert.Equal(t, `2`, answerAt(t, j, "later", 1))
		require.NoError(t, j.Close())
	}
	require.NoError(t, s.Delete("", "b"))
	assert.Empty(t, files(t, s))
	require.ErrorIs(t, s.Delete("", "a"), ErrNotFound)
}

func TestDeletingARunThatAddedNothingKeepsTheJournal(t *testing.T) {
	s := NewStore(t.TempDir(), Options{})
	record(t, s, "", "a", `1`)
	require.NoError(t, resume(t, s, "", "a", "refused").Close())
	require.NoError(t, s.Delete("", "refused"))
	assert.False(t, s.Has("", "refused"))
	assert.True(t, s.Has("", "a"))
}

func TestAnIDIsUsedOnce(t *testing.T) {
	s := NewStore(t.TempDir(), Options{})
	record(t, s, "", "a", `1`)
	record(t, s, "", "b", `2`)
	_, err := s.Create("", "a")
	require.ErrorIs(t, err, errTaken)
	_, err = s.Resume("", "a", "b")
	require.ErrorIs(t, err, errTaken)
	assert.Equal(t, `1`, answerAt(t, resume(t, s, "", "a", "a"), "0", 0))
}

func TestOneWriterAtATime(t *testing.T) {
	s := NewStore(t.TempDir(), Options{})
	j, err := s.Create("", "a")
	require.NoError(t, err)
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() { assert.NoError(t, j.Append(fmt.Sprint(i), []byte(`1`))) })
	}
	wg.Wait()
	other := NewStore(s.dir, Options{})
	_, err = other.Resume("", "a", "b")
	require.ErrorIs(t, err, ErrInUse)
	require.ErrorIs(t, other.Delete("", "a"), ErrInUse)
	require.NoError(t, j.Close())
	assert.Equal(t, 20, resume(t, other, "", "a", "b").Len())
}

func TestNamesStayTextAndTenantsStayApart(t *testing.T) {
	parent := t.TempDir()
	s := NewStore(filepath.Join(parent, "store"), Options{})
	names := []string{"", "..", "../../x", "/x", "a\x00b", "a", "A", "a/../b", "nul", strings.Repeat("n", 5000)}
	for _, name := range names {
		_, unknown := s.Resume("other", name, "new")
		record(t, s, name, name, `"`+name+`"`)
		_, foreign := s.Resume("other", name, "new")
		require.ErrorIs(t, foreign, fs.ErrNotExist)
		assert.Equal(t, unknown.Error(), foreign.Error())
		require.ErrorIs(t, s.Delete("other", name), ErrNotFound)
		assert.Equal(t, `"`+name+`"`, answerAt(t, resume(t, s, name, name, name+"2"), "0", 0))
	}
	assert.Len(t, files(t, s), 2*len(names))

	require.NoError(t, filepath.Walk(parent, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != parent && runtime.GOOS != "windows" {
			assert.True(t, strings.HasPrefix(path, s.dir), path)
			assert.Zero(t, info.Mode().Perm()&0o077, path)
		}
		return err
	}))
}

func TestATornEndIsDropped(t *testing.T) {
	s := NewStore(t.TempDir(), Options{})
	path := record(t, s, "", "a", `"one"`, `"two"`)
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	for size := range whole {
		require.NoError(t, os.WriteFile(path, whole[:size], 0o600))
		kept := max(bytes.Count(whole[:size], []byte("\n"))-1, 0)
		j := resume(t, s, "", "a", "a")
		require.Equal(t, kept, j.Len())
		require.NoError(t, j.Append("next", []byte(`3`)))
		require.NoError(t, j.Close())

		j = resume(t, s, "", "a", "a")
		assert.Equal(t, `3`, answerAt(t, j, "next", kept))
		require.NoError(t, j.Close())
	}
}

func TestDamageIsNamedAndLeftAlone(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"one"`, `"One"`, "damaged at line 2"},
		{"\"one\"\n", `"one"`, "damaged at line 2"},
		{"corral-journal", "something else", "damaged at line 1"},
		{"\n", "\r\n", "damaged at line 1"},
		{"journal 1", "journal 2", "cannot read (2, not 1)"},
	} {
		s := NewStore(t.TempDir(), Options{})
		path := record(t, s, "", "a", `"one"`, `"two"`, `"three"`)
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		content = bytes.ReplaceAll(content, []byte(c.old), []byte(c.new))
		require.NoError(t, os.WriteFile(path, content, 0o600))

		_, err = s.Resume("", "a", "b")
		require.ErrorContains(t, err, c.want)
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, content, after)
		require.NoError(t, s.Delete("", "a"))
	}
}

func TestVersion1(t *testing.T) {
	s := NewStore(t.TempDir(), Options{})
	require.NoError(t, os.CopyFS(s.dir, os.DirFS("testdata/v1")))
	j := resume(t, s, "acme", "second", "third")
	assert.Equal(t, uint64(0x0123456789abcdef), j.Seed())
	assert.Equal(t, `"100% done"`, answerAt(t, j, "a key", 0))
	assert.Equal(t, "{\n\"n\": 1}", answerAt(t, j, "b", 1))
}

func FuzzRead(f *testing.F) {
	f.Add(appendEntry(appendEntry(appendHeader(nil, 7), "a b", []byte("%\n")), "c", []byte(`{}`)))
	f.Fuzz(func(t *testing.T, content []byte) {
		var x index
		if x.read(bytes.NewReader(content)) != nil {
			return
		}
		var again index
		require.NoError(t, again.read(bytes.NewReader(content[:x.size])))
		require.Equal(t, x, again)
		for _, e := range x.entries {
			parseAnswer(content[e.offset : e.offset+e.size])
		}
	})
}

func BenchmarkUnusedJournal(b *testing.B) {
	s := NewStore(b.TempDir(), Options{})
	for b.Loop() {
		record(b, s, "", "a")
	}
}
