package workspace

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pt "github.com/corral-run/corral/internal/providertest"
)

func TestVet(t *testing.T) {
	w, err := Open(pt.Dir(t, map[string]string{"a.txt": "text", "a.PNG": "\x00", "a.tar": "\x00", ".env": "x", ".git/config": "x"}))
	require.NoError(t, err)
	defer w.Close()
	for name, want := range map[string]error{
		"a.txt": nil, "a.PNG": nil, "new/file": nil,
		"a.tar": errBinary, ".env": ErrSecret, "new/.env": ErrSecret, ".git/config": errGit, "../x": ErrOutside,
	} {
		err := w.Vet(name)
		assert.Equal(t, want, errors.Unwrap(err), name)
		assert.Equal(t, want != nil && name != "a.tar", OffLimits(err), name)
	}
}
