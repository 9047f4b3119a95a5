package server

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/runjson"
	"github.com/corral-run/corral/runs"
)

func (x *exchange) start() error {
	if x.tools == nil {
		return refusal(http.StatusForbidden, "this server only shows runs; corral run and corral serve start them")
	}
	arguments, err := x.body(x.maxBody)
	if err != nil {
		return err
	}
	run, err := x.startOnce(arguments)
	if err != nil {
		return err
	}
	x.w.Header().Set("Location", "runs/"+run.RunID)
	reply(x.w, http.StatusCreated, runjson.State(run.RunID, run.State))
	return nil
}

// A resumption is what may change when a run goes on.
type resumption struct {
	TokenBudget *int64 `json:"tokenBudget,omitzero"`
	MaxRounds   *int   `json:"maxRounds,omitzero"`
}

func (x *exchange) resumeRun() error {
	ctx := x.r.Context()
	earlier, err := x.runs.Find(ctx, x.tenant, x.id())
	var more resumption
	if err == nil {
		err = x.decode(&more, `empty, or an object with "tokenBudget" or "maxRounds"`)
	}
	run := runs.Summary{State: runs.Running}
	switch {
	case err != nil:
	case more != resumption{} && x.tools == nil:
		err = refusal(http.StatusBadRequest, "this server resumes a run only as it was; corral resume takes flags")
	case more != resumption{} && earlier.State.Live():
		err = refusal(http.StatusConflict, "the run is still going, and keeps the limits that it has")
	case earlier.State.Live():
		run = earlier.Summary
	case x.tools == nil:
		run.RunID, err = x.resumeOnce(earlier.RunID)
	default:
		run, err = x.startOnce(jsontext.Marshal(struct {
			From string `json:"resumeFromRunId"`
			resumption
		}{earlier.RunID, more}))
	}
	if errors.Is(err, runs.ErrInUse) && earlier.State == runs.Interrupted { // a replica took it up just now
		run, err = runs.Summary{RunID: earlier.RunID, State: runs.Running}, nil
	}
	if err != nil {
		return err
	}
	return x.ok(runjson.State(run.RunID, run.State))
}

// resumeOnce is for a local server, which does not choose its runs' ids, and so remembers the keys itself.
func (x *exchange) resumeOnce(id string) (retry string, err error) {
	x.resuming.Lock()
	defer x.resuming.Unlock()
	key := [2]string{x.r.Header.Get("Idempotency-Key"), id}
	if retry = x.resumed[key]; retry == "" {
		retry, err = x.resume(x.r.Context(), id)
	}
	if err == nil && key[0] != "" {
		x.resumed[key] = retry
	}
	return retry, err
}

// startOnce starts a run, unless the request's Idempotency-Key has started one before.
func (x *exchange) startOnce(arguments json.RawMessage) (runs.Summary, error) {
	key, err := x.idempotencyKey(arguments)
	if err != nil {
		return runs.Summary{}, err
	}
	if earlier, found, err := x.startedWith(key); found || err != nil {
		return earlier, err
	}
	req, err := x.tools.Request(x.r.Context(), arguments)
	if err != nil {
		return runs.Summary{}, err
	}
	req.ID, req.Tag, req.MustSurvive = key.runID, key.request, true
	id, startErr := x.runs.Start(x.r.Context(), req)
	// The same request may be under way beside this one, and about to be stored.
	twin := req.ID != "" && (errors.Is(startErr, runs.ErrExists) || errors.Is(startErr, runs.ErrInUse))
	for pause := time.Millisecond; twin && pause < time.Second; pause *= 2 {
		if earlier, found, err := x.startedWith(key); found || err != nil {
			return earlier, err
		}
		time.Sleep(pause)
	}
	return runs.Summary{RunID: id, State: runs.Running}, startErr
}

// An idempotencyKey is kept as the id of the run that it starts, so the store lets it start
// only one, on whichever replica. The run's tag says which request that was. It is zero if there is no key.
type idempotencyKey struct{ runID, request string }

func (x *exchange) idempotencyKey(arguments []byte) (idempotencyKey, error) {
	const maxKeyBytes = 255
	key := x.r.Header.Get("Idempotency-Key")
	if len(key) > maxKeyBytes {
		return idempotencyKey{}, refusal(http.StatusBadRequest, "an Idempotency-Key may have %d bytes at most", maxKeyBytes)
	} else if key == "" {
		return idempotencyKey{}, nil
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q ", x.tenant, key)
	ofKey := hash.Sum(nil)
	hash.Write(arguments)
	return idempotencyKey{fmt.Sprintf("%.10x", ofKey), fmt.Sprintf("%.10x", hash.Sum(nil))}, nil
}

func (x *exchange) startedWith(key idempotencyKey) (run runs.Summary, found bool, err error) {
	if key.runID == "" {
		return run, false, nil
	}
	rec, err := x.runs.Find(x.r.Context(), x.tenant, key.runID)
	switch {
	case errors.Is(err, runs.ErrNotFound):
		return run, false, nil
	case err == nil && rec.Tag != key.request:
		err = refusal(http.StatusUnprocessableEntity, "this Idempotency-Key started run %s, with another request", rec.RunID)
	}
	return rec.Summary, err == nil, err
}
