package engine

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/corral-run/corral/internal/wtf8"
)

// replay matches a run's calls to its journal.
//
// A call's key is what it asks, the key of the answer whose delivery led to it,
// and how many equal calls were made since that delivery. Start order plays no
// part, so agents may finish in any order; and a changed step changes the key of
// everything that follows from it.
type replay struct {
	journal Journal

	// The owner's.
	cause string
	equal map[string]int
	ready []recorded // asked for and not yet delivered, the earliest first
	count int

	appending sync.Mutex
	broken    bool // an append has failed
}

type recorded struct {
	*call
	position int
}

func (p *replay) seed() uint64 {
	if p.journal != nil {
		return p.journal.Seed()
	}
	var seed [8]byte
	_, _ = rand.Read(seed[:]) // never fails
	return binary.LittleEndian.Uint64(seed[:])
}

// delivering makes c the cause of the calls that the script makes next.
func (p *replay) delivering(c *call) {
	if p.journal == nil {
		return
	}
	if p.cause, p.equal = c.key, nil; c.key == "" || !c.answer.succeeded() {
		p.cause = rand.Text() // nothing that follows from a failure is ever matched
	}
}

func (p *replay) keyOf(req *AgentRequest, identity string) string {
	what := digest(identity, req.Parent.Dir, req.Prompt, string(req.Schema), req.Effort, req.AgentType, strconv.FormatBool(req.Worktree))
	if p.equal == nil {
		p.equal = map[string]int{}
	}
	p.equal[what]++
	return digest(what, p.cause, strconv.Itoa(p.equal[what]))
}

func digest(fields ...string) string {
	var text []byte
	for _, field := range fields {
		text = append(binary.AppendUvarint(text, uint64(len(field))), field...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

func (rt *route) identify(req AgentRequest) (string, error) {
	if identifier, ok := rt.Provider.(Identifier); ok {
		return identifier.Identify(req)
	}
	return digest(rt.name, req.Provider, req.Model), nil
}

// findRecorded gives a call its key, and queues it for replay if the journal has its answer.
func (r *Run) findRecorded(c *call) (bool, error) {
	p := &r.replay
	if p.journal == nil {
		return false, nil
	}
	var identity string
	err := r.contain("the provider", func() (err error) {
		identity, err = r.route.identify(c.request)
		return err
	})
	if err != nil {
		r.conclude(c, r.providerFault(r.ctx, ErrAgentStart, "agent() could not start a child", err))
		return true, nil
	}
	c.key = p.keyOf(&c.request, identity)
	answer, position, err := r.lookup(c.key)
	if answer != nil { // read again on delivery, so that only one is held at a time
		at, _ := slices.BinarySearchFunc(p.ready, position, func(other recorded, position int) int { return cmp.Compare(other.position, position) })
		p.ready = slices.Insert(p.ready, at, recorded{c, position})
	}
	return answer != nil, err
}

func (r *Run) lookup(key string) (answer json.RawMessage, position int, err error) {
	err = r.contain("the journal", func() (err error) {
		answer, position, err = r.replay.journal.Lookup(key)
		return err
	})
	if err != nil {
		return nil, 0, r.unreadable(err)
	}
	return answer, position, nil
}

// unreadable ends the run rather than pay again for what may be recorded.
func (r *Run) unreadable(err error) error {
	r.stop(Errorf(ErrAgentResult, "the journal cannot be read: %w", err))
	return r.ctx.Err()
}

// replayNext delivers the earliest recorded answer that the script has asked for.
func (r *Run) replayNext() error {
	p := &r.replay
	c := shift(&p.ready).call
	value, _, err := r.lookup(c.key)
	if err != nil {
		return err
	}
	if !json.Valid(value) {
		return r.unreadable(errors.New("an answer is not JSON"))
	}
	p.count++
	c.replayed, c.answer.Value = true, value
	r.publish(c)
	r.mu.Lock()
	r.announce(c)
	r.mu.Unlock()
	return r.deliver(c)
}

// record keeps an answer. The caller holds the appending lock.
func (r *Run) record(c *call, a answer) {
	p := &r.replay
	if p.broken {
		return
	}
	value := a.Value
	if value == nil {
		value = wtf8.AppendQuote(nil, a.Text)
	}
	if err := r.contain("the journal", func() error { return p.journal.Append(c.key, value) }); err != nil {
		p.broken = true
		r.engine.logger.Warn("the journal cannot be written", "run", r.id, "error", err)
		r.note(fmt.Sprintf("answers from agent %d on were not recorded, so resuming would run them again: %v", c.seq, err))
	}
}
