package httpd

import (
	"container/list"
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

// introduction is how long a new connection is safe from being closed for
// another. A client sends its request at once, so this is enough for its token
// to be read, and a flood cannot push it out before that.
const introduction = 100 * time.Millisecond

// conns bounds a server's connections that are not serving a token's holder.
// Refusing new ones at a bound would let a flood lock the tenants out, so the
// oldest are closed instead.
type conns struct {
	maxUnknown, maxIdle int
	left                chan struct{} // signalled when a connection leaves a list

	mu      sync.Mutex
	all     map[net.Conn]*conn
	unknown list.List          // of *conn, oldest first
	idle    map[any]*list.List // likewise, for each holder
}

type conn struct {
	net.Conn
	conns *conns

	holder   any // whose token it showed last
	requests int // of a holder's, in progress; HTTP/2 can have several
	closed   bool

	list  *list.List // the one that it is in, if any
	place *list.Element
	since time.Time
}

type connKey struct{}

func newConns(maxUnknown, maxIdle int) *conns {
	return &conns{
		maxUnknown: maxUnknown, maxIdle: maxIdle, left: make(chan struct{}, 1),
		all: map[net.Conn]*conn{}, idle: map[any]*list.List{},
	}
}

// accept is a server's ConnContext. It holds up the loop that accepts
// connections until there is room. Meanwhile others wait in the kernel's queue,
// where they cost no descriptor.
func (cs *conns) accept(ctx context.Context, nc net.Conn) context.Context {
	c := &conn{Conn: nc, conns: cs}
	for wait := cs.add(c); wait > 0; wait = cs.add(c) {
		select {
		case <-cs.left:
		case <-time.After(wait):
		}
	}
	return context.WithValue(ctx, connKey{}, c)
}

// add lists a new connection, or says how long it will be until it can.
func (cs *conns) add(c *conn) (wait time.Duration) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for cs.unknown.Len() >= cs.maxUnknown {
		oldest := cs.unknown.Front().Value.(*conn)
		if wait := introduction - time.Since(oldest.since); wait > 0 {
			return wait
		}
		oldest.evict()
	}
	cs.all[c.Conn] = c
	c.moveTo(&cs.unknown)
	return 0
}

// changed is a server's ConnState.
func (cs *conns) changed(nc net.Conn, state http.ConnState) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch c := cs.all[nc]; {
	case c == nil: // HTTP/2 can report on one that has closed
	case state == http.StateClosed || state == http.StateHijacked:
		c.moveTo(nil)
		c.closed = true
		delete(cs.all, nc)
	case state == http.StateIdle && c.holder != nil:
		if cs.idle[c.holder] == nil {
			cs.idle[c.holder] = list.New()
		}
		c.moveTo(cs.idle[c.holder])
		cs.trimIdle()
	}
}

// trimIdle makes room at the cost of the holder that has the most.
func (cs *conns) trimIdle() {
	var total int
	var longest *list.List
	for _, idle := range cs.idle {
		if total += idle.Len(); longest == nil || idle.Len() > longest.Len() {
			longest = idle
		}
	}
	if total > cs.maxIdle {
		longest.Front().Value.(*conn).evict()
	}
}

// Claim keeps the connection of a request from a token's holder open until done
// is called. It does nothing on a server of the host's own.
func Claim[Holder any](r *http.Request, who *Holder) (done func()) {
	c, ok := r.Context().Value(connKey{}).(*conn)
	if !ok {
		return func() {}
	}
	c.conns.mu.Lock()
	defer c.conns.mu.Unlock()
	c.holder = who
	c.requests++
	c.moveTo(nil)
	return func() {
		c.conns.mu.Lock()
		defer c.conns.mu.Unlock()
		// It is not idle yet: the client can still stall over a body that was not read.
		if c.requests--; c.requests == 0 {
			c.moveTo(&c.conns.unknown)
		}
	}
}

// moveTo puts c at the end of a list, or in none. The caller holds the lock.
func (c *conn) moveTo(to *list.List) {
	if c.list != nil {
		c.list.Remove(c.place)
		c.list = nil
		select {
		case c.conns.left <- struct{}{}:
		default:
		}
	}
	if to != nil && !c.closed {
		c.list, c.place, c.since = to, to.PushBack(c), time.Now()
	}
}

func (c *conn) evict() {
	c.moveTo(nil)
	c.closed = true
	go c.Close() // it can block: closing a TLS connection writes to it
}
