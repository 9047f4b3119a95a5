package server

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"net/http"
	"strconv"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/runjson"
	"github.com/corral-run/corral/internal/wtf8"
	"github.com/corral-run/corral/runs"
)

const maxPage = 1000

func (x *exchange) list() error {
	q := x.query()
	limit := q.number("limit", 50, 1, maxPage)
	opts := runs.ListOptions{Limit: limit + 1, Before: q.text("before"), States: q.states("state"), Search: q.text("search"), Asking: q.flag("asking")}
	if err := q.err(); err != nil {
		return err
	}
	found, _, err := x.runs.List(x.r.Context(), x.tenant, opts)
	if err != nil {
		return err
	}
	if len(found) > limit {
		found = found[:limit]
		x.linkNext("before", found[limit-1].RunID)
	}
	return x.ok(found)
}

func (x *exchange) showRun() error {
	q := x.query()
	after, limit := q.number("after", 0, 0, math.MaxInt32-maxPage), q.number("limit", 100, 0, maxPage)
	if err := q.err(); err != nil {
		return err
	}
	run, next, err := x.runs.Page(x.r.Context(), x.tenant, x.id(), after, limit)
	if err != nil {
		return err
	}
	var open []engine.Question
	if run.OpenQuestions > 0 && run.Resumable {
		if open, err = x.runs.Questions(x.r.Context(), x.tenant, run.RunID); err != nil {
			return err
		}
		run.OpenQuestions = len(open) // a reply may have been posted since
	}
	if next > after {
		x.linkNext("after", strconv.Itoa(next))
	}
	return x.ok(runjson.Run(run, open, after == 0 && limit > 0))
}

func (x *exchange) showCall() error {
	seq, err := strconv.ParseInt(x.r.PathValue("seq"), 10, 32)
	if err != nil {
		return refusal(http.StatusNotFound, "%.40q is not the number of a call", x.r.PathValue("seq"))
	}
	call, err := x.runs.Call(x.r.Context(), x.tenant, x.id(), int(seq))
	if errors.Is(err, fs.ErrNotExist) {
		return refusal(http.StatusNotFound, "there is no such run, or it has no call %d", seq)
	} else if err != nil {
		return err
	}
	return x.ok(runjson.Call(call))
}

// showRequest leaves out the host's settings, which name its files and commands.
func (x *exchange) showRequest() error {
	asked, err := x.runs.Asked(x.r.Context(), x.tenant, x.id())
	if err != nil {
		return err
	}
	shown := struct {
		Meta        engine.Meta     `json:"meta"`
		Script      json.RawMessage `json:"script,omitzero"`
		TokenBudget int64           `json:"tokenBudget,omitzero"`
		*runs.Loop
	}{Meta: asked.Meta, TokenBudget: asked.TokenBudget, Loop: asked.Loop}
	if asked.Loop == nil {
		shown.Script = wtf8.AppendQuote(nil, asked.Script)
	}
	return x.ok(jsontext.With(jsontext.Marshal(shown), "args", asked.Args))
}

func (x *exchange) listAttempts() error {
	attempts, err := x.runs.Attempts(x.r.Context(), x.tenant, x.id())
	if err != nil {
		return err
	}
	return x.ok(attempts)
}

type function struct {
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	InputSchema  json.RawMessage `json:"inputSchema,omitzero"`
	OutputSchema json.RawMessage `json:"outputSchema,omitzero"`
	ReadOnly     bool            `json:"readOnly"`
	Idempotent   bool            `json:"idempotent"`
	Approval     bool            `json:"approval"`
}

func (x *exchange) listFunctions() error {
	listed := []function{}
	if x.tools == nil {
		return x.ok(listed)
	}
	offered, err := x.tools.Runner.Engine.Functions(x.tenant, x.tools.Functions)
	if err != nil {
		return err
	}
	for _, f := range offered {
		listed = append(listed, function{f.Name, f.Description, f.InputSchema, f.OutputSchema, f.ReadOnly, f.Idempotent, f.Approval})
	}
	return x.ok(listed)
}
