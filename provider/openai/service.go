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
	"slices"
	"strings"
	"time"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/agentspec"
	"github.com/corral-run/corral/internal/secret"
)

const (
	maxRetries    = 4
	maxReplyBytes = 32 << 20
)

// A service makes model calls, and sorts their errors into those that fail one
// child and those that would fail them all.
type service struct {
	chat    sdk.ChatCompletionService
	keys    secret.Keys
	timeout time.Duration
}

// A failure is an error that is the child's own.
type failure struct {
	reason  engine.Reason
	message string
}

func (f failure) Error() string { return f.message }

func newService(baseURL, key string, keys secret.Keys, base *http.Client, timeout time.Duration) *service {
	client := *cmp.Or(base, http.DefaultClient)
	// The key and the prompt go to the configured address only.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	// Not sdk.NewClient, which takes headers and another key from the environment.
	chat := sdk.NewChatCompletionService(
		option.WithBaseURL(baseURL),
		option.WithAPIKey(key),
		option.WithHTTPClient(&client),
		option.WithMaxRetries(maxRetries),
		option.WithRequestTimeout(timeout),
		option.WithMiddleware(func(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
			res, err := next(req)
			if err == nil {
				res.Body = http.MaxBytesReader(nil, res.Body, maxReplyBytes)
			}
			return res, err
		}),
	)
	return &service{chat: chat, keys: keys, timeout: timeout}
}

// complete makes one model call, and returns its reply with the size of the
// request. The reply is taken raw, because services differ in their errors and
// add fields that must be sent back.
func (s *service) complete(ctx context.Context, params sdk.ChatCompletionNewParams, first bool) (reply gjson.Result, sent int64, err error) {
	var res *http.Response
	_, err = s.chat.New(ctx, params, option.WithResponseBodyInto(&res))
	if res == nil {
		return reply, 0, s.unanswered(ctx, err)
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		return reply, 0, s.unanswered(ctx, err)
	}
	text := s.keys.Redact(string(body))
	switch reply = gjson.Parse(text); {
	case res.StatusCode != http.StatusOK:
		return reply, 0, rejection(res.StatusCode, text, first)
	case !json.Valid([]byte(text)):
		return reply, 0, failure{engine.ReasonError, fmt.Sprintf("the service's reply is not JSON; is the base URL right? %.200q", text)}
	case reply.Get("error").Type != gjson.Null: // gateways send these with a 200
		return reply, 0, rejection(int(cmp.Or(reply.Get("error.code").Int(), http.StatusOK)), text, first)
	}
	if res.Request != nil {
		sent = res.Request.ContentLength
	}
	return reply, sent, nil
}

func (s *service) unanswered(ctx context.Context, err error) error {
	message := s.keys.Redact(err.Error())
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case unreachable(err):
		return fmt.Errorf("%w: cannot reach the service: %s", engine.ErrProviderUnusable, message)
	case errors.Is(err, context.DeadlineExceeded):
		return failure{engine.ReasonTimeout, fmt.Sprintf("the service did not answer within %v", s.timeout)}
	case tooLarge:
		return failure{engine.ReasonTooLarge, fmt.Sprintf("the service's reply is over %d MiB", maxReplyBytes>>20)}
	}
	return failure{engine.ReasonError, message}
}

func unreachable(err error) bool {
	netErr, isNet := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Is(err, http.ErrSchemeMismatch) || isNet && (netErr.Op == "dial" || netErr.Op == "proxyconnect")
}

// hopeless are marks of errors that have no status of their own: no credit at
// OpenAI, and no tool calling in Ollama, vLLM and llama.cpp.
var hopeless = []string{"insufficient_quota", "does not support tools", "--enable-auto-tool-choice", "requires --jinja"}

// rejection is the error for a call that the service refused, retries and all.
func rejection(status int, body string, first bool) error {
	reason := strings.TrimSpace(cmp.Or(gjson.Get(body, "error.message").Str, gjson.Get(body, "error").Str, gjson.Get(body, "message").Str, body))
	message := fmt.Sprintf("HTTP %d %s: %.1000s", status, http.StatusText(status), reason)
	detail := gjson.Get(body, "error.code").Str + " " + message
	switch {
	case status/100 == 3:
		return fmt.Errorf("%w: the service redirects (HTTP %d); give its final address as the base URL", engine.ErrProviderUnusable, status)
	case status == http.StatusUnauthorized, status == http.StatusPaymentRequired,
		// Later in a conversation, these are more likely about its content or a gateway's hiccup.
		first && (status == http.StatusForbidden || status == http.StatusNotFound || status == http.StatusMethodNotAllowed),
		first && agentspec.SaysNoSuchModel(detail),
		slices.ContainsFunc(hopeless, func(mark string) bool { return strings.Contains(detail, mark) }):
		return fmt.Errorf("%w: %s", engine.ErrProviderUnusable, message)
	case first && status == http.StatusBadRequest && strings.Contains(body, "reasoning_effort"):
		return engine.Errorf(engine.ErrUnsupportedOption, "the model does not take this effort; change it or leave the option out. %s", message)
	}
	return failure{engine.ReasonError, message}
}
