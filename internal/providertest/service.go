package providertest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// A Service is a loopback server that gives scripted replies to model calls.
type Service struct {
	URL string

	mu       sync.Mutex
	requests []Request
}

// Request is a model call that a [Service] got.
type Request struct {
	gjson.Result // the body
	Header       http.Header
}

// Serve answers each POST to path with the next reply, and then repeats the last.
func Serve(t *testing.T, path string, replies ...http.HandlerFunc) *Service {
	s := &Service{}
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.requests = append(s.requests, Request{gjson.ParseBytes(body), r.Header})
		reply := replies[min(len(s.requests), len(replies))-1]
		s.mu.Unlock()
		reply(w, r)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Requests returns the calls so far.
func (s *Service) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// Last returns the latest call, or an empty one.
func (s *Service) Last() Request {
	if requests := s.Requests(); len(requests) > 0 {
		return requests[len(requests)-1]
	}
	return Request{}
}

// Reply sends a JSON body. Headers come as pairs of name and value.
func Reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Events sends JSON objects as server-sent events, each named by its type.
func Events(events ...string) http.HandlerFunc {
	var body strings.Builder
	for _, event := range events {
		fmt.Fprintf(&body, "event: %s\ndata: %s\n\n", gjson.Get(event, "type").Str, event)
	}
	return Reply(http.StatusOK, body.String(), "Content-Type", "text/event-stream")
}

// Stall never answers.
func Stall(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// Quote returns text as a JSON string.
func Quote(text string) string {
	quoted, _ := json.Marshal(text) // never fails on a string
	return string(quoted)
}
