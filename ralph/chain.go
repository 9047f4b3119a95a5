package ralph

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"sync"

	"github.com/corral-run/corral/engine"
)

// A chain is one stretch's view of the loop's journal. The engine ties each key
// to the answer before it, but only within a run; a chain ties a stretch's keys
// to the last answer of the stretch before, so that a round is replayed only if
// all the rounds before it were.
type chain struct {
	engine.Journal
	after string // the last link of the stretch before

	mu     sync.Mutex
	last   string
	broken bool // an append failed, and the engine has said so
}

// next returns the view for the stretch that follows.
func (c *chain) next() *chain {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &chain{Journal: c.Journal, after: c.last, broken: c.broken}
}

func (c *chain) Lookup(key string) (json.RawMessage, int, error) {
	key = link(c.after, []byte(key))
	answer, position, err := c.Journal.Lookup(key)
	if answer != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.last = link(key, answer)
	}
	return answer, position, err
}

func (c *chain) Append(key string, answer json.RawMessage) error {
	key = link(c.after, []byte(key))
	c.mu.Lock()
	c.last = link(key, answer)
	broken := c.broken
	c.mu.Unlock()
	if broken {
		return nil
	}
	err := c.Journal.Append(key, answer)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.broken = c.broken || err != nil
	return err
}

func link(before string, data []byte) string {
	sum := sha256.Sum256(append([]byte(before+"\n"), data...))
	return hex.EncodeToString(sum[:])
}
