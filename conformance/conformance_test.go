package conformance

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/enginetest"
	"github.com/corral-run/corral/internal/wtf8"
)

func TestConformance(t *testing.T) {
	eachCase(t, "CORRAL_CONFORMANCE_DIR", "testdata/conformance", func(t *testing.T, c gjson.Result) {
		if ours, ok := differences[c.Get("name").Str]; ok {
			require.True(t, c.Get("quirk").Exists(), "only a quirk may differ")
			c = gjson.Parse(ours[:len(ours)-1] + "," + c.Raw[1:]) // the first of two equal keys is read
		}
		if c.Get("ralph").Exists() {
			playRalph(t, c)
		} else {
			playWorkflow(t, newStage(t, c), c)
			t.Run("cached", func(t *testing.T) { playWorkflow(t, newStage(t, c).knowing(c), c) })
		}
	})
}

// A stage is an engine set up for one case.
type stage struct {
	*engine.Engine
	providers []*enginetest.Scripted
	events    enginetest.Recorder

	ctx     context.Context
	abort   context.CancelFunc
	trigger gjson.Result
	seen    int
	fire    func() // set before ready is closed
	ready   chan struct{}
	firing  sync.WaitGroup
}

func newStage(t *testing.T, c gjson.Result) *stage {
	s := &stage{trigger: c.Get("cancel"), ready: make(chan struct{})}
	s.ctx, s.abort = withDeadline(t)
	if s.trigger.Get("on").Str == "before-start" {
		s.abort()
	}
	declared, limits := c.Get("ralph.provider"), c.Get("limits")
	routes := map[string]engine.Provider{}
	for _, route := range []string{"scripted", "other"} {
		p := &enginetest.Scripted{Route: route, Release: t.Context().Done(), Declares: engine.Capabilities{
			StructuredOutput: declared.Get("structuredOutput").Type != gjson.False,
			InheritsContext:  declared.Get("inheritsContext").Bool(),
		}}
		if replies := c.Get("ralph.replies"); replies.Exists() {
			p.Replies = append([]string{}, texts(replies)...)
		}
		routes[route], s.providers = p, append(s.providers, p)
	}
	var err error
	s.Engine, err = engine.New(engine.Config{
		Providers: routes, DefaultRoute: "scripted", Logger: slog.New(slog.DiscardHandler),
		Limits: engine.Limits{
			MaxConcurrent: int(limits.Get("maxConcurrentAgents").Int()),
			MaxAgents:     int(limits.Get("maxTotalAgents").Int()),
			MaxItems:      int(limits.Get("maxItemsPerCall").Int()),
			CPUStretch:    milliseconds(limits.Get("syncTimeoutMs")),
			Grace:         milliseconds(limits.Get("disposeGraceMs")),
		},
	})
	require.NoError(t, err)
	return s
}

func milliseconds(v gjson.Result) time.Duration { return time.Duration(v.Int()) * time.Millisecond }

// listen records an event, and fires the case's cancellation from outside the listener.
func (s *stage) listen(e engine.Event) {
	s.events.Record(e)
	if string(e.Type) != s.trigger.Get("on").Str {
		return
	}
	if s.seen++; s.seen == max(1, int(s.trigger.Get("nth").Int())) {
		s.firing.Go(func() {
			<-s.ready
			time.Sleep(milliseconds(s.trigger.Get("afterMs")))
			s.fire()
		})
	}
}

func (s *stage) arm(fire func()) {
	s.fire = fire
	close(s.ready)
}

func (s *stage) requireInvariants(t *testing.T) {
	s.firing.Wait()
	require.NoError(t, s.events.Check())
	for _, p := range s.providers {
		require.NoError(t, p.Check(s.Limits().MaxConcurrent))
	}
}

func (s *stage) start(c gjson.Result) (*engine.Run, engine.Meta, error) {
	meta, err := engine.ParseMeta(raw(c.Get("meta")), engine.Standard)
	if err != nil {
		return nil, meta, err
	}
	req := engine.Request{
		Meta: meta, Script: scriptOf(c), Args: raw(c.Get("args")),
		Parent: engine.Parent{ID: "parent"}, OnEvent: s.listen,
	}
	if route := c.Get("request.subagentProvider"); route.Exists() {
		req.Route = cmp.Or(route.Str, " ") // in Go an empty route is no route; a blank one is the nearest
	}
	if limit := c.Get("request.maxTotalAgents"); limit.Exists() {
		req.MaxAgents = new(0) // what is not an int cannot be given at all
		if limit.Type == gjson.Number && limit.Num == math.Trunc(limit.Num) {
			*req.MaxAgents = int(limit.Int())
		}
	}
	run, err := s.Start(s.ctx, req)
	return run, meta, err
}

