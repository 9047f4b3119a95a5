package server

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/runjson"
	"github.com/corral-run/corral/runs"
)

func (x *exchange) cancel() error {
	const patience = 5 * time.Second
	rec, err := x.runs.Find(x.r.Context(), x.tenant, x.id())
	if err == nil {
		err = x.runs.Cancel(x.r.Context(), x.tenant, rec.RunID)
	}
	if err != nil {
		return err
	}
	if !rec.State.Ended() {
		ctx, stop := context.WithTimeout(x.r.Context(), patience)
		defer stop()
		if fin, _ := x.runs.Wait(ctx, x.tenant, rec.RunID); fin.State() != "" { // the request is stored, however long it takes
			rec.State = fin.State()
		}
	}
	return x.ok(runjson.State(rec.RunID, rec.State))
}

func (x *exchange) answer() error {
	const maxBody = 2 << 20 // a question has a lower limit of its own, which it words better
	body, err := x.body(maxBody)
	if err != nil {
		return err
	}
	var given struct {
		Seq   int             `json:"seq"`
		Value json.RawMessage `json:"value"`
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if !json.Valid(body) || decoder.Decode(&given) != nil || given.Value == nil {
		return refusal(http.StatusBadRequest, `the body must be {"value": ANSWER}, with "seq": NUMBER if several questions are open`)
	}
	ctx := x.r.Context()
	rec, err := x.runs.Find(ctx, x.tenant, x.id())
	if err == nil && given.Seq == 0 {
		given.Seq, err = x.onlyQuestion(rec.RunID)
	}
	if err == nil {
		err = x.runs.Answer(ctx, x.tenant, rec.RunID, given.Seq, given.Value)
	}
	if err != nil {
		return err
	}
	return x.ok(map[string]any{"runId": rec.RunID, "seq": given.Seq})
}

func (x *exchange) onlyQuestion(id string) (seq int, err error) {
	open, err := x.runs.Questions(x.r.Context(), x.tenant, id)
	if err != nil {
		return 0, err
	}
	q, err := runs.Pick(open, 0)
	if err != nil {
		return 0, engine.Errorf(engine.ErrInvalidArgument, "%w", err)
	}
	return q.Seq, nil
}

func (x *exchange) delete() error {
	rec, err := x.runs.Find(x.r.Context(), x.tenant, x.id())
	if err == nil {
		err = x.runs.Delete(x.r.Context(), x.tenant, rec.RunID)
	}
	if err != nil {
		return err
	}
	return x.ok(map[string]string{"deleted": rec.RunID})
}
