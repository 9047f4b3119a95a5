package runs

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/corral-run/corral/engine"
)

// A Status is what a run's log comes to. It is the one account of a run that the
// terminal, the tools and the store's summaries all take theirs from. Its text is
// hostile. An entry costs the same however many came before it.
type Status struct {
	Summary
	// Agents counts the run's agents by state.
	Agents Tally
	// Phases are the declared ones, and then the others as they appear.
	Phases []*Phase
	// Phase is the last that the script announced, or nil.
	Phase *Phase
	// Calls are in order. Working are the agents among them that are running, the oldest first.
	Calls, Working []*Call
	// PausedUntil is when the latest usage limit lifts.
	PausedUntil time.Time
	// UsageByModel splits the summary's Usage.
	UsageByModel []engine.Usage

	phases map[string]*Phase
}

// A Tally counts agents.
type Tally struct{ Queued, Running, Completed, Failed, Cancelled int }

func (t *Tally) add(state CallState, n int) {
	switch state {
	case CallQueued:
		t.Queued += n
	case CallRunning:
		t.Running += n
	case CallCompleted:
		t.Completed += n
	case CallFailed:
		t.Failed += n
	case CallCancelled:
		t.Cancelled += n
	}
}

// A Phase is a group of agents.
type Phase struct {
	Title   string
	Index   int // in [Status.Phases]
	Reached bool
	Agents  Tally
}

// CallState says how far a call has come.
type CallState string

// The states of a call. One that was running when its run was interrupted is queued again.
const (
	CallQueued    CallState = "queued"
	CallRunning   CallState = "running"
	CallWaiting   CallState = "waiting" // for a person
	CallCompleted CallState = CallState(engine.OutcomeCompleted)
	CallFailed    CallState = CallState(engine.OutcomeFailed)
	CallCancelled CallState = CallState(engine.OutcomeCancelled)
)

