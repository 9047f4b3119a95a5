package temporal

import (
	"maps"
	"sync"
	"time"
)

// hosts is what a worker has lately heard from each. An answer about any child
// renews the leases of all, so that one slow query does not cost a child its life.
type hosts struct {
	mu   sync.Mutex
	last map[text]contact
}

type contact struct {
	answered time.Time
	lapsed   time.Time // zero if it has answered since
}

// deadline is when a lease that began then will lapse, unless the host answers.
func (h *hosts) deadline(host text, began time.Time, term time.Duration) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch last := h.last[host]; {
	case !last.answered.Before(began):
		return last.answered.Add(term)
	case !last.lapsed.IsZero():
		// Or each call that a dead host left on the queue would hold a slot for a whole term.
		return began.Add(time.Second)
	}
	return began.Add(term)
}

func (h *hosts) answered(host text) {
	h.update(host, func(c *contact) { *c = contact{answered: time.Now()} })
}

func (h *hosts) lapsed(host text) {
	h.update(host, func(c *contact) { c.lapsed = time.Now() })
}

func (h *hosts) update(host text, change func(*contact)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	last, known := h.last[host]
	if !known {
		maps.DeleteFunc(h.last, func(_ text, c contact) bool {
			return min(time.Since(c.answered), time.Since(c.lapsed)) > 2*maxLease
		})
	}
	change(&last)
	h.last[host] = last
}
