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
	cause     string
	equal     map[string]int
	unmatched []*call    // made since the script was last idle
	ready     []recorded // asked for and not yet delivered, the earliest first
	count     int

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
	if len(req.DisallowedTools) > 0 || req.CommandClamp != nil {
		what = digest(what, digest(req.DisallowedTools...), digest(req.CommandClamp...))
	}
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

// An identity is what would answer a call, or why nothing would.
type identity struct {
	text string
	err  error
}

func (r *Run) identify(req AgentRequest) (id identity) {
	identifier, ok := r.route.Provider.(Identifier)
	if !ok {
		return identity{text: digest(r.route.name, req.Provider, req.Model)}
	}
	id.err = r.contain("the provider", func() (err error) {
		id.text, err = identifier.Identify(req)
		return err
	})
	return id
}

// matchCalls sorts the script's new calls into recorded and live ones. It does
// so between stretches, as the provider and the journal may have to wait.
func (r *Run) matchCalls() error {
	calls := r.replay.unmatched
	r.replay.unmatched = nil
	identities := make([]identity, len(calls))
	err := r.await("the provider", func() error {
		for i := 0; i < len(calls) && r.ctx.Err() == nil; i++ {
			identities[i] = r.identify(calls[i].request)
		}
		return r.ctx.Err()
	})
	for i := 0; i < len(calls) && err == nil; i++ {
		err = cmp.Or(r.match(calls[i], identities[i]), r.ctx.Err())
	}
	return err
}

func (r *Run) match(c *call, id identity) error {
	if id.err != nil {
		r.conclude(c, r.providerFault(r.ctx, ErrAgentStart, id.err))
		return nil
	}
	p := &r.replay
	c.key = p.keyOf(&c.request, id.text)
	answer, position, err := r.lookup(c.key)
	if answer == nil {
		r.held = append(r.held, c)
		return err
	}
	// The answer is read again on delivery, so that only one is held at a time.
	at, _ := slices.BinarySearchFunc(p.ready, position, func(other recorded, position int) int { return cmp.Compare(other.position, position) })
	p.ready = slices.Insert(p.ready, at, recorded{c, position})
	return nil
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
