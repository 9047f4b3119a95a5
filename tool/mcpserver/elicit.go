package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/tool"
)

// maxTrips is fewer than the ten after which the Go SDK's client gives up on a
// call. The model is then told that the run waits, and its next wait asks again.
const maxTrips = 8

// An elicitor puts the questions of one call to the client's user.
//
// Up to 2025-11-25 the server sends a request of its own. Since then it must end
// the call with the question, and the client repeats the call with the answer.
// The run goes on in the background between the two.
type elicitor struct {
	req    *mcp.CallToolRequest
	before trip              // that this call comes back from
	reply  *mcp.ElicitResult // until it is used
	next   *mcp.CallToolResult
}

// A trip is the state that the client sends back. It needs no seal: it can only
// name a run of the same tenant and directory, which the client could wait for anyway.
type trip struct {
	RunID string `json:"runId"`
	Seq   int    `json:"seq"`
	Count int    `json:"count"`
}

const inputName = "question"

var (
	errUnanswered = errors.New("the person gave no answer")
	errNextTrip   = errors.New("this client can be asked only between calls, which needs a journal")
)

// elicit lets a call ask, if its client can show a form.
func elicit(req *mcp.CallToolRequest, call *tool.Call) *elicitor {
	e := &elicitor{req: req}
	if state := req.Params.RequestState; state != "" {
		// A repeated call must never start its run again, so a bad state is a run that is not found.
		if json.Unmarshal([]byte(state), &e.before) != nil || e.before.RunID == "" {
			e.before = trip{RunID: state}
		}
		call.Continue = e.before.RunID
		e.reply, _ = req.Params.InputResponses[inputName].(*mcp.ElicitResult)
	}
	if can := req.ClientCapabilities(); can != nil && can.Elicitation != nil && (can.Elicitation.Form != nil || can.Elicitation.URL == nil) {
		call.Ask = e.ask
	}
	return e
}

func (e *elicitor) ask(ctx context.Context, q tool.Question) (json.RawMessage, error) {
	for {
		f, err := formFor(q)
		if err != nil {
			return nil, err
		}
		reply, err := e.send(ctx, q, f.params)
		switch {
		case err != nil:
			return nil, err
		case reply.Action == "decline" && q.Function != "":
			return json.RawMessage("false"), nil
		case reply.Action != "accept":
			return nil, errUnanswered
		}
		var value json.RawMessage
		if value, q.Refusal = f.read(ctx, reply.Content); q.Refusal == nil {
			return value, nil
		}
	}
}

func (e *elicitor) send(ctx context.Context, q tool.Question, params *mcp.ElicitParams) (*mcp.ElicitResult, error) {
	if reply := e.reply; reply != nil && e.before.RunID == q.RunID && e.before.Seq == q.Seq {
		e.reply = nil
		return reply, nil
	}
	// A client that answers by itself, and always wrongly, must not be asked for ever either.
	if q.Refusal != nil || e.req.ProtocolVersion() >= firstSessionless {
		if e.before.Count++; e.before.Count > maxTrips {
			return nil, fmt.Errorf("%w in %d tries", errUnanswered, maxTrips)
		}
	}
	if e.req.ProtocolVersion() < firstSessionless {
		return e.req.Session.Elicit(ctx, params)
	}
	e.next = &mcp.CallToolResult{
		InputRequests: mcp.InputRequestMap{inputName: params},
		RequestState:  string(jsontext.Marshal(trip{q.RunID, q.Seq, e.before.Count})),
	}
	return nil, errNextTrip
}
