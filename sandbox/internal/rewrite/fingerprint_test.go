package rewrite

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFingerprintCoversAllOfTheRewriter(t *testing.T) {
	names, err := filepath.Glob("*.go")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		if name != "fingerprint.go" && !strings.HasSuffix(name, "_test.go") {
			_, err := source.ReadFile(name)
			require.NoError(t, err, "add it to the embedded source")
		}
	}
}

func TestFingerprintChangesWithEachInput(t *testing.T) {
	seen := map[string]bool{Fingerprint([]byte("other"), Options{}): true}
	for _, opts := range []Options{
		{}, {Granted: []string{"a.b"}}, {Entries: []uint32{1}}, {StackPages: 1}, {FreeStack: 1},
		{Prologues: map[uint32]string{1: "\x01", 2: "\x00"}}, {Prologues: map[uint32]string{1: "\x00", 2: "\x01"}},
		{Additions: []Addition{{Body: "\x00\x0b"}}}, {Additions: []Addition{{Body: "\x00\x01\x0b"}}},
	} {
		fingerprint := Fingerprint([]byte("first"), opts)
		require.Equal(t, fingerprint, Fingerprint([]byte("first"), opts))
		require.False(t, seen[fingerprint], "%+v", opts)
		seen[fingerprint] = true
	}
}
