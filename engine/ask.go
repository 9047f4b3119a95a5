package engine

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/tidwall/gjson"
)

// An askCall is one ask().
type askCall struct {
	call
	text    string
	options []byte
	schema  json.RawMessage
	timeout time.Duration
	due     time.Time
}

// Ask implements [bridge.Host].
func (g *guest) Ask(text string, options []byte) (int, error) {
	if !g.run.asks {
		return 0, errors.New("the guest called ask(), which it was not given")
	}
	c := &askCall{text: text, options: options}
	if err := c.readOptions(g); err != nil {
		return 0, g.forScript(err)
	}
	c.kind, c.work, c.label, c.phase = KindQuestion, c, defaultLabel(text), g.units[0].phase
	return g.admit(&c.call, len(text)+len(options))
}

func (c *askCall) readOptions(g *guest) error {
	const longestMilliseconds = 1 << 42 // over a century
	options := gjson.ParseBytes(c.options)
	if options.Type != gjson.Null && !options.IsObject() {
		return Errorf(ErrInvalidArgument, "ask() takes an object as its options, such as {timeout: 60_000}")
	}
	for key, value := range options.ForEach {
		switch {
		case value.Type == gjson.Null:
		case key.Str == "schema":
			c.schema = []byte(value.Raw)
			if _, err := g.compile("ask()", c.schema); err != nil {
				return err
			}
		case key.Str != "timeout":
			return Errorf(ErrUnsupportedOption, "ask() has no option %.80q; the options are schema and timeout", key.Str)
		case value.Type != gjson.Number || value.Num < 1 || value.Num > longestMilliseconds:
			return Errorf(ErrInvalidArgument, "ask() takes a positive number of milliseconds as its timeout")
		default:
			c.timeout = time.Duration(value.Num) * time.Millisecond
			c.due = time.Now().Add(c.timeout)
		}
	}
	return nil
}

// terms leave out the timeout, so that an answer still serves when that is edited.
func (c *askCall) terms(*Run) terms {
	return terms{question: digest("question", c.text, string(c.schema)), reuse: byExactCause}
}

func (c *askCall) describe(e *Entry) { e.Data, e.Options, e.Until = []byte(c.text), c.options, c.due }

func (c *askCall) start(r *Run) {
	if due, ok := r.replay.asked[c.key]; ok { // it was asked before a crash
		c.due = due
	}
	r.held = append(r.held, func() {
		if r.route.declared.Instant {
			r.conclude(&c.call, r.placeholder(c.schema))
			return
		}
		r.pose(&c.call, Question{Text: c.text, Schema: c.schema, Until: c.due}, r.replyTo(c.key), func(reply json.RawMessage) {
			if reply == nil {
				r.conclude(&c.call, failure(ReasonTimeout, "nobody answered within %v", c.timeout))
			} else {
				r.conclude(&c.call, valueAnswer(reply))
			}
		})
	})
}

func (c *askCall) deliver(g *guest, a *answer) error {
	if a.Failure != "" {
		return g.script.ResolveJSON(c.seq, []byte("null"))
	}
	return g.script.ResolveJSON(c.seq, a.Value)
}
