package temporal

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/schema"
)

// admit makes the checks that an engine would, since anyone who can reach the
// queue may have written the request.
func (w *Worker) admit(payload converter.RawValue) (message request, req engine.AgentRequest, err error) {
	if message, err = decode[request](payload); err != nil {
		return message, req, unusable("%w", err)
	}
	req = message.in(w.dirOf(string(message.Tenant)))
	switch has := w.capabilities; {
	case req.Parent.Dir == "":
		err = unusable("the worker has no directory for the tenant %.80q", req.Parent.Tenant)
	case message.Promised.Usage && !has.Usage:
		err = unusable("the worker's agents report no token usage, unlike others on the queue; set its workers up alike")
	case message.Promised.FreshContext && has.InheritsContext:
		err = unusable("the worker's agents inherit context, unlike others on the queue; set its workers up alike")
	case len(req.Prompt) > w.cfg.PromptBytes:
		err = fmt.Errorf("the prompt is %d bytes, and the worker's limit is %d", len(req.Prompt), w.cfg.PromptBytes)
	case req.Options != nil && !json.Valid(req.Options):
		err = errors.New("the options are not JSON")
	default:
		err = checkOptions(req, has)
	}
	return message, req, err
}

func (w *Worker) dirOf(tenant string) string {
	switch {
	case tenant == "":
		return w.cfg.Dir
	case w.cfg.TenantDir == nil:
		return ""
	}
	return w.cfg.TenantDir(tenant)
}

func checkOptions(req engine.AgentRequest, has engine.Capabilities) error {
	if err := has.Check(req); err != nil || req.Schema == nil {
		return err
	}
	if _, err := schema.Compile(req.Schema); err != nil {
		return engine.Errorf(engine.ErrUnsupportedSchema, "the worker cannot use this schema: %v", err)
	}
	return nil
}

// describe answers a host's question about the fleet, and about one choice of options.
func (w *Worker) describe(ctx context.Context, task activity.Info, payload converter.RawValue) description {
	d := description{
		Capabilities: capabilities(w.capabilities), Write: w.permissions.Write, Shell: w.permissions.Shell || len(w.permissions.Commands) > 0,
		PayloadBytes: w.payloadBytes(ctx, task.Namespace),
	}
	d.Fault = faultOf(w.contain(func() error {
		_, req, err := w.admit(payload)
		if err != nil {
			return err
		}
		d.Confined = w.confines(req)
		identity := fmt.Sprintf("%T %q %q", w.cfg.Provider, req.Provider, req.Model)
		if identifier, ok := w.cfg.Provider.(engine.Identifier); ok {
			identity, err = identifier.Identify(req)
		}
		// A command line may hold a key, and the server keeps what it is sent.
		d.Identity = text(fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", w.cfg.Queue, req.Parent.Dir, identity))))
		return err
	}))
	return d
}

// confines reports whether the agent that req asks for can change nothing.
func (w *Worker) confines(req engine.AgentRequest) bool {
	confiner, ok := w.cfg.Provider.(engine.Confiner)
	return w.permissions.ReadOnly() || ok && confiner.ReadOnly(req)
}

// contain turns a panic into an error. Only the worker's own log says what was thrown.
func (w *Worker) contain(f func() error) (err error) {
	defer func() {
		if thrown := recover(); thrown != nil {
			w.cfg.Logger.Error("the provider panicked", "panic", thrown, "stack", string(debug.Stack()))
			err = errors.New("the provider panicked; the worker's log has the details")
		}
	}()
	return f()
}
