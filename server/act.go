package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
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
	const shape = `{"value": ANSWER}, with "seq": NUMBER if several questions are open`
	var given struct {
		Seq   int             `json:"seq"`
		Value json.RawMessage `json:"value"`
	}
	if err := x.decode(&given, shape); err != nil {
		return err
	} else if given.Value == nil {
		return refusal(http.StatusBadRequest, "the body must be %s", shape)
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

// delete reaches every attempt, since each has the script and the args.
func (x *exchange) delete() error {
	ctx := x.r.Context()
	rec, err := x.runs.Find(ctx, x.tenant, x.id())
	var attempts []runs.Summary
	if err == nil {
		attempts, err = x.runs.Attempts(ctx, x.tenant, rec.RunID)
	}
	if err != nil {
		return err
	}
	attempts = slices.DeleteFunc(attempts, func(run runs.Summary) bool { return !run.Resumable })
	if len(attempts) == 0 {
		return refusal(http.StatusGone, "run %s has no content: it has been deleted or pruned", rec.RunID)
	}
	for _, run := range slices.Backward(attempts) { // only the latest can be live or interrupted
		if err := x.runs.Delete(ctx, x.tenant, run.RunID); err != nil && !errors.Is(err, runs.ErrNoContent) {
			return err
		}
	}
	return x.ok(map[string]string{"deleted": rec.RunID})
}
