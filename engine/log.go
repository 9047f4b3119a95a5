package engine

import "encoding/json"

// A Log keeps what a run does, so that it can be looked at, recovered after a
// crash, or retried without paying twice. The engine decides what matches; a log
// only stores. Package runs has one, and most hosts need no other.
//
// Its methods may be called concurrently, but not after [Run.Close] returns,
// unless a child was abandoned.
type Log interface {
	// Open is called once, when the request has been accepted. An error refuses it.
	Open() (History, error)
	// Append returns once the entries are stored, after all earlier ones. No
	// outcome reaches the script before that. After an error agents go on, but a
	// function with effects ends the run.
	Append([]Entry) error
	// Data returns the Data of an entry of the history, by its Ref.
	Data(ref int64) ([]byte, error)
}

// History is what a log had before this attempt. Its entries need no Data.
type History struct {
	// Seed is the same for a run and all that retry it. It seeds Math.random.
	Seed uint64
	// Own is from the run's earlier attempts, which were interrupted. All of it is
	// replayed: answers, failures and the clock.
	Own []Entry
	// KeepOwn replays the outcomes in Own even if another provider, model or set of
	// permissions would now answer those calls, as after a deploy. Only new calls get that.
	KeepOwn bool
	// Earlier is from the runs that this one retries, oldest first. Their answers
	// are reused where they match, and their failures are tried again.
	Earlier []Entry
	// Final says that the log keeps too little for another attempt, so no agent should outlive this one.
	Final bool
}

// A log has the events of a run, less its start and end, and these.
const (
	EntryCall      EventType = "call"       // the script has made a call
	EntryCallStart EventType = "call-start" // agent-start, for a function
	EntryCallEnd   EventType = "call-end"   // agent-end, for a call with no agent-start
	EntryReply     EventType = "reply"      // a person's answer, which a log may also have got between attempts
	EntryStep      EventType = "step"       // a line of an agent's transcript
	EntryUsage     EventType = "usage"      // the cost of one model call
	EntryNote      EventType = "note"
	EntryReadings  EventType = "readings" // what the script saw of the clock and the budget
	EntryMark      EventType = "mark"     // Title is an [Observer]'s mark
	EntryHandle    EventType = "handle"   // Title is a [Recovery]'s handle, and Label its provider's route
)

// An Entry is one record of a [Log]. Like an event's, its text is hostile.
type Entry struct {
	Event
	Kind Kind `json:"kind,omitzero"`

	// Key tells a call from all others, and is the same in every attempt. It is a
	// hash of Question, which is one of what the call asks, and of Cause, which
	// stands for the outcome that led to it.
	Key      string `json:"key,omitzero"`
	Question string `json:"question,omitzero"`
	Cause    string `json:"cause,omitzero"`
	// From is the key of the earlier call whose outcome this is.
	From string `json:"from,omitzero"`

	Options  json.RawMessage `json:"options,omitzero"` // call
	Step     Step            `json:"step,omitzero"`
	Readings Readings        `json:"readings,omitzero"`

	// Data is a call's prompt or input, or the JSON of its answer.
	Data []byte `json:"-"`
	// Ref is set by the log on the entries of a history that have Data. An answer
	// without one is not reused.
	Ref int64 `json:"-"`
}

// Ends reports whether the entry is the outcome of a call.
func (e *Entry) Ends() bool { return e.Type == EventAgentEnd || e.Type == EntryCallEnd }