// A Call is one thing that a script waited for.
type Call struct {
	Seq      int         `json:"seq"`
	Kind     engine.Kind `json:"kind"`
	Label    string      `json:"label"`
	Phase    string      `json:"phase"`
	State    CallState   `json:"state"`
	Replayed bool        `json:"replayed,omitzero"` // from an earlier run

	Asked   time.Time `json:"asked,omitzero"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	Until   time.Time `json:"until,omitzero"` // when a timer is due

	// Retries counts the model calls that were tried again, and Restarts how often
	// the call began again because the run was interrupted.
	Retries  int `json:"retries,omitzero"`
	Restarts int `json:"restarts,omitzero"`

	Reason  engine.Reason `json:"reason,omitzero"`
	Message string        `json:"message,omitzero"`
	Usage   engine.Usage  `json:"usage,omitzero"`
	// Tools counts an agent's tool calls, by tool.
	Tools map[string]int `json:"tools,omitzero"`
	// Doing is the tool call or retry that a running agent is at.
	Doing engine.Step `json:"doing,omitzero"`

	// Question is what a waiting call asks.
	Question *engine.Question `json:"question,omitzero"`

	// The content, which only [Manager.Get], Page and Call fill in. Prompt is
	// also a function's input, and Answer a saved workflow's source.
	Prompt     string          `json:"prompt,omitzero"`
	Options    json.RawMessage `json:"options,omitzero"`
	Answer     json.RawMessage `json:"answer,omitzero"`
	Transcript []TimedStep     `json:"transcript,omitzero"`

	phase             *Phase
	key               string // of its question
	replied           bool   // to that
	unlabelled        bool
	announced, closed bool // by an agent-start, and by an agent-end
}

// A TimedStep is a line of a transcript.
type TimedStep struct {
	Time time.Time `json:"time"`
	engine.Step
}

// Apply folds the next entry in, and returns the events that it stands for.
// However often the run was interrupted, those keep to the rules of one
// [engine.Run]: each agent-start comes once, and has one agent-end.
func (s *Status) Apply(e *engine.Entry) (events []engine.Event) {
	if s.State == Waiting && e.Type != engine.EntryNote {
		s.State, s.Until = Running, time.Time{}
	}
	switch e.Type {
	case engine.EventStart:
		s.RunID, s.Name, s.Started, s.State = e.RunID, bounded(e.Meta.Name), e.Time, Running
		for _, declared := range e.Meta.Phases {
			s.phase(declared.Title)
		}
	case engine.EventPhase:
		s.Phase = s.phase(e.Title)
		s.Phase.Reached = true
	case engine.EventLog:
	case engine.EventWait:
		s.PausedUntil = e.Until
	case engine.EventEnd:
		events = s.end(e)
	case entryWaiting:
		s.State, s.Until = Waiting, e.Until
		return nil
	case entryResumed:
		s.interrupt()
		s.State = Running
		return nil
	default:
		if e.Seq > 0 {
			events = s.applyToCall(s.call(e), e)
		}
		return events
	}
	event := e.Event
	event.RunID = s.RunID
	return append(events, event)
}

func (s *Status) applyToCall(c *Call, e *engine.Entry) (events []engine.Event) {
	switch e.Type {
	case engine.EntryCall:
		if !c.Asked.IsZero() { // an attempt under other settings has made another call of this number
			s.move(c, CallQueued)
			s.withdrawQuestionsAfter(c)
			c.Label, c.Ended, c.Reason, c.Message = e.Label, time.Time{}, "", ""
		}
		if c.Asked, c.Until = e.Time, e.Until; c.Kind == engine.KindTimer {
			s.move(c, CallRunning)
		}
	case engine.EventAgentStart, engine.EntryCallStart:
		if !c.Started.IsZero() && c.Ended.IsZero() {
			c.Restarts++
		}
		c.Started, c.Replayed = e.Time, e.Replayed
		if s.move(c, CallRunning); e.Type == engine.EventAgentStart && !c.announced {
			c.announced = true
			return []engine.Event{s.event(c, engine.EventAgentStart, e.Time)}
		}
	case engine.EventQuestion:
		if c.replied && c.key == e.Key { // a recovery that has yet to see the reply
			break
		}
		askedAgain := c.State == CallWaiting // after an interruption
		s.move(c, CallWaiting)
		if c.key, c.Question, c.replied = e.Key, e.Ask, false; !askedAgain {
			event := s.event(c, engine.EventQuestion, e.Time)
			event.Ask = e.Ask
			return []engine.Event{event}
		}
	case engine.EntryReply:
		if c.replied = true; c.State == CallWaiting {
			s.move(c, CallQueued)
		}
	case engine.EntryUsage:
		s.charge(c, e.Usage)
	case engine.EntryStep:
		c.take(e.Step)
	case engine.EventAgentEnd, engine.EntryCallEnd:
		// A record that was written without usage entries has the sum here.
		if c.Usage == (engine.Usage{}) {
			s.charge(c, e.Usage)
		}
		c.Reason, c.Message, c.Replayed = e.Reason, e.Message, e.Replayed || c.Replayed
		return s.close(c, CallState(e.Outcome), e.Time)
	}
	return nil
}

// withdrawQuestionsAfter closes those that an earlier attempt came to by a path that this one has left.
func (s *Status) withdrawQuestionsAfter(c *Call) {
	for at, _ := s.indexOf(c.Seq); s.OpenQuestions > 0 && at < len(s.Calls); at++ {
		if later := s.Calls[at]; later.State == CallWaiting {
			s.move(later, CallQueued)
		}
	}
}

func (s *Status) charge(c *Call, u engine.Usage) {
	c.Usage, s.Usage, s.UsageByModel = c.Usage.Add(u), s.Usage.Add(u), engine.AddByModel(s.UsageByModel, u)
}

func (c *Call) take(step engine.Step) {
	const maxTools = 100
	if c.Doing = (engine.Step{}); step.Kind == engine.StepTool || step.Kind == engine.StepRetry {
		c.Doing = step
	}
	if step.Kind == engine.StepRetry {
		c.Retries++
	}
	if step.Kind == engine.StepTool && (len(c.Tools) < maxTools || c.Tools[step.Tool] > 0) {
		if c.Tools == nil {
			c.Tools = map[string]int{}
		}
		c.Tools[step.Tool]++
	}
}

// call returns the call that an entry is about, which the first of them adds.
func (s *Status) call(e *engine.Entry) *Call {
	at, found := s.indexOf(e.Seq)
	if found {
		return s.Calls[at]
	}
	c := &Call{Seq: e.Seq, Kind: cmp.Or(e.Kind, engine.KindAgent), Label: e.Label, unlabelled: e.Unlabelled}
	if e.Phase != nil {
		c.Phase, c.phase = *e.Phase, s.phase(*e.Phase)
		c.phase.Reached = true
	}
	if c.Kind == engine.KindAgent {
		s.AgentsStarted++
	}
	s.Calls = slices.Insert(s.Calls, at, c)
	s.move(c, CallQueued)
	return c
}

func (s *Status) indexOf(seq int) (int, bool) {
	return slices.BinarySearchFunc(s.Calls, seq, func(c *Call, seq int) int { return cmp.Compare(c.Seq, seq) })
}

func (s *Status) phase(title string) *Phase {
	title = bounded(title)
	if s.phases[title] == nil {
		if s.phases == nil {
			s.phases = map[string]*Phase{}
		}
		s.phases[title] = &Phase{Title: title, Index: len(s.Phases)}
		s.Phases = append(s.Phases, s.phases[title])
	}
	return s.phases[title]
}

// move changes a call's state, and the counts with it.
func (s *Status) move(c *Call, to CallState) {
	from := c.State
	if from == CallWaiting {
		s.OpenQuestions--
	}
	if to == CallWaiting {
		s.OpenQuestions++
	}
	if c.State, c.Doing, c.Question = to, (engine.Step{}), nil; c.Kind != engine.KindAgent {
		return
	}
	s.Agents.add(from, -1)
	s.Agents.add(to, 1)
	if s.AgentsFailed = s.Agents.Failed; c.phase != nil {
		c.phase.Agents.add(from, -1)
		c.phase.Agents.add(to, 1)
	}
	if i := slices.Index(s.Working, c); from == CallRunning && i >= 0 {
		s.Working = slices.Delete(s.Working, i, i+1)
	}
	if to == CallRunning {
		s.Working = append(s.Working, c)
	}
}

func (s *Status) close(c *Call, state CallState, at time.Time) []engine.Event {
	s.move(c, state)
	if c.Ended = at; !c.announced || c.closed {
		return nil
	}
	c.closed = true
	end := s.event(c, engine.EventAgentEnd, at)
	end.Outcome, end.Reason, end.Message, end.Usage = engine.Outcome(state), c.Reason, c.Message, c.Usage
	return []engine.Event{end}
}

func (s *Status) event(c *Call, kind engine.EventType, at time.Time) engine.Event {
	e := engine.Event{Type: kind, RunID: s.RunID, Time: at, Seq: c.Seq, Label: c.Label, Unlabelled: c.unlabelled, Replayed: c.Replayed}
	if c.phase != nil {
		e.Phase = new(c.Phase)
	}
	return e
}

// interrupt says that nothing is running any more.
func (s *Status) interrupt() {
	for _, c := range s.Calls {
		if c.State == CallRunning && c.Kind != engine.KindTimer {
			s.move(c, CallQueued)
		}
	}
	s.State = Interrupted
}

func (s *Status) end(e *engine.Entry) (events []engine.Event) {
	for _, c := range s.Calls {
		if c.State == CallQueued || c.State == CallRunning || c.State == CallWaiting {
			events = append(events, s.close(c, CallCancelled, e.Time)...)
		}
	}
	s.State, s.Ended, s.StopReason, s.Code, s.Status = State(e.StopReason), e.Time, e.StopReason, e.Code, e.Status
	s.AgentsStarted, s.AgentsFailed, s.Usage = e.AgentsStarted, e.AgentsFailed, e.Usage
	return events
}
