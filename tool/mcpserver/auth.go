package mcpserver

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

const minTokenChars = 16

// A holder is what a token gives access to. A nil handler is forbidden.
type holder struct {
	mcp, metrics http.Handler
}

// A keyring maps bearer tokens to their holders. It keeps digests, so that
// comparing takes the same time whatever a token's length.
type keyring []key

type key struct {
	digest [sha256.Size]byte
	holder *holder
}

func (k *keyring) add(token string, who *holder) error {
	switch {
	case len(token) < minTokenChars:
		return fmt.Errorf("a token must have at least %d characters; `openssl rand -hex 32` makes a good one", minTokenChars)
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("a token must be printable ASCII without spaces")
	case k.find(token) != nil:
		return errors.New("a token is given twice")
	}
	*k = append(*k, key{sha256.Sum256([]byte(token)), who})
	return nil
}

// find always compares with every key.
func (k *keyring) find(token string) *holder {
	digest := sha256.Sum256([]byte(token))
	var found *holder
	for _, key := range *k {
		if subtle.ConstantTimeCompare(digest[:], key.digest[:]) == 1 {
			found = key.holder
		}
	}
	return found
}

// guard serves each request with the handler that pick takes from its token's holder.
func (k *keyring) guard(pick func(*holder) http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		who := k.find(strings.TrimSpace(token))
		switch {
		case who == nil || !strings.EqualFold(scheme, "Bearer"):
			w.Header().Set("WWW-Authenticate", `Bearer realm="corral"`)
			http.Error(w, "a valid bearer token is required", http.StatusUnauthorized)
		case pick(who) == nil:
			http.Error(w, "this token is only for metrics", http.StatusForbidden)
		default:
			defer claim(r, who)()
			pick(who).ServeHTTP(w, r)
		}
	})
}
