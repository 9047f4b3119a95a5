package mcpserver

import (
	"context"
	"io"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/corral-run/corral/tool"
)

// lastWords is how long a stopping server waits for its answers to be read.
const lastWords = time.Second

// ServeStdio serves one client until in ends or out breaks, which cancels the
// runs that calls are waiting for, or until ctx ends, which leaves those
// interrupted. It returns when they are closed. Background runs go on until their
// manager is closed. It closes neither stream, and may leave a read of in or a
// write to out blocked.
func ServeStdio(ctx context.Context, cfg tool.Config, in io.Reader, out io.Writer, opts Options) error {
	s, err := newServer(cfg, opts)
	if err != nil {
		return err
	}
	conn := newLineConn(out)
	defer conn.Close()
	defer conn.carrier.close()
	s.carrierOf = func(*mcp.CallToolRequest) *carrier { return &conn.carrier }
	session, err := s.mcp.Connect(ctx, conn, nil)
	if err != nil {
		return err
	}
	reading := make(chan error, 1)
	go func() { reading <- conn.readAll(in, s.opts.MaxMessageBytes) }()

	cause := errClientGone
	select {
	case err = <-reading:
	case err = <-conn.broken:
	case <-ctx.Done():
		cause = errShuttingDown
	}
	s.refuseCalls()
	s.cancelCalls("", cause)
	s.running.Wait()

	// The SDK drops the answers that it owes once a connection ends, and those of
	// stopped runs say how to resume.
	if conn.awaitAnswers(lastWords) {
		_ = conn.Close()
		_ = session.Wait()
	}
	return err
}
