package runs_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
	"github.com/corral-run/corral/runs/sqlite"
)

// witness makes a script keep a trace of all that it sees, in order, and puts a
// hash of the trace so far in each call. So a recovered run that saw anything
// else, or in another order, would make other calls than those in its log.
const witness = `
const trace = [], pending = []
let hash = 0, count = 0
const see = what => { trace.push(what); log(what); for (const c of what) hash = (hash * 31 + c.charCodeAt(0)) % 1e9; return what }
const watch = make => {
	const name = ++count + '/' + hash
	const seen = make(name).catch(e => e.message).then(outcome => see(name + ' = ' + outcome))
	pending.push(seen)
	return seen
}
const someAgent = () => watch(name => agent(name))
const someTimer = ms => watch(() => new Promise(done => setTimeout(done, ms, 'rang')))
const someEffect = () => watch(name => tools.effect({name}))
const someApproved = () => watch(name => tools.approved({name}))
const someReading = () => watch(name => tools.reading({name}))
const someQuestion = () => watch(name => ask(name))
const someWorkflow = () => watch(name => workflow('inner', name))
const theClock = async () => see([Date.now(), Math.random(), budget.spent()].join())
const aSpin = async () => { let spins = 0; for (const end = Date.now() + 1; Date.now() <= end; ) spins++; return see('spun ' + spins) }
const withTimeout = f => new Promise(done => { const id = setTimeout(() => done(see('too slow')), 1); f().then(() => done(clearTimeout(id))) })
`

func someFlow(t *rapid.T, depth int) string {
	inner := func() string { return "(async () => " + someFlow(t, depth-1) + ")" }
	kind := 0
	if depth > 0 {
		kind = rapid.IntRange(0, 6).Draw(t, "kind")
	}
	switch kind {
	case 1:
		return fmt.Sprintf("(await %s(), %s())", inner(), inner())
	case 2:
		return fmt.Sprintf("parallel([%s, %s, %s])", inner(), inner(), inner())
	case 3:
		return fmt.Sprintf("pipeline([1, 2], %s, %s)", inner(), inner())
	case 4:
		return fmt.Sprintf("Promise.race([%s(), %s()])", inner(), inner())
	case 5:
		return fmt.Sprintf("(hash %% 2 ? %s : %s)()", inner(), inner())
	case 6:
		return fmt.Sprintf("withTimeout(%s)", inner())
	}
	return rapid.SampledFrom([]string{
		"someAgent()", "someAgent()", "someTimer(0)", "someTimer(2)", "someEffect()", "someApproved()", "someReading()",
		"someQuestion()", "someWorkflow()", "theClock()", "aSpin()",
	}).Draw(t, "call")
}

// A dyingStore takes so many more writes, and then none.
type dyingStore struct {
	*sqlite.Store
	mu     sync.Mutex
	writes int
	died   chan struct{}
}

func (s *dyingStore) Append(ctx context.Context, run runs.Record, rows []runs.Row) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writes--; s.writes >= 0 {
		return s.Store.Append(ctx, run, rows)
	}
	if s.writes == -1 {
		// A crash can also come between entries that one batch happened to hold.
		run.State = runs.Running
		_ = s.Store.Append(ctx, run, rows[:len(rows)/2])
		close(s.died)
	}
	return errors.New("the process has died")
}

// A world is what outlives the crashes: the agents, functions and people.
type world struct {
	mu       sync.Mutex
	recorded map[string]bool // the calls whose outcomes the log had at a crash
	ran      map[string]int
	effects  map[string]int
	twice    []string
}

// do gives an outcome that no other run of the same call would give.
func (w *world) do(name string, effect bool) (string, error) {
	w.mu.Lock()
	if w.ran[name]++; effect {
		w.effects[name]++
	}
	if w.recorded[name] || w.effects[name] > 1 {
		w.twice = append(w.twice, name)
	}
	outcome := fmt.Sprint("try ", w.ran[name], " of ", name)
	w.mu.Unlock()
	luck := crc32.ChecksumIEEE([]byte(outcome))
	if time.Sleep(time.Duration(luck%8) * 100 * time.Microsecond); luck%5 == 0 {
		return "", errors.New("failed " + outcome)
	}
	return outcome, nil
}

func (*world) Capabilities() engine.Capabilities {
	return engine.Capabilities{Usage: true, ReadOnly: true}
}

func (w *world) Start(_ context.Context, req engine.AgentRequest) (engine.Child, error) {
	return engine.ChildFunc(func() (engine.AgentResult, error) {
		req.ReportUsage(engine.Usage{OutputTokens: 1})
		text, err := w.do(req.Prompt, false)
		if err != nil {
			return engine.Failed(engine.ReasonError, err.Error()), nil
		}
		return engine.AgentResult{Text: text}, nil
	}), nil
}

type named struct {
	Name string `json:"name"`
}

func (w *world) functions() []engine.Function {
	of := func(name string, effect bool) engine.Function {
		f := engine.Func(name, "", func(_ context.Context, _ engine.Call, in named) (string, error) { return w.do(in.Name, effect) })
		f.ReadOnly, f.Approval = !effect, name == "approved"
		return f
	}
	return []engine.Function{of("effect", true), of("approved", true), of("reading", false)}
}

