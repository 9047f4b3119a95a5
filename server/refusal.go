package server

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/runs"
)

// A refused is an error as the API gives it, which has the shape of a run's.
type refused struct {
	status int
	fault  engine.Error
	retry  time.Duration // after which it is worth trying again, if that is known
}

func (r *refused) Error() string { return r.fault.Error() }

// codes are for the refusals that the engine has none for.
var codes = map[int]engine.Code{
	http.StatusBadRequest:            engine.ErrInvalidArgument,
	http.StatusUnauthorized:          "UNAUTHORIZED",
	http.StatusForbidden:             "FORBIDDEN",
	http.StatusNotFound:              "NOT_FOUND",
	http.StatusMethodNotAllowed:      "METHOD_NOT_ALLOWED",
	http.StatusConflict:              "CONFLICT",
	http.StatusGone:                  "NOT_KEPT",
	http.StatusRequestEntityTooLarge: "TOO_LARGE",
	http.StatusUnprocessableEntity:   "KEY_REUSED",
	http.StatusTooManyRequests:       engine.ErrOverloaded,
	http.StatusInternalServerError:   "INTERNAL",
	http.StatusServiceUnavailable:    "UNAVAILABLE",
}

func refusal(status int, format string, args ...any) *refused {
	return &refused{status: status, fault: engine.Error{Code: codes[status], Message: fmt.Sprintf(format, args...)}}
}

const challenge = `Bearer realm="corral"`

// refuse replies with an error, unless that is nil.
func (s *Server) refuse(w http.ResponseWriter, err error) {
	if err == nil {
		return
	}
	r := s.classify(err)
	switch r.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", challenge)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", strconv.Itoa(max(int(math.Ceil(r.retry.Seconds())), 1)))
	}
	reply(w, r.status, jsontext.Marshal(map[string]engine.Error{"error": r.fault}))
}

// classify keeps the words of the server's own faults for its log: they may name its hosts and paths.
func (s *Server) classify(err error) *refused {
	if r, ok := errors.AsType[*refused](err); ok {
		return r
	}
	if spent, ok := errors.AsType[*runs.AllowanceError](err); ok {
		return &refused{http.StatusTooManyRequests, engine.Error{Code: "ALLOWANCE_SPENT", Message: spent.Error()}, time.Until(spent.Resets)}
	}
	fault, coded := errors.AsType[*engine.Error](err)
	switch {
	case errors.Is(err, runs.ErrUnavailable), errors.Is(err, context.DeadlineExceeded):
		s.outageLog.Do(func() { s.front.Logger.Warn("requests cannot use the store", "error", err) })
		return refusal(http.StatusServiceUnavailable, "the store cannot be reached; try again")
	case errors.Is(err, context.Canceled), errors.Is(err, engine.ErrClosed):
		return refusal(http.StatusServiceUnavailable, "this server is shutting down; try again")
	case !coded:
		s.front.Logger.Error("a request failed", "error", err)
		return refusal(http.StatusInternalServerError, "the request failed because of a fault in the server")
	case errors.Is(err, runs.ErrNotFound):
		return refusal(http.StatusNotFound, "%s", fault.Message)
	case errors.Is(err, runs.ErrNoContent):
		return refusal(http.StatusGone, "%s", fault.Message)
	case errors.Is(err, runs.ErrInUse), errors.Is(err, runs.ErrExists), errors.Is(err, engine.ErrNoQuestion):
		return refusal(http.StatusConflict, "%s", fault.Message)
	case errors.Is(err, engine.ErrOverloaded):
		return refusal(http.StatusTooManyRequests, "%s", fault.Message)
	}
	return &refused{status: http.StatusBadRequest, fault: *fault}
}
