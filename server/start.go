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

func (x *exchange) resumeRun() error {
	ctx := x.r.Context()
	earlier, err := x.runs.Find(ctx, x.tenant, x.id())
	run := runs.Summary{State: runs.Running}
	switch {
	case err != nil:
	case earlier.State.Live():
		run = earlier.Summary
	case x.tools == nil:
		run.RunID, err = x.resume(ctx, earlier.RunID)
	default:
		run, err = x.startOnce(jsontext.Marshal(map[string]string{"resumeFromRunId": earlier.RunID}))
	}
	if errors.Is(err, runs.ErrInUse) && earlier.State == runs.Interrupted { // a replica took it up just now
		run, err = runs.Summary{RunID: earlier.RunID, State: runs.Running}, nil
	}
	if err != nil {
		return err
	}
	return x.ok(runjson.State(run.RunID, run.State))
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
	req.ID = key.runID()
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

// An idempotencyKey is kept as the id of the run that it starts, which any
// replica then finds, for as long as the run's record lasts. The id opens with a
// hash of the key, and ends with one of the key and the request. It is zero if there is no key.
type idempotencyKey struct{ key, request string }

func (k idempotencyKey) runID() string { return k.key + k.request }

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
	return idempotencyKey{fmt.Sprintf("%.10x", ofKey), fmt.Sprintf("%.4x", hash.Sum(nil))}, nil
}

func (x *exchange) startedWith(key idempotencyKey) (run runs.Summary, found bool, err error) {
	if key.runID() == "" {
		return run, false, nil
	}
	rec, err := x.runs.Find(x.r.Context(), x.tenant, key.key)
	if errors.Is(err, runs.ErrAmbiguous) { // two requests raced for the key, and each has its run
		rec, err = x.runs.Find(x.r.Context(), x.tenant, key.runID())
	}
	switch {
	case errors.Is(err, runs.ErrNotFound):
		return run, false, nil
	case err == nil && rec.RunID != key.runID():
		err = refusal(http.StatusUnprocessableEntity, "this Idempotency-Key started run %s, with another request", rec.RunID)
	}
	return rec.Summary, err == nil, err
}
