// Package otlptest is an OTLP/HTTP receiver for tests.
package otlptest

import (
	"compress/gzip"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// A Span is one that was received. Its ids are in hex.
type Span struct {
	Name, Service     string
	Trace, ID, Parent string
	Links             []string // to the ids of spans
	Attributes        map[string]string
	Failed            bool
	Message           string
}

// A Receiver keeps what is posted to /v1/traces.
type Receiver struct {
	*httptest.Server

	mu      sync.Mutex
	spans   []Span
	bodies  strings.Builder
	headers http.Header
}

// New returns a receiver that serves until the test ends.
func New(t *testing.T) *Receiver {
	r := &Receiver{}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", func(_ http.ResponseWriter, req *http.Request) { assert.NoError(t, r.receive(req)) })
	r.Server = httptest.NewServer(mux)
	t.Cleanup(r.Close)
	return r
}

func (r *Receiver) receive(req *http.Request) (err error) {
	if kind := req.Header.Get("Content-Type"); kind != "application/x-protobuf" {
		return fmt.Errorf("the content type is %q", kind)
	}
	body := req.Body
	if req.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return err
		}
	}
	raw, err := io.ReadAll(body)
	if err != nil {
		return nil // its sender was killed
	}
	var data tracepb.TracesData
	if err := proto.Unmarshal(raw, &data); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.headers = req.Header
	r.bodies.Write(raw)
	for _, resource := range data.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				r.spans = append(r.spans, spanOf(s, asText(resource.GetResource().GetAttributes())["service.name"]))
			}
		}
	}
	return nil
}

func spanOf(s *tracepb.Span, service string) Span {
	span := Span{
		Name: s.GetName(), Service: service, Attributes: asText(s.GetAttributes()),
		Trace: hex.EncodeToString(s.GetTraceId()), ID: hex.EncodeToString(s.GetSpanId()), Parent: hex.EncodeToString(s.GetParentSpanId()),
		Failed: s.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR, Message: s.GetStatus().GetMessage(),
	}
	for _, link := range s.GetLinks() {
		span.Links = append(span.Links, hex.EncodeToString(link.GetSpanId()))
	}
	return span
}

func asText(attributes []*commonpb.KeyValue) map[string]string {
	text := map[string]string{}
	for _, a := range attributes {
		for _, value := range a.GetValue().ProtoReflect().Range { // the one that is set
			text[a.GetKey()] = fmt.Sprint(value.Interface())
		}
	}
	return text
}

// Spans returns those whose names start so, in the order in which they came.
func (r *Receiver) Spans(prefix string) []Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.spans), func(s Span) bool { return !strings.HasPrefix(s.Name, prefix) })
}

// Bytes returns every body, for a test of what must be in none.
func (r *Receiver) Bytes() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.bodies.String()
}

// Header returns one of the latest request's.
func (r *Receiver) Header(name string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.headers.Get(name)
}

// Tree draws what descends from a span, or from none, as in "a(b, c(d))", with siblings sorted.
func (r *Receiver) Tree(parent string) string {
	var children []string
	for _, s := range r.Spans("") {
		if s.Parent != parent {
			continue
		}
		if below := r.Tree(s.ID); below != "" {
			s.Name += "(" + below + ")"
		}
		children = append(children, s.Name)
	}
	slices.Sort(children)
	return strings.Join(children, ", ")
}
