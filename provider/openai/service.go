package openai

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/capacity"
	"github.com/corral-run/corral/internal/secret"
)

const maxReplyBytes = 32 << 20

// An object is the JSON of a request, or of a part of one.
type object = map[string]any

// A service sends requests to one address, once each. It uses no SDK: replies must be taken
// raw, retries must wait with the provider's other agents, and one would be a quarter of the command's size.
type service struct {
	dialect
	client       *http.Client
	baseURL, key string
	keys         secret.Keys
	timeout      time.Duration
	backoff      time.Duration // before the first retry
	seenUp       atomic.Bool   // something has answered at the address
}

func newService(baseURL, key string, keys secret.Keys, d dialect, cfg Config) *service {
	client := *cmp.Or(cfg.HTTPClient, http.DefaultClient)
	// The key and the prompt go to the configured address only.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &service{
		dialect: d,
		client:  &client,
		baseURL: baseURL,
		key:     key,
		keys:    keys,
		timeout: cmp.Or(cfg.RequestTimeout, 10*time.Minute),
		backoff: 500 * time.Millisecond,
	}
}

// call makes one model call. The reply is taken raw, because services differ in
// their errors and add fields that must be sent back. It comes with an error
// too, since a call that failed may have been paid for.
func (s *service) call(ctx context.Context, request []byte, first bool) (gjson.Result, error) {
	res, err := s.send(ctx, http.MethodPost, s.path(), request)
	reply := gjson.Parse(res.body)
	switch {
	case err != nil:
		return reply, s.unanswered(ctx, err)
	case res.status != http.StatusOK || errorIn(reply).Exists(): // gateways send errors with a 200
		return reply, s.judge(newRejection(res, request), first)
	case strings.TrimSpace(res.body) == "":
		return reply, glitch("the service's reply is blank")
	case !json.Valid([]byte(res.body)):
		return reply, glitch(fmt.Sprintf("the service's reply is cut off or not JSON; is the base URL right? %.200q", res.body))
	}
	return reply, nil
}

type httpReply struct {
	status int
	header http.Header
	body   string // as much as arrived, with any keys struck out
}

func (s *service) send(ctx context.Context, method, path string, body []byte) (httpReply, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	address, err := url.JoinPath(s.baseURL, path)
	if err != nil {
		return httpReply{}, err
	}
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return httpReply{}, err
	}
	req.Header = http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}, "User-Agent": {"corral"}}
	if s.key != "" {
		req.Header.Set("Authorization", "Bearer "+s.key)
	}
	res, err := s.client.Do(req)
	if err != nil {
		return httpReply{}, err
	}
	defer res.Body.Close()
	s.seenUp.Store(true)
	data, err := io.ReadAll(http.MaxBytesReader(nil, res.Body, maxReplyBytes))
	return httpReply{res.StatusCode, res.Header, s.keys.Redact(string(data))}, err
}

// unanswered is the error for a call that got no whole reply.
func (s *service) unanswered(ctx context.Context, err error) error {
	message := s.keys.Redact(err.Error())
	unreachable := fmt.Errorf("%w: cannot reach the service: %s", engine.ErrProviderUnusable, message)
	netErr, isNet := errors.AsType[*net.OpError](err)
	down := isNet && (netErr.Op == "dial" || netErr.Op == "proxyconnect")
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case capacity.Exhausted(err): // which is this machine's trouble, not the service's
		return glitch(message)
	case untrusted || errors.Is(err, http.ErrSchemeMismatch):
		return unreachable
	case down && s.seenUp.Load(): // so the address is right, and the server may be restarting
		return transient{error: unreachable, retries: maxRetriesInOutage}
	case down:
		return transient{error: unreachable, retries: maxRetries}
	case errors.Is(err, context.DeadlineExceeded):
		return failure{engine.ReasonTimeout, fmt.Sprintf("the service did not answer within %v", s.timeout)}
	case tooLarge:
		return failure{engine.ReasonTooLarge, fmt.Sprintf("the service's reply is over %d MiB", maxReplyBytes>>20)}
	}
	return glitch(message)
}
