//go:build integration

package postgres

import (
	"bytes"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/internal/pgtest"
)

// A proxy is a bad network between a store and the test's own server.
type proxy struct {
	url string
	// meddle, if set, sees each piece of the traffic of the connections that make
	// transactions. It reports whether to drop that, and break the connection.
	meddle atomic.Pointer[func(fromServer bool, piece []byte) bool]

	mu     sync.Mutex
	thawed chan struct{} // nil unless it is frozen
}

func newProxy(t *testing.T, c *pgtest.Cluster, url string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{url: strings.Replace(url, c.Addr, listener.Addr().String(), 1)}
	t.Cleanup(func() { listener.Close(); p.thaw() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", c.Addr)
			if err != nil {
				client.Close()
				continue
			}
			var writes atomic.Bool
			go p.pass(client, server, false, &writes)
			go p.pass(server, client, true, &writes)
		}
	}()
	return p
}

func (p *proxy) pass(from, to net.Conn, fromServer bool, writes *atomic.Bool) {
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if bytes.Contains(buffer[:n], []byte("SELECT take_turn")) {
			writes.Store(true)
		}
		if meddle := p.meddle.Load(); meddle != nil && writes.Load() && (*meddle)(fromServer, buffer[:n]) {
			from.Close()
			return
		}
		p.mu.Lock()
		thawed := p.thawed
		p.mu.Unlock()
		if thawed != nil {
			<-thawed
		}
		if _, failed := to.Write(buffer[:n]); failed != nil || err != nil {
			return
		}
	}
}

// freeze holds all traffic back, and tells neither side. To the server, that is a process that has been paused.
func (p *proxy) freeze() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.thawed == nil {
		p.thawed = make(chan struct{})
	}
}

// thaw delivers what was held back, however stale.
func (p *proxy) thaw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.thawed != nil {
		close(p.thawed)
		p.thawed = nil
	}
}
