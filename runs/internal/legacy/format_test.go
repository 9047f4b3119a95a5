package legacy

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/tool/audit"
)

func samples(tb testing.TB, ext string) (texts [][]byte) {
	paths, _ := filepath.Glob("../../testdata/legacy/*/*/*" + ext)
	require.NotEmpty(tb, paths)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(tb, err)
		texts = append(texts, text)
	}
	return texts
}

// refused reports whether a parser failed, which it may do in only two ways.
func refused(t *testing.T, err error) bool {
	require.True(t, err == nil || errors.Is(err, ErrDamaged) || errors.Is(err, ErrVersion), err)
	return err != nil
}

func TestAJournalCutAnywhereKeepsItsWholeLines(t *testing.T) {
	for _, text := range samples(t, JournalExt) {
		for n := range len(text) + 1 {
			j, err := ParseJournal(text[:n])
			require.NoError(t, err)
			require.Len(t, j.Answers, max(bytes.Count(text[:n], []byte("\n"))-1, 0))
		}
	}
}

func FuzzParseJournal(f *testing.F) {
	for _, text := range samples(f, JournalExt) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		j, err := ParseJournal(text)
		if refused(t, err) {
			return
		}
		require.GreaterOrEqual(t, len(j.Answers), bytes.Count(text, []byte("\n"))-2, "only the last line may be dropped")
		for i, answer := range j.Answers {
			require.Equal(t, i+1, bytes.Count(text[:answer.Offset], []byte("\n")))
		}
	})
}

func FuzzParsePointer(f *testing.F) {
	for _, text := range samples(f, PointerExt) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if p, err := ParsePointer(text); !refused(t, err) {
			require.NotEmpty(t, p.Journal)
		}
	})
}

func FuzzParseRecords(f *testing.F) {
	for _, text := range samples(f, RecordsExt) {
		var first audit.Record
		require.NoError(f, json.NewDecoder(bytes.NewReader(text)).Decode(&first))
		f.Add(text, first.RunID)
	}
	f.Fuzz(func(t *testing.T, text []byte, id string) {
		records, err := ParseRecords(text, id)
		if refused(t, err) {
			return
		}
		require.Len(t, records, bytes.Count(text, []byte("\n")))
		_, err = json.Marshal(records)
		require.NoError(t, err, "they must be fit to store")
	})
}
