package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/runjson"
	"github.com/corral-run/corral/runs"
)

// endID is the id of the end event. The others are numbered from 1, the same on every replica.
const endID = "end"

func (x *exchange) followEvents() error {
	watcher, err := x.runs.Watch(x.r.Context(), x.tenant, x.id())
	if err != nil {
		return err
	}
	var seen, count uint64
	switch last := x.r.Header.Get("Last-Event-ID"); last {
	case "":
	case endID:
		x.w.WriteHeader(http.StatusNoContent) // which tells a browser to stop reconnecting
		return nil
	default:
		if seen, err = strconv.ParseUint(last, 10, 64); err != nil {
			return refusal(http.StatusBadRequest, "Last-Event-ID must be the id of one of this run's events")
		}
	}
	x.stream(watcher, func(change runs.Change) {
		for _, event := range change.Events {
			if count++; event.Type == engine.EventEnd {
				x.send(endID, jsontext.Marshal(event))
			} else if count > seen {
				x.send(strconv.FormatUint(count, 10), jsontext.Marshal(event))
			}
		}
	})
	return nil
}

func (x *exchange) followChanges() error {
	watcher, err := x.runs.Watch(x.r.Context(), x.tenant, x.id())
	if err == nil {
		x.stream(watcher, func(change runs.Change) { x.send("", changeJSON(change)) })
	}
	return err
}

func changeJSON(change runs.Change) json.RawMessage {
	var narration []engine.Event
	for _, event := range change.Events {
		if event.Type == engine.EventPhase || event.Type == engine.EventLog || event.Type == engine.EventWait {
			narration = append(narration, event)
		}
	}
	text := jsontext.Marshal(struct {
		Now          time.Time      `json:"now"`
		Run          runs.Summary   `json:"run"`
		Phases       []string       `json:"phases,omitempty"`
		Calls        []*runs.Call   `json:"calls,omitempty"`
		Narration    []engine.Event `json:"narration,omitempty"`
		Recovered    []time.Time    `json:"recovered,omitempty"`
		UsageByModel []engine.Usage `json:"usageByModel,omitempty"`
	}{time.Now(), change.Summary, change.Phases, change.Calls, narration, change.Recovered, change.UsageByModel})
	if change.Result == nil {
		return text
	}
	return jsontext.With(text, "result", runjson.Result(change.Result))
}

// stream gives each change of a run to write, until the run ends, the client goes or the server stops.
func (x *exchange) stream(watcher *runs.Watcher, write func(runs.Change)) {
	const keepAlive = 15 * time.Second // well within the time after which proxies close a quiet connection
	ctx, stop := context.WithCancel(x.r.Context())
	defer stop()
	defer context.AfterFunc(x.server.stopping, stop)()

	setContentType(x.w, "text/event-stream")
	x.w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold the events back
	fmt.Fprint(x.w, "retry: 1000\n\n")
	for ended := false; http.NewResponseController(x.w).Flush() == nil && !ended; {
		waiting, cancel := context.WithTimeout(ctx, keepAlive)
		change, err := watcher.Next(waiting)
		quiet := waiting.Err() != nil
		cancel()
		switch {
		case err == nil:
			write(change)
			ended = change.Result != nil
		case ctx.Err() == nil && (quiet || errors.Is(err, runs.ErrUnavailable)):
			fmt.Fprint(x.w, ":\n\n")
		default:
			return // the client connects again, and hears then of anything that is wrong
		}
	}
}

// send writes one event. Its data has no line breaks: that of a script's value is
// as the guest spelled it, and the rest is marshalled.
func (x *exchange) send(id string, data json.RawMessage) {
	if id != "" {
		fmt.Fprintf(x.w, "id: %s\n", id)
	}
	fmt.Fprintf(x.w, "data: %s\n\n", data)
}