// knowing puts the case's script in the engine's cache, by runs that are refused after the parse.
func (s *stage) knowing(c gjson.Result) *stage {
	for range 2 {
		_, _ = s.Start(context.Background(), engine.Request{Meta: engine.Meta{Name: "a", Description: "b"}, Script: scriptOf(c)})
	}
	return s
}

func scriptOf(c gjson.Result) string { return strings.Join(texts(c.Get("script")), "\n") }

func playWorkflow(t *testing.T, s *stage, c gjson.Result) {
	expect := c.Get("expect")
	run, meta, err := s.start(c)
	if code := expect.Get("startError"); code.Exists() {
		fault := faultOf(t, err)
		require.EqualValues(t, code.Str, fault.Code, fault.Message)
		requireMentions(t, expect, fault.Message)
		require.Empty(t, s.events.Events())
		return
	}
	require.NoError(t, err)
	require.Positive(t, s.Stats().Cached)
	s.arm(func() {
		switch s.trigger.Get("via").Str {
		case "signal":
			s.abort()
		case "dispose":
			run.Close()
		default:
			run.Cancel(s.trigger.Get("reason").Str)
		}
		run.Cancel("late")
	})
	res := run.Wait()
	run.Cancel("late")
	run.Close()
	run.Close()
	require.Equal(t, res, run.Wait())
	require.Equal(t, meta, run.Meta())
	s.requireInvariants(t)

	require.EqualValues(t, expect.Get("stopReason").Str, res.StopReason, "error: %v", res.Err)
	require.Equal(t, spelled(expect.Get("value")), spelled(gjson.ParseBytes(res.Value)))
	require.EqualValues(t, expect.Get("agentsStarted").Int(), res.AgentsStarted)
	if res.StopReason == engine.Completed {
		require.NoError(t, res.Err)
	} else {
		fault := faultOf(t, res.Err)
		require.EqualValues(t, expectedCode(c), fault.Code, fault.Message)
		requireMentions(t, expect, fault.Message)
		require.NotContains(t, fault.Message, "cancelled: late")
	}
	if order := c.Get("eventOrder").Str; order != "skip" {
		requireEvents(t, expect.Get("events"), s.events.Events(), order == "by-seq")
	}
}

// expectedCode names the faults that the reference gives no code.
func expectedCode(c gjson.Result) string {
	code := c.Get("expect.errorCode")
	switch {
	case code.Type == gjson.String:
		return code.Str
	case c.Get("limits.syncTimeoutMs").Exists():
		return string(engine.ErrCPULimit)
	}
	return string(engine.ErrScript)
}

func requireEvents(t *testing.T, expected gjson.Result, events []engine.Event, bySeq bool) {
	if bySeq {
		rank := func(e engine.Event) int {
			return cmp.Or(e.Seq, map[engine.EventType]int{engine.EventStart: -1, engine.EventEnd: math.MaxInt}[e.Type])
		}
		slices.SortStableFunc(events, func(a, b engine.Event) int { return cmp.Compare(rank(a), rank(b)) })
	}
	var want, got []string
	for _, e := range expected.Array() {
		want = append(want, spelled(e))
	}
	for _, e := range events {
		got = append(got, spelledEvent(e))
	}
	require.Equal(t, want, got)
}

func spelledEvent(e engine.Event) string {
	line := fmt.Sprintf(`{"type":%q`, e.Type)
	add := func(key, value string) { line += fmt.Sprintf(",%q:%s", key, wtf8.AppendQuote(nil, value)) }
	switch e.Type {
	case engine.EventPhase:
		add("title", e.Title)
	case engine.EventLog:
		add("message", e.Message)
	case engine.EventAgentStart, engine.EventAgentEnd:
		line += fmt.Sprintf(`,"seq":%d`, e.Seq)
		if add("label", e.Label); e.Phase != nil {
			add("phase", *e.Phase)
		}
		if e.Type == engine.EventAgentEnd {
			add("outcome", string(e.Outcome))
		}
	case engine.EventEnd:
		line += fmt.Sprintf(`,"stopReason":%q,"agentsStarted":%d`, e.StopReason, e.AgentsStarted)
	}
	return line + "}"
}
