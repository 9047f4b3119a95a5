package server

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/corral-run/corral/internal/httpd"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/tracing"
)

// An operation is one of openapi.yaml's. A test holds the two lists equal.
type operation struct {
	serve func(*exchange) error
	load  load
	// query says that it has parameters, and operator that the operator's token is good for it too.
	query, operator bool
}

type byMethod map[string]operation

var operations = map[string]byMethod{
	"/runs":                  {"POST": {serve: (*exchange).start, load: bulky}, "GET": {serve: (*exchange).list, query: true}},
	"/runs/{id}":             {"GET": {serve: (*exchange).showRun, load: bulky, query: true}, "DELETE": {serve: (*exchange).delete}},
	"/runs/{id}/calls/{seq}": {"GET": {serve: (*exchange).showCall, load: bulky}},
	"/runs/{id}/request":     {"GET": {serve: (*exchange).showRequest, load: bulky}},
	"/runs/{id}/attempts":    {"GET": {serve: (*exchange).listAttempts}},
	"/runs/{id}/events":      {"GET": {serve: (*exchange).followEvents, load: stream}},
	"/runs/{id}/changes":     {"GET": {serve: (*exchange).followChanges, load: stream}},
	"/runs/{id}/cancel":      {"POST": {serve: (*exchange).cancel}},
	"/runs/{id}/resume":      {"POST": {serve: (*exchange).resumeRun, load: bulky}},
	"/runs/{id}/answer":      {"POST": {serve: (*exchange).answer}},
	"/functions":             {"GET": {serve: (*exchange).listFunctions}},
	"/usage":                 {"GET": {serve: (*exchange).showUsage, query: true, operator: true}},
	"/session":               {"GET": {serve: (*exchange).showSession}, "POST": {serve: (*exchange).signIn}, "DELETE": {serve: (*exchange).signOut}},
}

//go:embed openapi.yaml
var openAPI []byte

var openAPIJSON = sync.OnceValue(func() json.RawMessage {
	var document any
	if err := yaml.Unmarshal(openAPI, &document); err != nil {
		panic(err)
	}
	return jsontext.Marshal(document)
})

func (s *Server) mountAPI() {
	for path, methods := range operations {
		serve := func(w http.ResponseWriter, r *http.Request) { s.refuse(w, s.dispatch(w, r, methods)) }
		s.mux.Handle("/v1"+path, tracing.Handler(http.HandlerFunc(serve)))
	}
	s.mux.HandleFunc("GET /v1/openapi.json", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, openAPIJSON()) })
	s.mux.HandleFunc("/v1/", func(w http.ResponseWriter, _ *http.Request) {
		s.refuse(w, refusal(http.StatusNotFound, "the API has no such path; /v1/openapi.json lists them"))
	})
}

func (s *Server) dispatch(w http.ResponseWriter, r *http.Request, methods byMethod) error {
	who, err := s.authenticate(r)
	if err != nil {
		return err
	}
	defer httpd.Claim(r, who)()
	op, known := methods[r.Method]
	switch allowed := strings.Join(slices.Sorted(maps.Keys(methods)), ", "); {
	case !known:
		w.Header().Set("Allow", allowed)
		return refusal(http.StatusMethodNotAllowed, "this path takes %s", allowed)
	case who.runs == nil && !op.operator:
		return refusal(http.StatusForbidden, "this token is only for metrics and usage")
	case r.URL.RawQuery != "" && !op.query:
		return refusal(http.StatusBadRequest, "this request takes no parameters")
	}
	if op.load != stream { // a store may wait long for its database to come back
		ctx, cancel := context.WithTimeout(r.Context(), 2*s.front.IOTimeout)
		defer cancel()
		r = r.WithContext(ctx)
	}
	return who.admit(r.Context(), op.load, func() error { return op.serve(&exchange{who, s, w, r}) })
}

// An exchange is one request of an account's. Its operations return an error only before they have replied.
type exchange struct {
	*account
	server *Server
	w      http.ResponseWriter
	r      *http.Request
}

func (x *exchange) id() string { return x.r.PathValue("id") }

// body leaves out the byte order mark that a file from Windows may open with.
func (x *exchange) body(limit int64) ([]byte, error) {
	data, err := io.ReadAll(http.MaxBytesReader(x.w, x.r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, refusal(http.StatusRequestEntityTooLarge, "the body is over the limit of %d bytes", limit)
	} else if err != nil {
		return nil, refusal(http.StatusBadRequest, "the body did not arrive whole and in time")
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), nil
}

// decode reads a small body that has no other members than a struct, and says otherwise what shape it should have.
func (x *exchange) decode(into any, shape string) error {
	const limit = 2 << 20 // an answer has a lower one of its own, which is worded better
	body, err := x.body(limit)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if !json.Valid(body) || decoder.Decode(into) != nil {
		return refusal(http.StatusBadRequest, "the body must be %s", shape)
	}
	return nil
}

// ok replies with JSON, or with a value of our own types.
func (x *exchange) ok(value any) error {
	text, isJSON := value.(json.RawMessage)
	if !isJSON {
		text = jsontext.Marshal(value)
	}
	reply(x.w, http.StatusOK, text)
	return nil
}

func reply(w http.ResponseWriter, status int, text json.RawMessage) {
	setContentType(w, "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(text)+1))
	w.WriteHeader(status)
	_, _ = w.Write(text) // it fails only if the client has gone
	_, _ = io.WriteString(w, "\n")
}

// setContentType also keeps hostile text from being cached, or read as a page.
func setContentType(w http.ResponseWriter, kind string) {
	header := w.Header()
	header.Set("Content-Type", kind)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
}
