package dryrun

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/corral-run/corral/engine"
)

//go:embed watch.js
var watchSource string

// The search for args gives up after so many rehearsals, or so long.
const (
	maxAttempts = 1500
	searchTime  = 3 * time.Second
	// maxSuspects is how many of the parts that a script read last are filled in.
	maxSuspects = 8
)

// Args makes up the least args with which a request's script can be rehearsed,
// for one that fails without any. It rehearses the script again and again, and
// fills in what the script looked for. It also returns how the script failed. If
// the script needs no args, or none are found that help, it returns nil.
func Args(ctx context.Context, req engine.Request) (args json.RawMessage, without error) {
	if !strings.Contains(req.Script, "args") {
		return nil, nil
	}
	// The engine comes before the clock starts, since a process's first has the guest to compile.
	agents := New()
	defer agents.forgetAll()
	eng, err := privateEngine(agents)
	if err != nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	oneLine := regexp.MustCompile(`(?m)^//.*|\r?\n`).ReplaceAllString(watchSource, "")
	req.Script, req.Log, req.Route = oneLine+req.Script, nil, ""
	s := search{ctx: ctx, eng: eng, req: req, tried: map[string]bool{}}

	first := s.attempt(nil)
	if !first.mendable() {
		return nil, nil
	}
	found := s.from(first)
	if found == nil {
		return nil, nil
	}
	for i := len(found.args) - 1; i > 0; i-- { // what the script can do without keeps its default
		if fewer := s.attempt(found.args.without(found.args[i].path)); fewer.err == nil && fewer.agents >= min(found.agents, 1) {
			found = fewer
		}
	}
	return found.args.json(), first.err
}

// privateEngine leaves no mark on the caller's engine, or on its plan.
func privateEngine(agents engine.Provider) (*engine.Engine, error) {
	return engine.New(engine.Config{Providers: map[string]engine.Provider{"dry-run": agents}, Logger: slog.New(slog.DiscardHandler)})
}

type search struct {
	ctx   context.Context
	eng   *engine.Engine
	req   engine.Request
	tried map[string]bool
}

// An attempt is one rehearsal.
type attempt struct {
	args         guess
	err          error
	agents, line int    // how far it got
	missing      []path // what it looked for, in order
}

func (a *attempt) mendable() bool {
	return errors.Is(a.err, engine.ErrScript) || errors.Is(a.err, engine.ErrInvalidArgument)
}

// from improves on whichever attempt has got furthest, until one completes.
func (s *search) from(first *attempt) *attempt {
	first.missing = []path{{}}
	for open := []*attempt{first}; len(open) > 0; {
		best := slices.MaxFunc(open, func(a, b *attempt) int {
			return cmp.Or(cmp.Compare(a.agents, b.agents), cmp.Compare(a.line, b.line), cmp.Compare(len(a.args), len(b.args)))
		})
		open = slices.DeleteFunc(open, func(a *attempt) bool { return a == best })
		for _, args := range best.args.variations(best.missing[max(0, len(best.missing)-maxSuspects):]) {
			key := string(args.json())
			if s.tried[key] {
				continue
			}
			if s.tried[key] = true; len(s.tried) > maxAttempts || s.ctx.Err() != nil {
				return nil
			}
			switch a := s.attempt(args); {
			case a.err == nil:
				return a
			case a.mendable():
				open = append(open, a)
			}
		}
	}
	return nil
}

func (s *search) attempt(args guess) *attempt {
	a, req := &attempt{args: args}, s.req
	req.Args = args.json()
	req.OnEvent = func(e engine.Event) {
		var p path
		if text, ok := strings.CutPrefix(e.Message, "\x00"); ok && e.Type == engine.EventLog && json.Unmarshal([]byte(text), &p) == nil {
			a.missing = append(slices.DeleteFunc(a.missing[max(0, len(a.missing)-100):], p.equal), p)
		}
	}
	res, err := rehearse(s.ctx, s.eng, req)
	a.err, a.agents = cmp.Or(err, res.Err), res.AgentsStarted
	if fault, ok := errors.AsType[*engine.Error](a.err); ok {
		a.line = fault.Line
	}
	return a
}

func rehearse(ctx context.Context, eng *engine.Engine, req engine.Request) (engine.Result, error) {
	run, err := eng.Start(ctx, req)
	if err != nil {
		return engine.Result{}, err
	}
	defer run.Close()
	return run.Wait(), nil
}
