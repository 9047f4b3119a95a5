package server

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"net/http"
	"net/url"

	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/server/internal/viewer"
)

// LocalConfig sets up a [Server] that shows one person their own runs.
type LocalConfig struct {
	// Runs needs no engine, as such a server starts no runs itself.
	Runs   *runs.Manager
	Tenant string
	// Resume goes on with a run that is not live, and returns the id to follow. The
	// default is that of Runs.
	Resume func(ctx context.Context, id string) (string, error)
	// Logger hears of faults of the server's own: [slog.Default].
	Logger *slog.Logger
}

// NewLocal returns a server that answers only at localhost, and its token. A
// browser that opens /?token=TOKEN trades that for a cookie.
func NewLocal(cfg LocalConfig) (s *Server, token string) {
	user := newAccount(cfg.Tenant, cfg.Runs, 0, 0)
	if user.resume = cfg.Resume; user.resume == nil {
		user.resume = func(ctx context.Context, id string) (string, error) { return cfg.Runs.Resume(ctx, cfg.Tenant, id) }
	}
	s = newServer(0, cfg.Logger)
	s.localToken, s.tenants = rand.Text(), []*account{user}
	_ = s.keys.Add(s.localToken, user) // it is long enough, and the first
	s.mountAPI()
	s.mux.Handle("/", s.tradingToken(viewer.Handler()))
	return s, s.localToken
}

// tradingToken takes the token out of the address at once, so that it is not copied with a link.
func (s *Server) tradingToken(pages http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !r.URL.Query().Has("token") {
			pages.ServeHTTP(w, r)
			return
		}
		if s.keys.Find(r.URL.Query().Get("token")) == nil {
			w.Header().Set("WWW-Authenticate", challenge)
			http.Error(w, "This address is from an earlier start. Open the one that the server printed last.", http.StatusUnauthorized)
			return
		}
		setCookie(w, r, s.localToken)
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Location", "./")
		w.WriteHeader(http.StatusSeeOther)
	})
}

// isLoopback tells a request for this machine from one by a site whose name has been pointed at it.
func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return name == "localhost" || net.ParseIP(name).IsLoopback()
}
