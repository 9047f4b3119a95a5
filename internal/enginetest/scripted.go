// Package enginetest has what tests and benchmarks of the engine share: a
// provider that obeys its prompts, and a listener that checks the event rules.
package enginetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/wtf8"
)

// Scripted is a provider whose children obey the first line of their prompt.
// conformance/README.md lists the commands.
type Scripted struct {
	Route    string
	Declares engine.Capabilities
	// Replies, if not nil, has the command for each child in turn.
	Replies []string
	// Release ends the children that ignore cancellation.
	Release <-chan struct{}

	mu         sync.Mutex
	prompts    []string
	closes     []int // for each published child
	live, peak int
}

// Capabilities implements [engine.Provider].
func (s *Scripted) Capabilities() engine.Capabilities { return s.Declares }

// Start implements [engine.Provider].
func (s *Scripted) Start(ctx context.Context, req engine.AgentRequest) (engine.Child, error) {
	c := &child{provider: s, ctx: ctx, req: req}
	c.verb, c.rest, _ = strings.Cut(s.command(req.Prompt), " ")
	if c.verb == "delay" {
		ms, command, _ := strings.Cut(c.rest, " ")
		n, _ := strconv.Atoi(ms)
		c.delay = time.Duration(n) * time.Millisecond
		c.verb, c.rest, _ = strings.Cut(command, " ")
	}
	switch c.verb {
	case "reject-start":
		return nil, errors.New(c.rest)
	case "hang-start":
		<-ctx.Done()
		return nil, ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c.index = len(s.closes)
	s.closes = append(s.closes, 0)
	s.live++
	s.peak = max(s.peak, s.live)
	return c, nil
}

func (s *Scripted) command(prompt string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := len(s.prompts)
	s.prompts = append(s.prompts, prompt)
	switch {
	case s.Replies == nil:
		line, _, _ := strings.Cut(prompt, "\n")
		return line
	case n < len(s.Replies):
		return s.Replies[n]
	}
	return "reject-start out of replies"
}

// Prompts returns what Start has been given.
func (s *Scripted) Prompts() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.prompts
}

// Check reports a child that was not closed exactly once, or too many at once.
func (s *Scripted) Check(maxConcurrent int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, n := range s.closes {
		if n != 1 {
			return fmt.Errorf("child %d was closed %d times", i+1, n)
		}
	}
	if s.peak > maxConcurrent {
		return fmt.Errorf("%d children were live at once, over the limit of %d", s.peak, maxConcurrent)
	}
	return nil
}

type child struct {
	provider   *Scripted
	ctx        context.Context
	req        engine.AgentRequest
	index      int
	delay      time.Duration
	verb, rest string
}

func (c *child) Close() error {
	c.provider.mu.Lock()
	defer c.provider.mu.Unlock()
	c.provider.closes[c.index]++
	c.provider.live--
	return nil
}

func (c *child) Wait() (engine.AgentResult, error) {
	aborted := engine.Failed(engine.ReasonAborted, "")
	if c.delay > 0 && c.verb != "deaf" {
		select {
		case <-time.After(c.delay):
		case <-c.ctx.Done():
			return aborted, nil
		}
	}
	switch c.verb {
	case "echo":
		return engine.AgentResult{Text: c.rest}, nil
	case "empty":
		return engine.AgentResult{}, nil
	case "blocks":
		return engine.AgentResult{Text: strings.ReplaceAll(c.rest, "|", "")}, nil
	case "json":
		return engine.AgentResult{Text: c.rest, Value: []byte(c.rest)}, nil
	case "bad-json":
		return engine.AgentResult{Value: []byte(`{"n":NaN}`)}, nil
	case "inspect":
		seen := c.inspect()
		return engine.AgentResult{Text: seen, Value: []byte(seen)}, nil
	case "fail":
		return engine.AgentResult{Text: "partial", Failure: engine.Reason(cmp.Or(c.rest, "error"))}, nil
	case "reject-result":
		return engine.AgentResult{}, errors.New(c.rest)
	case "hang":
		<-c.ctx.Done()
		return aborted, nil
	case "deaf":
		<-c.provider.Release
		return aborted, nil
	}
	return engine.AgentResult{Text: c.req.Prompt}, nil
}

func (c *child) inspect() string {
	given := func(option, value string) []byte {
		if value == "" && !gjson.GetBytes(c.req.Options, option).Exists() {
			return []byte("null")
		}
		return wtf8.AppendQuote(nil, value)
	}
	return fmt.Sprintf(`{"route":%q,"prompt":%s,"provider":%s,"model":%s,"schema":%s}`,
		c.provider.Route, wtf8.AppendQuote(nil, c.req.Prompt),
		given("provider", c.req.Provider), given("model", c.req.Model), cmp.Or(string(c.req.Schema), "null"))
}
