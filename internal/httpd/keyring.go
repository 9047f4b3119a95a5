package httpd

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const minTokenChars = 16

// A Keyring maps bearer tokens to their holders. It keeps digests, so that
// comparing takes the same time whatever a token's length.
type Keyring[Holder any] []key[Holder]

type key[Holder any] struct {
	digest digest
	holder *Holder
}

type digest [sha256.Size]byte

// Add refuses a token that is weak, or that the ring has already.
func (k *Keyring[Holder]) Add(token string, who *Holder) error {
	switch {
	case len(token) < minTokenChars:
		return fmt.Errorf("a token must have at least %d characters; `openssl rand -hex 32` makes a good one", minTokenChars)
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("a token must be printable ASCII without spaces")
	case k.Find(token) != nil:
		return errors.New("a token is given twice")
	}
	*k = append(*k, key[Holder]{sha256.Sum256([]byte(token)), who})
	return nil
}

// Find returns a token's holder, or nil.
func (k *Keyring[Holder]) Find(token string) *Holder {
	given := sha256.Sum256([]byte(token))
	return k.match(given[:], func(d digest) []byte { return d[:] })
}

// match always compares with every key.
func (k *Keyring[Holder]) match(given []byte, expected func(digest) []byte) (found *Holder) {
	for _, key := range *k {
		if subtle.ConstantTimeCompare(given, expected(key.digest)) == 1 {
			found = key.holder
		}
	}
	return found
}

// Bearer returns the token in a request's Authorization header, or "".
func Bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Pass returns text for a cookie that stands for a token until a time. It does
// not give the token away, and any server that has the token accepts it, so
// replicas need no shared sessions. Replacing the token revokes its passes.
func Pass(token string, until time.Time) string {
	return string(digest(sha256.Sum256([]byte(token))).sign(until.Unix()))
}

func (d digest) sign(until int64) []byte {
	mac := hmac.New(sha256.New, d[:])
	fmt.Fprintf(mac, "corral pass until %d", until)
	return fmt.Appendf(nil, "%d.%x", until, mac.Sum(nil))
}

// FindPass returns the holder of a [Pass] that has not expired, or nil.
func (k *Keyring[Holder]) FindPass(pass string) *Holder {
	seconds, _, _ := strings.Cut(pass, ".")
	until, err := strconv.ParseInt(seconds, 10, 64)
	if err != nil || until < time.Now().Unix() {
		return nil
	}
	return k.match([]byte(pass), func(d digest) []byte { return d.sign(until) })
}
