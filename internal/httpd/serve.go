// Package httpd is what corral's HTTP servers share: tokens, and the bounds that
// keep a slow or greedy client from harming the others.
package httpd

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/corral-run/corral/internal/capacity"
	"github.com/corral-run/corral/internal/fair"
)

// DefaultIOTimeout is for a [Server] whose host has chosen none.
const DefaultIOTimeout = 30 * time.Second

// MessageBytes is room for a request with the largest script, escaped, and the largest args.
func MessageBytes(scriptBytes, argsBytes int) int64 { return int64(2*scriptBytes + argsBytes + 1<<20) }

// Requests bounds the requests of every tenant in this process, as each holds a connection.
var Requests = sync.OnceValue(func() *fair.Gate { return fair.NewGate(capacity.Measured().BusyConnections) })

// A Server serves a handler on a listener.
type Server struct {
	// IOTimeout bounds the reading of a request, and the writing of each 64 KiB of a response.
	IOTimeout time.Duration
	TLS       *tls.Config // nil for plain HTTP
	Logger    *slog.Logger
	// Draining is for the handler's owner to set once it is stopping.
	Draining atomic.Bool
}

// Serve answers on ln until ctx ends. It then calls drain with the listener still
// open, for health checks and cancellations, and closes every connection.
func (s *Server) Serve(ctx context.Context, ln net.Listener, handler http.Handler, drain func()) (err error) {
	budget := capacity.Measured()
	conns := newConns(budget.UnknownConnections, budget.IdleConnections)
	server := &http.Server{
		Handler:           handler,
		TLSConfig:         s.TLS.Clone(),
		ConnContext:       conns.accept,
		ConnState:         conns.changed,
		ReadHeaderTimeout: min(s.IOTimeout, 10*time.Second),
		ReadTimeout:       s.IOTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() {
		if s.TLS == nil {
			failed <- server.Serve(ln)
		} else {
			failed <- server.ServeTLS(ln, "", "")
		}
	}()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	drain()
	const lastWords = time.Second // for answers to be read
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close()
	}
	return err
}

// Health says whether the server is draining. It does not ask the store, since
// restarting every replica is no cure for a database that is down.
func (s *Server) Health(w http.ResponseWriter, _ *http.Request) {
	if s.Draining.Load() {
		http.Error(w, "draining", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// Impatient gives each write to w a deadline, where a deadline for the whole
// response would cut long runs short. A missed one ends the request's context.
func (s *Server) Impatient(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
	return &impatientWriter{w, s, r.ProtoMajor >= 2}
}

type impatientWriter struct {
	http.ResponseWriter
	server *Server
	http2  bool
}

func (w *impatientWriter) Write(p []byte) (written int, err error) {
	// In pieces, so that a client that is slow but reading still gets a large
	// result. It must not hold up a server that is stopping, though.
	for piece := range slices.Chunk(p, 64<<10) {
		if written == 0 || !w.server.Draining.Load() {
			w.extend()
		}
		n, err := w.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (w *impatientWriter) WriteHeader(status int) {
	w.extend()
	w.ResponseWriter.WriteHeader(status)
}

// FlushError is how a stream sends each message. HTTP/2 ends a stream at its
// deadline even if nothing is being written, so that is lifted until the next write.
func (w *impatientWriter) FlushError() error {
	control := http.NewResponseController(w.ResponseWriter)
	err := control.Flush()
	if err == nil && w.http2 {
		_ = control.SetWriteDeadline(time.Time{})
	}
	return err
}

func (w *impatientWriter) extend() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.server.IOTimeout))
}

func (w *impatientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
