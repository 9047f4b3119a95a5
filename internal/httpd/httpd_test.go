package httpd

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type deadlineCounter struct {
	*httptest.ResponseRecorder
	deadlines int
}

func (c *deadlineCounter) SetWriteDeadline(time.Time) error {
	c.deadlines++
	return nil
}

func TestASlowReaderGetsTimeForEachPieceUntilTheServerStops(t *testing.T) {
	server := Server{IOTimeout: time.Second}
	for _, deadlines := range []int{16, 1} {
		client := &deadlineCounter{ResponseRecorder: httptest.NewRecorder()}
		n, err := server.Impatient(client, httptest.NewRequest(http.MethodGet, "/", nil)).Write(make([]byte, 1<<20))
		require.NoError(t, err)
		assert.Equal(t, []int{1 << 20, 1 << 20, deadlines}, []int{n, client.Body.Len(), client.deadlines})
		server.Draining.Store(true)
	}
}

func TestAPassStandsForItsTokenUntilItExpires(t *testing.T) {
	const token, other = "the-first-token-of-two", "the-second-token-of-two"
	var ring Keyring[string]
	require.NoError(t, ring.Add(token, new("first")))
	require.NoError(t, ring.Add(other, new("second")))
	later := time.Now().Add(time.Hour)

	pass := Pass(token, later)
	assert.Equal(t, new("first"), ring.FindPass(pass))
	assert.Equal(t, new("second"), ring.FindPass(Pass(other, later)))
	assert.NotContains(t, pass, token)
	assert.Nil(t, ring.Find(pass), "a pass is no token, and so cannot be traded for a later one")

	_, signature, _ := strings.Cut(pass, ".")
	for _, refused := range []string{"", token, "9999999999." + signature, Pass(token, time.Now().Add(-time.Minute)), Pass("a-token-that-was-replaced", later)} {
		assert.Nil(t, ring.FindPass(refused), refused)
	}
}
