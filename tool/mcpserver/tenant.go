package mcpserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/corral-run/corral/tool"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
	// firstSessionless is the version of the protocol that did away with sessions.
	firstSessionless = "2026-07-28"
)

// A tenant has MCP handlers of its own, so another's session ids mean nothing to it.
type tenant struct {
	*server
	name     string
	sessions *sessions
	counters *counters
	// Older clients cancel a call in a second request, which needs a session.
	withSessions, sessionless http.Handler

	requests, bodyBytes atomic.Int64 // in progress
}

func newTenant(tools tool.Config, cfg HTTPConfig) (*tenant, error) {
	s, err := newServer(tools, cfg.Options)
	if err != nil {
		return nil, err
	}
	t := &tenant{server: s, name: tools.Parent.Tenant, sessions: newSessions(s.mcp, cfg.MaxSessions)}
	t.counters = newCounters(t.name)
	s.onResult = t.counters.count
	handler := func(opts mcp.StreamableHTTPOptions) http.Handler {
		opts.MaxRequestBodyBytes = s.opts.MaxMessageBytes
		return withCarrier(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.mcp }, &opts))
	}
	t.withSessions = handler(mcp.StreamableHTTPOptions{SessionTimeout: cfg.SessionTimeout})
	t.sessionless = handler(mcp.StreamableHTTPOptions{Stateless: true})
	return t, nil
}

func (t *tenant) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost && r.Method != http.MethodDelete {
		// Nothing is ever sent outside a call, so there is no stream to GET.
		w.Header().Set("Allow", "POST, DELETE")
		http.Error(w, "use POST", http.StatusMethodNotAllowed)
		return
	}
	// Twice the calls, so that each can still be cancelled.
	defer t.requests.Add(-1)
	if t.requests.Add(1) > 2*int64(t.opts.MaxCalls)+8 {
		tooMany(w, "requests")
		return
	}
	body := &meteredBody{r: http.MaxBytesReader(w, r.Body, t.opts.MaxMessageBytes), held: &t.bodyBytes, limit: 4 * t.opts.MaxMessageBytes}
	defer body.release()
	if !body.load(w, r) {
		return
	}

	sessionID := r.Header.Get(sessionHeader)
	switch {
	case r.Header.Get(versionHeader) >= firstSessionless:
		t.sessionless.ServeHTTP(w, r)
	case sessionID == "" && r.Method == http.MethodPost:
		t.sessions.open(w, r, t.withSessions)
	default:
		if sessionID != "" && r.Method == http.MethodDelete {
			t.cancelCalls(sessionID, errClientGone) // the SDK would wait for them
		}
		defer t.sessions.use(sessionID)()
		t.withSessions.ServeHTTP(w, r)
	}
}

func tooMany(w http.ResponseWriter, what string) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, "this tenant has too many "+what+" in progress", http.StatusTooManyRequests)
}

// A meteredBody counts a request's bytes against all that its tenant has in progress.
type meteredBody struct {
	r     io.Reader
	held  *atomic.Int64
	limit int64
	read  int64
}

var errTooManyBytes = errors.New("too many bytes")

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.r.Read(p)
	b.read += int64(n)
	// A small message always gets through: it may be the cancellation of a large one.
	if b.held.Add(int64(n)) > b.limit && b.read > 4<<10 {
		return n, errTooManyBytes
	}
	return n, err
}

func (b *meteredBody) release() { b.held.Add(-b.read) }

// load reads the body into r, or answers with the reason that it cannot.
func (b *meteredBody) load(w http.ResponseWriter, r *http.Request) bool {
	data, err := io.ReadAll(b)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		http.Error(w, fmt.Sprintf("the message is over the limit of %d bytes", tooLarge.Limit), http.StatusRequestEntityTooLarge)
	} else if errors.Is(err, errTooManyBytes) {
		tooMany(w, "bytes")
	} else if err != nil {
		http.Error(w, "the message did not arrive whole and in time", http.StatusBadRequest)
	}
	r.Body = io.NopCloser(bytes.NewReader(data))
	return err == nil
}

const carrierKey = "carrier"

// withCarrier lets a call see the context of the HTTP request that carries it.
// The SDK hides that from handlers, and passes on only a token's details.
func withCarrier(next http.Handler) http.Handler {
	return auth.RequireBearerToken(func(_ context.Context, _ string, r *http.Request) (*auth.TokenInfo, error) {
		return &auth.TokenInfo{Extra: map[string]any{carrierKey: r.Context()}}, nil
	}, &auth.RequireBearerTokenOptions{AllowMissingExpiration: true})(next)
}

// carrierOf returns the context of a call's HTTP request, or nil on stdio.
func carrierOf(req *mcp.CallToolRequest) context.Context {
	if req.Extra == nil || req.Extra.TokenInfo == nil {
		return nil
	}
	ctx, _ := req.Extra.TokenInfo.Extra[carrierKey].(context.Context)
	return ctx
}
