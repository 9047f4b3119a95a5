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
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/httpd"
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
	sessions *sessions
	counters *counters
	// Older clients cancel a call in a second request, which needs a session.
	withSessions, sessionless http.Handler

	requests, bodyBytes atomic.Int64 // in progress
}

func newTenant(tools tool.Config, cfg HTTPConfig) (*tenant, error) {
	counters, hosts := newCounters(tools.Parent.Tenant), tools.OnEnd
	tools.OnEnd = func(fin tool.Finished) {
		if counters.countRun(fin); hosts != nil {
			hosts(fin)
		}
	}
	s, err := newServer(tools, cfg.Options)
	if err != nil {
		return nil, err
	}
	t := &tenant{server: s, sessions: newSessions(s.mcp, cfg.MaxSessions), counters: counters}
	s.onResult, s.carrierOf = counters.countCall, httpCarrierOf
	handler := func(opts mcp.StreamableHTTPOptions) http.Handler {
		opts.MaxRequestBodyBytes = s.opts.MaxMessageBytes
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.mcp }, &opts)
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
	turn := httpd.Requests().Join(t.name)
	defer turn.Release(1)
	defer t.requests.Add(-1)
	if !t.addRequests(1) || !turn.Held() {
		tooMany(w, "requests")
		return
	}
	body := &meteredBody{r: http.MaxBytesReader(w, r.Body, t.opts.MaxMessageBytes), held: &t.bodyBytes, limit: 4 * t.opts.MaxMessageBytes}
	defer body.release()
	data, ok := body.load(w)
	if !ok {
		return
	}
	if more := batchLength(data) - 1; more > 0 { // each has an answer that may go unread
		defer t.requests.Add(-more)
		if !t.addRequests(more) {
			tooMany(w, "requests")
			return
		}
	}
	carry(w, r, data, t.route)
}

// route hands a request to the SDK, with a session or without.
func (t *tenant) route(w http.ResponseWriter, r *http.Request) {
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

// addRequests counts n more requests, and reports whether they are within the
// bound. That is twice the calls, so that each can still be cancelled.
func (t *tenant) addRequests(n int64) bool { return t.requests.Add(n) <= 2*int64(t.opts.MaxCalls)+8 }

// batchLength is the number of messages in a JSON-RPC batch, and zero for anything else.
func batchLength(body []byte) int64 {
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		return 0
	}
	return gjson.GetBytes(body, "#").Int()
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

// load reads the body, or answers with the reason that it cannot.
func (b *meteredBody) load(w http.ResponseWriter) (data []byte, ok bool) {
	data, err := io.ReadAll(b)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		http.Error(w, fmt.Sprintf("the message is over the limit of %d bytes", tooLarge.Limit), http.StatusRequestEntityTooLarge)
	} else if errors.Is(err, errTooManyBytes) {
		tooMany(w, "bytes")
	} else if err != nil {
		http.Error(w, "the message did not arrive whole and in time", http.StatusBadRequest)
	}
	return data, err == nil
}

const carrierKey = "carrier"

// carry serves a request whose body has been read, and gives its calls a carrier.
// The SDK hides the request from handlers, and passes on only a token's details.
func carry(w http.ResponseWriter, r *http.Request, body []byte, next http.HandlerFunc) {
	c := &carrier{ctx: r.Context()}
	defer c.close()
	body, arguments := liftIfSound(body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	auth.RequireBearerToken(func(context.Context, string, *http.Request) (*auth.TokenInfo, error) {
		return &auth.TokenInfo{Extra: map[string]any{carrierKey: c, argumentsKey: arguments}}, nil
	}, &auth.RequireBearerTokenOptions{AllowMissingExpiration: true})(next).ServeHTTP(parcelWriter{w, &c.outbox}, r)
}

func httpCarrierOf(req *mcp.CallToolRequest) *carrier {
	return req.Extra.TokenInfo.Extra[carrierKey].(*carrier)
}

// A parcelWriter sends a response through its outbox. The SDK writes each message in one piece.
type parcelWriter struct {
	http.ResponseWriter
	outbox *outbox
}

func (w parcelWriter) Write(message []byte) (int, error) {
	if err := w.outbox.write(w.ResponseWriter, message); err != nil {
		return 0, err
	}
	return len(message), nil
}

func (w parcelWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
