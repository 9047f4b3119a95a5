package functions

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/corral-run/corral/cli/config"
	"github.com/corral-run/corral/internal/chars"
	"github.com/corral-run/corral/internal/jsontext"
	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/internal/schema"
	"github.com/corral-run/corral/internal/secret"
)

const (
	// startTimeout leaves time for a launcher such as npx to fetch the server.
	startTimeout = time.Minute
	// exitGrace is how long a server has to exit by itself once its input is closed.
	exitGrace = time.Second
	// maxOffered bounds the list of a server that pages for ever.
	maxOffered = 10_000
)

// A connection is one session with a server. It outlives the call that opened it.
type connection struct {
	keys secret.Keys
	life context.Context
	end  context.CancelFunc
	gone chan struct{} // closed once all is released

	ready   chan struct{} // closed once the rest is set
	err     error
	session *mcp.ClientSession
	tools   map[string]remoteTool // those that the configuration lists
	offered []string

	exited chan struct{} // nil for a URL, and closed once exit and stderr can be read
	exit   error
	stderr *process.Tail
}

type remoteTool struct {
	*mcp.Tool
	input *schema.Schema
	err   error // why there is no input
}

func dial(cfg config.MCPServer, dir string, keys secret.Keys) *connection {
	c := &connection{keys: keys, ready: make(chan struct{}), gone: make(chan struct{})}
	c.life, c.end = context.WithCancel(context.Background())
	go c.keep(cfg, dir)
	return c
}

// keep opens the connection, and releases it when either side ends it.
func (c *connection) keep(cfg config.MCPServer, dir string) {
	defer close(c.gone)
	starting, cancel := context.WithTimeout(c.life, startTimeout)
	defer cancel()
	transport, stop, err := c.transport(cfg, dir)
	if err == nil {
		defer stop()
		err = c.open(starting, transport, cfg.Tools)
	}
	if errors.Is(starting.Err(), context.DeadlineExceeded) && err != nil {
		err = fmt.Errorf("no answer within %v", startTimeout)
	}
	if err != nil {
		c.err = fmt.Errorf("cannot reach the server: %w", c.explain(err))
		c.end()
	}
	if close(c.ready); c.session != nil {
		context.AfterFunc(c.life, func() { _ = c.session.Close() }) // nobody is left to tell
		_ = c.session.Wait()                                        // the calls under way get the reason
		c.end()
	}
}

func (c *connection) transport(cfg config.MCPServer, dir string) (_ mcp.Transport, stop func(), err error) {
	if cfg.URL != "" {
		token := secret.FromEnv(cfg.TokenEnv)
		if cfg.TokenEnv != "" && token == "" {
			return nil, nil, fmt.Errorf("the variable %s, which should hold its token, is not set", cfg.TokenEnv)
		}
		// A redirect would take the token, and the script's input, to another host.
		client := &http.Client{Transport: bearer(token), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		return &mcp.StreamableClientTransport{Endpoint: cfg.URL, HTTPClient: client, DisableStandaloneSSE: true}, func() {}, nil
	}
	// The SDK's own transport for commands would leave the server's children behind after a kill.
	input, toServer := io.Pipe()
	fromServer, output := io.Pipe()
	running, kill := context.WithCancel(context.Background())
	context.AfterFunc(c.life, func() { time.AfterFunc(exitGrace, kill) })
	c.stderr, c.exited = process.NewStderr(), make(chan struct{})
	go func() {
		c.exit = process.Run(running, process.Command{Shell: cfg.Program.Shell, Args: cfg.Program.Args, Dir: dir, Input: input, Stdout: &messagesOnly{to: output}, Stderr: c.stderr})
		close(c.exited)
		_, _ = input.Close(), output.Close() // closing a pipe cannot fail
	}()
	return &mcp.IOTransport{Reader: fromServer, Writer: toServer}, func() {
		_, _ = toServer.Close(), fromServer.Close()
		<-c.exited
	}, nil
}

func (c *connection) open(ctx context.Context, transport mcp.Transport, listed []string) (err error) {
	// With no capabilities, the server cannot ask for files, models or a person.
	client := mcp.NewClient(&mcp.Implementation{Name: "corral", Version: "1"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	if c.session, err = client.Connect(ctx, transport, nil); err != nil {
		return err
	}
	c.tools = map[string]remoteTool{}
	for offered, err := range c.session.Tools(ctx, nil) {
		if err != nil || len(c.offered) == maxOffered {
			return err
		}
		if c.offered = append(c.offered, offered.Name); slices.Contains(listed, offered.Name) {
			t := remoteTool{Tool: offered}
			t.input, t.err = schema.CompileAny(jsontext.Marshal(offered.InputSchema))
			c.tools[offered.Name] = t
		}
	}
	return nil
}

// call ends the connection if the call outlasts its context, as one does that is
// stuck writing to a server that no longer reads.
func (c *connection) call(ctx context.Context, name string, input json.RawMessage) (*mcp.CallToolResult, error) {
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-returned:
		case <-time.After(exitGrace):
			c.end()
		}
	})()
	result, err := c.session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: input})
	if _, refused := errors.AsType[*jsonrpc.Error](err); refused {
		return nil, c.explain(err)
	} else if err != nil {
		return nil, fmt.Errorf("the server gave no answer, so it may or may not have happened: %w", c.explain(err))
	}
	return result, nil
}

func (c *connection) tool(name string) (remoteTool, error) {
	t, ok := c.tools[name]
	switch {
	case !ok:
		return t, fmt.Errorf("the server has no tool %s; it has: %s", name, chars.Head(strings.Join(c.offered, ", "), 500))
	case t.err != nil:
		return t, fmt.Errorf("the input schema of %s cannot be used: %w", name, t.err)
	}
	return t, nil
}

// explain says how the server ended, if it has, since the SDK only sees its output stop.
func (c *connection) explain(err error) error {
	select {
	case <-c.exited:
		if err = c.exit; err == nil {
			err = errors.New("it exited")
		}
		return explained(err, c.stderr.String(), c.keys)
	default:
		return explained(err, "", c.keys)
	}
}

// messagesOnly drops the lines that open no JSON object. Many servers print a
// banner or debugging there, at which the SDK would end the session.
type messagesOnly struct {
	to            io.Writer
	midLine, keep bool
}

func (m *messagesOnly) Write(text []byte) (int, error) {
	for line := range bytes.Lines(text) {
		if !m.midLine {
			if line = bytes.TrimLeft(line, " \t\ufeff"); len(line) == 0 {
				continue
			}
			m.keep = line[0] == '{'
		}
		if m.midLine = line[len(line)-1] != '\n'; !m.keep {
			continue
		}
		if _, err := m.to.Write(line); err != nil {
			return 0, err
		}
	}
	return len(text), nil
}

// A bearer is a token that goes with every request, unless it is empty.
type bearer string

func (token bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	if token != "" {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+string(token))
	}
	return http.DefaultTransport.RoundTrip(req)
}
