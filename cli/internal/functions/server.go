package functions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/secret"
)

// A server is one of the configuration's MCP servers.
type server struct {
	name string
	config.MCPServer
	keys      secret.Keys
	described map[string]remoteTool

	mu sync.Mutex
	// connections has one for each working directory, so tenants share no session.
	connections map[string]*connection
	closed      bool
}

func (s *server) describe(ctx context.Context, dir string) error {
	c, err := s.connect(ctx, dir)
	if err != nil {
		return fmt.Errorf("mcp_servers.%s: %w", s.name, err)
	}
	s.described = c.tools
	var problems []error
	for _, name := range s.Tools {
		if _, err := c.tool(name); err != nil {
			problems = append(problems, fmt.Errorf("mcp_servers.%s: %w", s.name, err))
		}
	}
	return errors.Join(problems...)
}

func (s *server) function(name string) engine.Function {
	f := engine.Function{
		Name: s.name + "." + name, Approval: slices.Contains(s.Approval, name), Timeout: s.Timeout.Duration(),
		Run: func(ctx context.Context, call engine.Call, input json.RawMessage) (json.RawMessage, error) {
			value, err := s.call(ctx, call.Parent.Dir, name, input)
			return json.RawMessage(s.keys.Redact(string(value))), err
		},
	}
	if t := s.described[name]; t.input != nil {
		f.Description, f.InputSchema = t.Description, jsontext.Marshal(t.InputSchema)
		if f.OutputSchema = json.RawMessage(`{"type":"string"}`); t.OutputSchema != nil {
			f.OutputSchema = jsontext.Marshal(t.OutputSchema)
		}
		if hints := t.Annotations; hints != nil {
			f.ReadOnly, f.Idempotent = hints.ReadOnlyHint, hints.IdempotentHint
		}
	}
	return f
}

func (s *server) call(ctx context.Context, dir, name string, input json.RawMessage) (json.RawMessage, error) {
	if !gjson.ParseBytes(input).IsObject() {
		return nil, errors.New("its input must be an object")
	}
	c, err := s.connect(ctx, dir)
	if err != nil {
		return nil, err
	}
	t, err := c.tool(name)
	if err != nil {
		return nil, err
	}
	if s.described[name].input == nil { // or else the engine has checked
		if err := t.input.Validate(ctx, input); err != nil {
			return nil, fmt.Errorf("its input does not fit its schema: %w", err)
		}
	}
	result, err := c.call(ctx, name, input)
	if err != nil {
		return nil, err
	}
	text, allText := textOf(result.Content)
	switch {
	case result.IsError:
		return nil, errors.New(s.keys.Redact(cmp.Or(text, "the server says that it failed")))
	case result.StructuredContent != nil:
		return json.Marshal(result.StructuredContent)
	case allText:
		return jsontext.Marshal(text), nil
	}
	return json.Marshal(result.Content)
}

func textOf(content []mcp.Content) (text string, allText bool) {
	var parts []string
	for _, part := range content {
		if t, ok := part.(*mcp.TextContent); ok {
			parts = append(parts, t.Text)
		}
	}
	return strings.Join(parts, "\n"), len(parts) == len(content)
}

// connect returns the directory's connection, and makes a new one if the last was lost.
func (s *server) connect(ctx context.Context, dir string) (*connection, error) {
	s.mu.Lock()
	c := s.connections[dir]
	if !s.closed && (c == nil || c.life.Err() != nil) {
		if c = dial(s.MCPServer, dir, s.keys); s.connections == nil {
			s.connections = map[string]*connection{}
		}
		s.connections[dir] = c
	}
	s.mu.Unlock()
	if c == nil {
		return nil, engine.ErrClosed
	}
	select {
	case <-c.ready:
		return c, c.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *server) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, c := range s.connections {
		c.end()
	}
	for _, c := range s.connections {
		<-c.gone
	}
}
