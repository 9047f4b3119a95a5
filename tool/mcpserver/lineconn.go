package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// maxUnread is how far a client can fall behind before its requests are left unread too.
const maxUnread = 32 << 20

// A lineConn carries a message on each line. The SDK's own ends the session,
// and with it every run, at the first line that is malformed or too long; this
// one answers that line with an error and reads on.
type lineConn struct {
	incoming chan jsonrpc.Message
	closed   chan struct{}
	close    func()

	carrier carrier
	writing sync.Mutex
	out     io.Writer
	broken  chan error // receives the first write error

	owed     atomic.Int64  // requests read and not yet answered
	answered chan struct{} // signalled when that falls

	unread  atomic.Int64  // about how many bytes wait to be written
	written chan struct{} // signalled when that falls
}

func newLineConn(out io.Writer) *lineConn {
	c := &lineConn{
		incoming: make(chan jsonrpc.Message), closed: make(chan struct{}),
		out: out, broken: make(chan error, 1), answered: make(chan struct{}, 1), written: make(chan struct{}, 1),
		carrier: carrier{ctx: context.Background()}, // ServeStdio sees the client go
	}
	c.close = sync.OnceFunc(func() { close(c.closed) })
	return c
}

func (c *lineConn) Connect(context.Context) (mcp.Connection, error) { return c, nil }

func (*lineConn) SessionID() string { return "" }

func (c *lineConn) Close() error {
	c.close()
	return nil
}

func (c *lineConn) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case msg := <-c.incoming:
		return msg, nil
	case <-c.closed:
		return nil, io.EOF
	}
}

func (c *lineConn) Write(_ context.Context, msg jsonrpc.Message) error {
	err := c.write(msg)
	if _, isAnswer := msg.(*jsonrpc.Response); isAnswer {
		c.owed.Add(-1)
		offer(c.answered, struct{}{})
	}
	return err
}

func (c *lineConn) write(msg jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	size := c.carrier.sizeOf(line)
	c.unread.Add(size)
	defer offer(c.written, struct{}{})
	defer c.unread.Add(-size)
	c.writing.Lock()
	defer c.writing.Unlock()
	if err = c.carrier.write(c.out, append(line, '\n')); err != nil {
		offer(c.broken, err)
	}
	return err
}

// awaitAnswers reports whether every request was answered in time.
func (c *lineConn) awaitAnswers(patience time.Duration) bool {
	deadline := time.After(patience)
	for c.owed.Load() > 0 {
		select {
		case <-c.answered:
		case <-deadline:
			return false
		}
	}
	return true
}

// readAll passes on the messages of in until it ends or c is closed.
func (c *lineConn) readAll(in io.Reader, limit int64) error {
	lines := bufio.NewReaderSize(in, 64<<10)
	for c.awaitReader() {
		line, tooLong, err := readLine(lines, limit)
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
		if tooLong {
			c.reject(line, jsonrpc.CodeInvalidRequest, fmt.Sprintf("the message is over the limit of %d bytes", limit))
		} else if len(line) > 0 && !c.deliver(line) {
			return nil
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// awaitReader waits while the client is far behind with its reading, since each
// request would add an answer to those that are held. It reports whether c is still open.
func (c *lineConn) awaitReader() bool {
	for c.unread.Load() > maxUnread {
		select {
		case <-c.written:
		case <-c.closed:
			return false
		}
	}
	return true
}

// readLine reads a whole line, but keeps only the start of one that is too long.
func readLine(r *bufio.Reader, limit int64) (line []byte, tooLong bool, err error) {
	for {
		piece, err := r.ReadSlice('\n')
		if !tooLong {
			line = append(line, piece...)
			tooLong = int64(len(line)) > limit
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, tooLong, err
		}
	}
}

// deliver reports whether c is still open.
func (c *lineConn) deliver(line []byte) bool {
	line, arguments := liftArguments(line)
	msg, err := jsonrpc.DecodeMessage(line)
	if err != nil {
		c.reject(line, jsonrpc.CodeParseError, fmt.Sprintf("the line is not one JSON-RPC message: %.200s", err))
		return true
	}
	if req, ok := msg.(*jsonrpc.Request); ok && req.IsCall() {
		c.owed.Add(1)
		req.Extra = &mcp.RequestExtra{TokenInfo: &auth.TokenInfo{Extra: map[string]any{argumentsKey: arguments}}}
	}
	select {
	case c.incoming <- msg:
		return true
	case <-c.closed:
		return false
	}
}

// reject answers a bad line, under its id if that can be made out.
func (c *lineConn) reject(line []byte, code int64, message string) {
	var id jsonrpc.ID
	if v := gjson.GetBytes(line, "id"); v.Type == gjson.Number || v.Type == gjson.String {
		id, _ = jsonrpc.MakeID(v.Value())
	}
	_ = c.write(&jsonrpc.Response{ID: id, Error: &jsonrpc.Error{Code: code, Message: message}})
}

// offer sends v if ch has room.
func offer[T any](ch chan<- T, v T) bool {
	select {
	case ch <- v:
		return true
	default:
		return false
	}
}
