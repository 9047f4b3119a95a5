package runs

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/chars"
	"github.com/corral-run/corral/internal/secret"
)

// The entries that a manager adds to the engine's, besides a start and an end.
const (
	entryScript  engine.EventType = "script"  // Data
	entryArgs    engine.EventType = "args"    // Data
	entryResumed engine.EventType = "resumed" // another attempt begins; Options has its settings
	entryWaiting engine.EventType = "waiting" // Until
)

// statusRecovered marks the entryResumed of an attempt that follows an interruption, and not just a long wait.
const statusRecovered = "recovered"

// A storedEntry is the JSON of a row. Changing it changes the store's format.
type storedEntry struct {
	engine.Entry
	Unlabelled bool `json:"unlabelled,omitzero"`
	// Struck says that Data is not as it was, since it held a key.
	Struck bool `json:"struck,omitzero"`
}

// encode splits an entry into its content, with keys struck from it, and what
// may be kept for longer. It reports whether it struck one.
func encode(e *engine.Entry, keys secret.Keys, withContent bool) (row Row, struck bool) {
	strike := func(text []byte) []byte {
		if clean := keys.Redact(string(text)); clean != string(text) {
			struck = true
			return []byte(clean)
		}
		return text
	}
	row = Row{Type: e.Type, Seq: e.Seq}
	if e.Type == engine.EntryUsage { // only a live call has these, so nothing that is replayed counts again
		row.Spent = &Spending{e.Usage, e.Time}
		row.Spent.Model = keys.Redact(e.Usage.Model)
	}
	unlabelled := e.Unlabelled && e.Type == engine.EntryCall
	if head, ok := contentFree(e); ok {
		row.Head = strike((&storedEntry{Entry: head, Unlabelled: unlabelled}).marshal())
	}
	if withContent && e.Type != engine.EntryUsage && e.Type != entryWaiting {
		row.Data = strike(e.Data)
		row.Content = strike((&storedEntry{*e, unlabelled, struck && !bytes.Equal(row.Data, e.Data)}).marshal())
	}
	return row, struck
}

// contentFree returns what the audit record shows of an entry, if anything: no
// script, args, prompt, answer, narration, result or message, nor a hash of one.
func contentFree(e *engine.Entry) (engine.Entry, bool) {
	head := engine.Entry{Kind: e.Kind, Event: engine.Event{
		Type: e.Type, RunID: e.RunID, Time: e.Time, Seq: e.Seq, Until: e.Until, Replayed: e.Replayed,
		Outcome: e.Outcome, Reason: engine.Reason(bounded(string(e.Reason))), Usage: e.Usage, Code: e.Code,
		StopReason: e.StopReason, Status: e.Status, AgentsStarted: e.AgentsStarted, AgentsFailed: e.AgentsFailed,
	}}
	switch e.Type {
	case engine.EventStart:
		head.Meta = &engine.Meta{Name: bounded(e.Meta.Name)}
	case engine.EntryCall:
		if !e.Unlabelled { // a prompt may open with a secret
			head.Label = bounded(e.Label)
		}
		if e.Phase != nil {
			head.Phase = new(bounded(*e.Phase))
		}
	case engine.EventAgentStart, engine.EventAgentEnd, engine.EntryCallStart, engine.EntryCallEnd,
		engine.EventQuestion, engine.EntryReply, engine.EntryUsage, engine.EventEnd, entryResumed, entryWaiting:
	default:
		return head, false
	}
	return head, true
}

// bounded keeps a name that a script chose to a size that is worth keeping.
func bounded(text string) string { return strings.ToValidUTF8(chars.Cut(text, 200, "…"), "\uFFFD") }

func decode(rows []Row) ([]engine.Entry, error) {
	entries := make([]engine.Entry, len(rows))
	for i, row := range rows {
		text := row.Content
		if text == nil {
			text = row.Head
		}
		var stored storedEntry
		if err := json.Unmarshal(text, &stored); err != nil || stored.Type == engine.EventStart && stored.Meta == nil {
			return nil, fmt.Errorf("entry %d of its log is damaged: %w", row.Ref, cmp.Or(err, error(engine.ErrMetaInvalid)))
		}
		if entries[i] = stored.Entry; stored.Struck && stored.Type == engine.EventEnd {
			entries[i].Message = "the value held an API key, which was not stored, and has [redacted] in its place"
		}
		// An agent's answer that is no longer whole is shown, but is not given to a script again.
		reusable := !stored.Struck || stored.Kind != engine.KindAgent
		if entries[i].Unlabelled, entries[i].Data = stored.Unlabelled, row.Data; row.HasData && reusable {
			entries[i].Ref = row.Ref
		}
	}
	return entries, nil
}
