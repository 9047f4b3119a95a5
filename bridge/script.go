package bridge

import (
	"errors"
	"math"

	"github.com/corral-run/corral/bridge/internal/builtins"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/wtf8"
	"github.com/corral-run/corral/quickjs"
	"github.com/corral-run/corral/sandbox"
)

// Rules are the switches of a dialect.
type Rules struct {
	NullEndsItem  bool // a null from a stage skips the item's later stages
	DropUndefined bool // undefined, and in a result or options NaN, functions and dates, leave as through JSON.stringify
	Composable    bool // the script sees budget, workflow() and timers
}

// Config is what one script runs under.
type Config struct {
	Rules
	MaxItems    int   // in one parallel() or pipeline()
	OutputBytes int   // in one prompt, message or result
	MaxGrowth   int64 // of the guest's heap
	TokenBudget int64 // for budget.total; 0 if there is none
	// Functions are the names under tools, each NAME or GROUP.NAME. Without any, there is no tools.
	Functions []string
	Ask       bool // the script sees ask()
	// OnLoss, if set, hears of each [Loss]. It is called during a step, or by
	// [Script.Close] if no step ended the script, and must not use the script.
	OnLoss func(Loss)
	// Cache, if set, saves parsing a script that it has seen.
	Cache Cache
}

// A Script is one workflow in a guest of its own.
type Script struct {
	world *World
	host  Host
	cfg   Config
	vm    *quickjs.VM
	body  quickjs.Value

	builtins builtins.Service

	result  []byte
	ended   error // errReturned, or what the script failed with
	overrun int   // the ticks since it ended
}

var errReturned = errors.New("the script has returned")

