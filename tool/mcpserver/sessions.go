package mcpserver

import (
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// sessions bounds one tenant's sessions. Clients often leave without ending
// theirs, so at the bound the longest idle one makes room.
type sessions struct {
	server *mcp.Server
	limit  int

	mu      sync.Mutex
	known   map[string]*activity // by id
	opening int
}

type activity struct {
	requests int // in progress
	last     time.Time
}

func newSessions(server *mcp.Server, limit int) *sessions {
	return &sessions{server: server, limit: limit, known: map[string]*activity{}}
}

// open serves a request that may begin a session, if there is room for one.
func (s *sessions) open(w http.ResponseWriter, r *http.Request, next http.Handler) {
	evicted, ok := s.reserve()
	if !ok {
		tooMany(w, "sessions")
		return
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.opening--
		if id := w.Header().Get(sessionHeader); id != "" {
			s.known[id] = &activity{last: time.Now()}
		}
	}()
	if evicted != nil {
		_ = evicted.Close()
	}
	next.ServeHTTP(w, r)
}

func (s *sessions) reserve() (evicted *mcp.ServerSession, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.known)+s.opening >= s.limit {
		idlest := s.sweep()
		if len(s.known)+s.opening >= s.limit {
			if idlest == nil {
				return nil, false
			}
			delete(s.known, idlest.ID())
			evicted = idlest
		}
	}
	s.opening++
	return evicted, true
}

// sweep forgets the sessions that have ended, and returns the longest idle of the rest.
func (s *sessions) sweep() (idlest *mcp.ServerSession) {
	live := map[string]*activity{}
	for session := range s.server.Sessions() {
		if a := s.known[session.ID()]; a != nil {
			live[session.ID()] = a
			if a.requests == 0 && (idlest == nil || a.last.Before(live[idlest.ID()].last)) {
				idlest = session
			}
		}
	}
	s.known = live
	return idlest
}

// use marks a session as busy until done is called.
func (s *sessions) use(id string) (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.known[id]
	if a == nil {
		return func() {}
	}
	a.requests++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		a.requests--
		a.last = time.Now()
	}
}
