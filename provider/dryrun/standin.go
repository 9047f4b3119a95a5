package dryrun

import (
	"context"
	"encoding/json"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
)

// Placeholder implements [engine.Rehearser].
func (*Provider) Placeholder(ctx context.Context, schema json.RawMessage) (json.RawMessage, error) {
	if schema == nil || string(schema) == `{"type":"string"}` {
		return jsontext.Marshal(marker + " Nothing was called or asked; this stands in for the answer."), nil
	}
	res := answer(ctx, engine.AgentRequest{Schema: schema}, child{}.hints)
	if res.Failure != "" {
		return nil, engine.Errorf(engine.ErrUnsupportedSchema, "%s", res.Message)
	}
	return res.Value, nil
}