// Open parses a script, and runs none of it. The script must be closed.
func (w *World) Open(body string, host Host, cfg Config) (s *Script, err error) {
	s = &Script{world: w, host: host, cfg: cfg}
	if s.vm, err = w.snapshot.Start(governor{host, s}, s.hostCall, cfg.MaxGrowth); err != nil {
		return nil, err
	}
	s.vm.SetClock(host)
	if cfg.OnLoss != nil {
		s.vm.OnUnhandledRejection(s.lostRejection)
	}
	if err := s.load(body); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// governor also stops what is left running once the script has ended.
type governor struct {
	sandbox.Governor
	script *Script
}

// maxOverrun is how many ticks the jobs that are pending when a script ends may
// take. A rejection that is on its way along a chain of promises needs them to
// reach a handler, or the end of the chain.
const maxOverrun = 32

func (g governor) Tick() error {
	s := g.script
	if s.ended == nil {
		return g.Governor.Tick()
	}
	if s.overrun++; s.overrun > maxOverrun {
		return s.ended
	}
	return nil
}

// Start takes the first step. Args is valid JSON, or nil for undefined. Like
// every step, it returns the error that ended the script, if one did.
func (s *Script) Start(args []byte, seed uint64) error {
	s.vm.SeedRandom(seed)
	if s.cfg.NullEndsItem || s.cfg.Composable {
		total := quickjs.Null
		if s.cfg.TokenBudget > 0 {
			total = quickjs.Int(s.cfg.TokenBudget)
		}
		if err := s.step(s.world.configure, quickjs.Bool(s.cfg.NullEndsItem), quickjs.Bool(s.cfg.Composable), total); err != nil {
			return err
		}
	}
	if len(s.cfg.Functions) > 0 || s.cfg.Ask {
		names, err := s.vm.FromJSON(jsontext.Marshal(s.cfg.Functions))
		if err == nil {
			err = s.step(s.world.offer, names, quickjs.Bool(s.cfg.Ask))
		}
		if err != nil {
			return err
		}
	}
	value, err := s.optional(args)
	if err != nil {
		return err
	}
	return s.step(s.world.start, s.body, value)
}

// Reseed sets the state of Math.random between two steps.
func (s *Script) Reseed(seed uint64) { s.vm.SeedRandom(seed) }

// ResolveText answers a call with a string.
func (s *Script) ResolveText(id int, text string) error {
	value, err := s.vm.FromString(text)
	if err != nil {
		return err
	}
	return s.step(s.world.resolve, quickjs.Int(int64(id)), value, quickjs.False)
}

// ResolveJSON answers a call with the value of valid JSON.
func (s *Script) ResolveJSON(id int, json []byte) error {
	value, err := s.vm.FromJSON(json)
	if err != nil {
		return err
	}
	return s.step(s.world.resolve, quickjs.Int(int64(id)), value, quickjs.False)
}

// Reject answers a call with a contract error.
func (s *Script) Reject(id int, fault *Fault) error {
	refusal, err := s.refusal(fault)
	if err != nil {
		return err
	}
	return s.step(s.world.reject, quickjs.Int(int64(id)), refusal)
}

// Throw answers a call with an ordinary error.
func (s *Script) Throw(id int, message string) error { return s.Reject(id, &Fault{Message: message}) }

// nestedVariables hide the caller's globals from a nested workflow.
const nestedVariables = "agent,phase,workflow,args"

// Nest answers a workflow() call by running body in this script's guest, as
// the given unit.
func (s *Script) Nest(id, unit int, body string, args []byte) error {
	scoped, err := s.vm.CompileScoped(body, unit, nestedVariables)
	if syntax, ok := errors.AsType[*quickjs.SyntaxError](err); ok {
		return s.Reject(id, faultf(codeScriptParse, "the workflow that workflow() named does not parse: %v", syntax))
	} else if err != nil {
		return err
	}
	value, err := s.optional(args)
	if err != nil {
		return err
	}
	return s.step(s.world.nest, quickjs.Int(int64(id)), scoped, quickjs.Int(int64(unit)), value)
}

func (s *Script) step(entry quickjs.Value, args ...quickjs.Value) error {
	result, err := s.vm.Call(entry, args...)
	if err == nil && s.ended == nil {
		s.vm.Free(result)
		err = s.vm.RunJobs()
	}
	if err != nil || s.ended != nil {
		s.vm.ReportRejections()
	}
	switch {
	case s.result != nil:
		return nil
	case s.ended != nil:
		return s.ended
	}
	return err
}

func (s *Script) optional(json []byte) (quickjs.Value, error) {
	if json == nil {
		return quickjs.Undefined, nil
	}
	return s.vm.FromJSON(json)
}

func (s *Script) refusal(f *Fault) (quickjs.Value, error) {
	pair := append(wtf8.AppendQuote([]byte{'['}, f.Code), ',')
	return s.vm.FromJSON(append(wtf8.AppendQuote(pair, f.Message), ']'))
}

// undefinedDepth is how deep undefined is forgiven in a value that leaves.
func (s *Script) undefinedDepth(least int) int {
	if s.cfg.DropUndefined {
		return math.MaxInt
	}
	return least
}

// Result returns what the script returned, as JSON, or nil if it has not.
func (s *Script) Result() []byte { return s.result }

// Rest gives back to the host the charge for a waiting script's stacks, and for a
// large free end of its heap. It is quick.
func (s *Script) Rest() { s.vm.Rest() }

// Suspend shrinks a waiting script to a few kilobytes plus its own data, until
// its next step. It takes time in proportion to [Script.Growth].
func (s *Script) Suspend() { s.vm.Suspend() }

// Collect frees a waiting script's garbage that has cycles. It counts as computing.
func (s *Script) Collect() error { return s.vm.Collect() }

// Wake undoes Suspend, as the next step would.
func (s *Script) Wake() { s.vm.Wake() }

// Growth returns how many bytes the guest's heap has grown by.
func (s *Script) Growth() int { return s.vm.Growth() }

// Close reports the rejections that still have no handler, and frees the guest.
func (s *Script) Close() {
	s.vm.ReportRejections()
	s.vm.Close()
}
