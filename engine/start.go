package engine

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"unicode/utf8"

	"github.com/corral-run/corral/bridge"
	"github.com/corral-run/corral/internal/header"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/wtf8"
)

// reservation is what a run is charged for its guest before that grows.
const reservation = 256 << 10

// Start checks a request and begins its run, which the caller must close. A
// refusal is an [*Error], and emits no events. When ctx ends, the run is cancelled.
func (e *Engine) Start(ctx context.Context, req Request) (*Run, error) {
	r, err := e.begin(ctx, &req)
	if err == nil {
		go r.execute()
	}
	return r, err
}

// Run is [Engine.Start], [Run.Wait] and [Run.Close] in one, and quicker, since the
// script runs on the caller's goroutine. The error is a refusal; the run's own is in the result.
func (e *Engine) Run(ctx context.Context, req Request) (Result, error) {
	r, err := e.begin(ctx, &req)
	if err != nil {
		return Result{}, err
	}
	defer r.Close()
	return r.Wait(), nil
}

// begin returns a run that is ready for its owner.
func (e *Engine) begin(ctx context.Context, req *Request) (*Run, error) {
	r, err := e.open(ctx, req, true)
	if err != nil {
		return nil, err
	}
	if err = r.accept(req); err == nil {
		err = r.openLog()
	}
	if err != nil {
		r.discard()
		return nil, err
	}
	if ctx.Err() != nil {
		r.cancel(context.Cause(ctx))
	}
	e.count(func(t *totals) { t.started++ })
	r.emit(Event{Type: EventStart, Meta: new(r.Meta())}, 0)
	if e.observer != nil {
		r.watch()
	}
	if r.replay.strays != nil {
		r.mindStrays()
	}
	return r, nil
}

// Check makes Start's checks of the meta and the script, and runs nothing.
func (e *Engine) Check(ctx context.Context, w Workflow) error {
	r, err := e.open(ctx, &Request{Meta: w.Meta, Script: w.Script, Dialect: w.Dialect}, false)
	if err != nil {
		return err
	}
	defer r.discard()
	if r.guest.script == nil {
		return r.verdict()
	}
	return nil
}

// open admits a run, and parses its script in the guest that will run it. If
// the run is cancelled meanwhile, it is left with no script. Only a request that
// says whose it is may use the tenant's cache.
func (e *Engine) open(ctx context.Context, req *Request, cached bool) (*Run, error) {
	rules, err := req.Dialect.rules()
	if err != nil {
		return nil, err
	}
	if err := req.Meta.check(); err != nil {
		return nil, err
	}
	limits, err := e.limits.Lower(req.Limits)
	if err != nil {
		return nil, err
	}
	if err := checkSource(req.Script, limits); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		ctx = context.WithoutCancel(ctx) // it still gets every check
	}
	offered, err := e.Functions(req.Parent.Tenant, req.Functions)
	if err != nil {
		return nil, err
	}
	r := newRun(ctx, e, req, rules, limits)
	r.functions.offered = offered
	if err := e.admit(r); err != nil {
		r.cancel(err)
		return nil, err
	}
	cfg := bridge.Config{
		Rules: rules.Rules, MaxItems: limits.MaxItems, OutputBytes: limits.OutputBytes,
		MaxGrowth: limits.Memory, TokenBudget: req.TokenBudget, OnLoss: r.guest.lose, Functions: r.functions.names(), Ask: req.Ask,
	}
	if cached {
		cfg.Cache = r.account
	}
	err = r.guest.meter.turn(func() (err error) {
		r.guest.script, err = e.world.Open(req.Script, &r.guest, cfg)
		return err
	})
	if err == nil {
		return r, nil
	}
	r.stop(r.explain(err))
	fault := r.verdict()
	if fault.Code == ErrCancelled {
		return r, nil
	}
	r.discard()
	if fault.Code == ErrScriptParse && header.Present(req.Script) {
		fault = Errorf(ErrScriptParse, "the script opens with `export const meta`; remove that statement, and pass its object as the meta beside the script")
	}
	return nil, fault
}

