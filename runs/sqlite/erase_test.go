package sqlite

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/internal/storetest"
)

// onDisk returns the database and its write-ahead log.
func onDisk(t *testing.T, path string) (all []byte) {
	for _, suffix := range []string{"", "-wal"} {
		all = append(all, contentOf(t, path+suffix)...)
	}
	return all
}

func TestDeletedContentIsGoneFromTheFiles(t *testing.T) {
	const count = 30
	path, random := newPath(t), rand.New(rand.NewPCG(1, 2))
	s := open(t, path)
	secret := func(i int) []byte { return fmt.Appendf(nil, "<secret %d>", i) }
	all := make([]runs.Record, count)
	for i := range all {
		all[i] = storetest.Record("t", strconv.Itoa(i), runs.Running)
		require.NoError(t, s.Create(t.Context(), all[i], nil))
	}
	for range 40 * count { // rows of all sizes, which share their pages with other runs'
		i := random.IntN(count)
		row := runs.Row{Type: "call", Content: secret(i), Data: bytes.Repeat(secret(i), 1<<random.IntN(10))}
		if random.IntN(2) == 0 {
			row.Head = []byte("head")
		}
		require.NoError(t, s.Append(t.Context(), all[i], []runs.Row{row}))
	}
	require.True(t, bytes.Contains(onDisk(t, path), secret(0)))
	for i, run := range all {
		run.State = runs.Completed
		require.NoError(t, s.Append(t.Context(), run, nil))
		require.NoError(t, s.Forget(t.Context(), []runs.Key{run.Key}))
		assert.Zero(t, bytes.Count(onDisk(t, path), secret(i)), "run %d", i)
	}
}

func TestPrunedContentIsOverwritten(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	for name, keep := range map[string]runs.Retention{
		"<by size>":  {ContentAge: time.Hour, RecordAge: time.Hour, ContentBytes: 1, RecordCount: 10},
		"<by count>": {ContentAge: time.Hour, RecordAge: time.Hour, ContentBytes: 1 << 30},
	} {
		rows := append(storetest.Answer(name), storetest.Answer(strings.Repeat(name, 2000))...)
		require.NoError(t, s.Create(t.Context(), storetest.Record("t", fmt.Sprint(len(name)), runs.Completed), rows))
		require.True(t, bytes.Contains(onDisk(t, path), []byte(name)))
		_, err := s.Prune(t.Context(), keep)
		require.NoError(t, err)
		assert.Zero(t, bytes.Count(onDisk(t, path), []byte(name)), name)
	}
}