// nameOf returns the name that the script gave a call.
func nameOf(c *runs.Call) string {
	var in named
	if c.Kind == engine.KindFunction && json.Unmarshal([]byte(c.Prompt), &in) == nil {
		return in.Name
	}
	return c.Prompt
}

func TestARunSurvivesCrashesAtAnyPoint(t *testing.T) {
	path := filepath.Join(t.TempDir(), "runs.db")
	rapid.Check(t, func(t *rapid.T) {
		w := &world{recorded: map[string]bool{}, ran: map[string]int{}, effects: map[string]int{}}
		eng, err := engine.New(engine.Config{Providers: map[string]engine.Provider{"world": w}, Functions: w.functions(), Logger: silent})
		require.NoError(t, err)
		req := workflowOf(witness + "await " + someFlow(t, 3) + "; while (pending.length) await pending.shift(); return trace")
		req.ID = engine.NewRunID()
		crashes := rapid.SliceOfN(rapid.IntRange(0, 14), 2, 4).Draw(t, "writes before each crash")

		var before []*runs.Details // the log at each crash
		var last *runs.Details
		for _, writes := range append(crashes, 1<<30) {
			if last = playUntilCrash(t, path, eng, req, writes, last != nil); last.State.Ended() {
				break
			}
			require.Equal(t, runs.Interrupted, last.State)
			before = append(before, last)
			w.mu.Lock()
			for _, c := range last.Calls {
				w.recorded[nameOf(c)] = c.State == runs.CallCompleted || c.State == runs.CallFailed
			}
			w.mu.Unlock()
		}

		require.NoError(t, last.Result.Err)
		require.Empty(t, w.twice, "these ran again though they were recorded, or had effects twice")
		require.Empty(t, last.Result.Errors)
		var trace []string
		require.NoError(t, json.Unmarshal(last.Result.Value, &trace))
		// What the script had seen at each crash is how the finished run's trace begins.
		for _, d := range append(before, last) {
			for i, said := range d.Narration {
				require.Equal(t, said.Message, trace[i])
			}
			for _, c := range d.Calls {
				after := last.Calls[slices.IndexFunc(last.Calls, func(other *runs.Call) bool { return other.Seq == c.Seq })]
				require.Equal(t, []any{c.Kind, c.Prompt}, []any{after.Kind, after.Prompt})
				if c.State == runs.CallCompleted || c.State == runs.CallFailed {
					require.Equal(t, []any{c.Answer, c.Message}, []any{after.Answer, after.Message})
				}
			}
		}
		require.Len(t, last.Narration, len(trace))
		// And each thing that it saw did happen, to that very call.
		for _, c := range last.Calls {
			if c.State == runs.CallCompleted && c.Kind != engine.KindTimer && c.Kind != engine.KindWorkflow {
				answer := strings.Trim(string(c.Answer), `"`)
				require.True(t, strings.HasSuffix(answer, " of "+nameOf(c)), answer)
				require.True(t, slices.ContainsFunc(trace, func(seen string) bool { return strings.HasSuffix(seen, " = "+answer) }), answer)
			}
		}
	})
}

// playUntilCrash starts or recovers a run in a new process, and returns what is then stored.
func playUntilCrash(t *rapid.T, path string, eng *engine.Engine, req runs.Request, writes int, again bool) *runs.Details {
	ctx := context.Background()
	store, err := sqlite.Open(path)
	require.NoError(t, err)
	dying := &dyingStore{Store: store, writes: writes, died: make(chan struct{})}
	m, ended := runs.New(eng, runs.Config{Store: dying, Logger: silent}), make(chan struct{})
	req.Workflows = func(context.Context, string) (engine.Workflow, error) {
		return engine.Workflow{Script: "return agent('inner ' + args)"}, nil
	}
	req.OnEnd = func(runs.Finished) { close(ended) }
	if again {
		req.ResumeFrom, req.Recover = req.ID, true
		dying.writes++ // that of the new attempt's beginning
	}
	_, err = m.Start(ctx, req)
	require.NoError(t, err)
	for alive := true; alive; {
		open, _ := m.Questions(ctx, "", req.ID)
		for _, q := range open {
			value := fmt.Sprintf(`"a person's word of %s"`, q.Text)
			if q.Function != "" {
				value = fmt.Sprint(q.Seq%4 > 0)
			}
			_ = m.Answer(ctx, "", req.ID, q.Seq, []byte(value)) // the run may just have died
		}
		select {
		case <-ended:
			alive = false
		case <-dying.died:
			alive = false
		case <-time.After(500 * time.Microsecond):
		}
	}
	m.Close()
	require.NoError(t, store.Close())

	store, err = sqlite.Open(path)
	require.NoError(t, err)
	defer store.Close()
	d, err := runs.New(nil, runs.Config{Store: store}).Get(ctx, "", req.ID, true)
	require.NoError(t, err)
	return d
}
