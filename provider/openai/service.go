package openai

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/capacity"
	"github.com/corral-run/corral/internal/secret"
)

const maxReplyBytes = 32 << 20

// A service sends requests to one address, once each.
type service struct {
	dialect
	client  sdk.Client
	keys    secret.Keys
	timeout time.Duration
	backoff time.Duration // before the first retry
	seenUp  atomic.Bool   // something has answered at the address
}

func newService(baseURL, key string, keys secret.Keys, d dialect, cfg Config) *service {
	client := *cmp.Or(cfg.HTTPClient, http.DefaultClient)
	// The key and the prompt go to the configured address only.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &service{
		dialect: d,
		keys:    keys,
		timeout: cmp.Or(cfg.RequestTimeout, 10*time.Minute),
		backoff: 500 * time.Millisecond,
		// Not sdk.NewClient, which takes headers and another key from the environment.
		client: sdk.Client{Options: []option.RequestOption{
			option.WithBaseURL(baseURL),
			option.WithAPIKey(key),
			option.WithHTTPClient(&client),
			option.WithMaxRetries(0), // its retries would go on while the provider is paused
			option.WithMiddleware(func(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
				res, err := next(req)
				if err == nil {
					res.Body = http.MaxBytesReader(nil, res.Body, maxReplyBytes)
				}
				return res, err
			}),
		}},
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

func (s *service) send(ctx context.Context, method, path string, request any) (httpReply, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	var res *http.Response
	if err := s.client.Execute(ctx, method, path, request, &res); res == nil {
		return httpReply{}, err
	}
	defer res.Body.Close()
	s.seenUp.Store(true)
	data, err := io.ReadAll(res.Body)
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