func checkSource(script string, limits Limits) error {
	if len(script) > limits.ScriptBytes {
		return Errorf(ErrInvalidArgument, "the script is %d bytes, and the limit is %d; pass data as args", len(script), limits.ScriptBytes)
	}
	if utf8.ValidString(script) {
		return nil
	}
	for at, size := 0, 0; at < len(script); at += size {
		var r rune
		if r, size = wtf8.DecodeRune(script[at:]); r == utf8.RuneError && size == 1 {
			return Errorf(ErrScriptParse, "the script is not UTF-8 text: see byte %d", at)
		}
	}
	return nil
}

func (e *Engine) admit(r *Run) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err = ErrClosed; !e.closed {
		r.account, err = e.pool.Admit(r.parent.Tenant, reservation, r.limits.Memory, r.evict)
	}
	if err != nil {
		e.totals.overloaded++
		return Errorf(ErrOverloaded, "%w; try again later", err)
	}
	e.live[r] = struct{}{}
	return nil
}

// accept makes the checks that follow the parse.
func (r *Run) accept(req *Request) (err error) {
	if !r.engine.HasAgents() && req.Route == "" && len(r.functions.offered) > 0 {
		r.route = noAgents
	} else if r.route, err = r.engine.route(req.Route); err != nil {
		return err
	}
	if req.MaxAgents != nil {
		if n := *req.MaxAgents; n < 1 || n > r.limits.MaxAgents {
			return Errorf(ErrInvalidArgument, "the run's agent cap is %d, and must be from 1 to %d", n, r.limits.MaxAgents)
		}
		r.limits.MaxAgents = *req.MaxAgents
	}
	switch {
	case req.Parent.ID == "":
		return Errorf(ErrInvalidArgument, "a run needs a parent with an id")
	case req.TokenBudget < 0:
		return Errorf(ErrInvalidArgument, "the token budget is %d, and cannot be negative", req.TokenBudget)
	case req.TokenBudget > 0 && !r.route.declared.Usage && r.route != noAgents:
		return Errorf(ErrInvalidArgument, "a token budget cannot be enforced: the provider %q reports no usage", r.route.name)
	case len(req.Args) > r.limits.ArgsBytes:
		return Errorf(ErrInvalidArgument, "args is %d bytes, and the limit is %d", len(req.Args), r.limits.ArgsBytes)
	case len(req.Args) == 0:
		return nil
	case !jsontext.Valid(req.Args, jsontext.StandardDepth):
		return Errorf(ErrInvalidArgument, "args is not JSON: %w", json.Unmarshal(req.Args, new(json.RawMessage)))
	}
	if err := r.charge(len(req.Args)); err != nil && !errors.Is(err, ErrCancelled) {
		return err
	}
	r.guest.args = bytes.Clone(req.Args)
	return nil
}

// openLog takes up what earlier attempts left.
func (r *Run) openLog() error {
	if r.log == nil {
		var seed [8]byte
		_, _ = rand.Read(seed[:]) // never fails
		r.replay.seed = binary.LittleEndian.Uint64(seed[:])
		return nil
	}
	var history History
	err := r.contain("the log", func() (err error) {
		history, err = r.log.Open()
		return err
	})
	if err != nil {
		return Errorf(ErrInvalidArgument, "%w", err)
	}
	r.replay.seed, r.replay.past = history.Seed, newPast(history)
	if r.replay.recoverable = r.route.recoverer != nil && !history.Final; len(history.Own) > 0 {
		r.replay.strays = straysOf(history.Own)
	}
	for i := range history.Own {
		if e := &history.Own[i]; e.Type == EntryUsage {
			r.tally.spend(e.Usage)
		} else if e.Type == EntryNote {
			r.tally.note(e.Message, r.limits.MaxAgents)
		}
	}
	r.checkBudget()
	return nil
}

// discard undoes open for a run that will not start.
func (r *Run) discard() {
	r.stop(nil)
	r.release()
	close(r.done)
	r.leave()
}
