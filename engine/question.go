package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/schema"
)

// A Question is what a run waits for a person to answer: the script's ask(), or
// the approval of a call of a function. Its text is the script's, and hostile.
type Question struct {
	Seq  int    `json:"seq"`
	Text string `json:"text"`
	// Schema is what the answer must fit. Without one, the answer is a string.
	Schema json.RawMessage `json:"schema,omitzero"`
	// Until, unless it is zero, is when the script gives up and gets null.
	Until time.Time `json:"until,omitzero"`
	// Function and Input are set for an approval, whose answer is true or false.
	Function string          `json:"function,omitzero"`
	Input    json.RawMessage `json:"input,omitzero"`
}

var approvalSchema = json.RawMessage(`{"type":"boolean"}`)

// ErrNoQuestion is the error for an answer to a question that is not open.
var ErrNoQuestion = errors.New("no such question is open: it has been answered, its time is up, or it was never asked")

// maxReplyBytes is far more than a person types.
const maxReplyBytes = 1 << 20

// Check says, with INVALID_ARGUMENT, why a JSON value is no answer to the question.
func (q Question) Check(ctx context.Context, value json.RawMessage) error {
	switch {
	case len(value) > maxReplyBytes:
		return Errorf(ErrInvalidArgument, "the answer is %d bytes, and the limit is %d", len(value), maxReplyBytes)
	case !json.Valid(value) || !utf8.Valid(value):
		return Errorf(ErrInvalidArgument, "the answer is not JSON")
	case q.Schema == nil && gjson.ParseBytes(value).Type != gjson.String:
		return Errorf(ErrInvalidArgument, "the answer must be a string")
	case q.Schema == nil:
		return nil
	}
	compiled, err := schema.CompileAny(q.Schema)
	if err == nil {
		err = compiled.Validate(ctx, value)
	}
	if err != nil {
		return Errorf(ErrInvalidArgument, "the answer does not fit the question's schema: %s", clip(err.Error()))
	}
	return nil
}

// Read returns the answer that a person means by what they typed. That is the
// text itself or, for a question with a schema, the first of these that fits: the
// text as JSON, the text as a string, and yes or no as true or false.
func (q Question) Read(ctx context.Context, typed string) (json.RawMessage, error) {
	readings := []json.RawMessage{jsontext.Marshal(typed)}
	if typed = strings.TrimSpace(strings.TrimPrefix(typed, "\ufeff")); q.Schema != nil {
		if readings[0] = jsontext.Marshal(typed); json.Valid([]byte(typed)) || strings.IndexAny(typed, "{[") == 0 {
			readings = slices.Insert(readings, 0, json.RawMessage(typed))
		}
		switch strings.ToLower(typed) {
		case "y", "yes":
			readings = append(readings, json.RawMessage("true"))
		case "n", "no":
			readings = append(readings, json.RawMessage("false"))
		}
	}
	var first error
	for _, value := range readings {
		err := q.Check(ctx, value)
		if err == nil {
			return value, nil
		}
		first = cmp.Or(first, err)
	}
	if q.Function != "" {
		first = Errorf(ErrInvalidArgument, "the answer must be yes or no")
	}
	return nil, first
}

// An openQuestion waits for [Run.Answer]. The run's lock guards the list of them.
type openQuestion struct {
	Question
	call    *call
	settle  func(reply json.RawMessage) // nil if its time is up
	timeout *time.Timer
}

// Questions returns those that are open, in order.
func (r *Run) Questions() (open []Question) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, q := range r.questions {
		open = append(open, q.Question)
	}
	slices.SortFunc(open, func(a, b Question) int { return cmp.Compare(a.Seq, b.Seq) })
	return open
}

// Answer answers an open question with a JSON value. A value that does not fit is
// refused, and the question stays open; the first that does wins.
func (r *Run) Answer(ctx context.Context, seq int, value json.RawMessage) error {
	r.mu.Lock()
	q := r.questions[seq]
	r.mu.Unlock()
	if q == nil {
		return ErrNoQuestion
	}
	if err := q.Check(ctx, value); err != nil {
		return err
	}
	if !r.closeQuestion(q) {
		return ErrNoQuestion
	}
	value = bytes.Clone(bytes.TrimSpace(value))
	if r.log != nil {
		reply := q.call.entry(q.call.event(EntryReply))
		reply.Data = value
		r.record(record{Entry: reply})
	}
	q.settle(value)
	return nil
}

// closeQuestion reports whether the caller is the first to close q.
func (r *Run) closeQuestion(q *openQuestion) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.questions[q.Seq] != q || r.ctx.Err() != nil {
		return false
	}
	if delete(r.questions, q.Seq); q.timeout != nil {
		q.timeout.Stop()
	}
	return true
}

// pose opens a question, unless it has a reply from before. The log must have it
// first: nobody could find it otherwise, and the run would wait for ever.
func (r *Run) pose(c *call, q Question, reply json.RawMessage, settle func(json.RawMessage)) {
	if q.Seq = c.seq; reply != nil {
		settle(reply)
		return
	}
	open, event := &openQuestion{Question: q, call: c, settle: settle}, c.event(EventQuestion)
	event.Ask = &q
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return
	}
	if r.questions == nil {
		r.questions = map[int]*openQuestion{}
	}
	if r.questions[c.seq] = open; !q.Until.IsZero() {
		open.timeout = time.AfterFunc(time.Until(q.Until), func() {
			if r.closeQuestion(open) {
				settle(nil)
			}
		})
	}
	if r.emit(event, 0); r.log != nil {
		r.record(record{Entry: c.entry(event), stored: func(err error) {
			if err != nil {
				r.stop(Errorf(ErrAgentStart, "a question cannot be asked, since the run's log cannot be written: %w", err))
			}
		}})
	}
}

// replyTo returns the answer that a question got in an earlier attempt, or between two.
func (r *Run) replyTo(key string) json.RawMessage {
	ref, ok := r.replay.replies[key]
	if !ok {
		return nil
	}
	return r.readAnswer(ref)
}
