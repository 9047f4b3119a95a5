// Package progress owns standard error: it shows runs as they go, as a live
// view on a terminal and as plain lines elsewhere, and it keeps the control
// characters of scripts and agents away from both.
package progress

import (
	"fmt"
	"io"
	"sync"
)

// maxBacklog is how much text may wait for a reader that has stalled. It is
// more than a run can narrate under the default limits.
const maxBacklog = 16 << 20

// A Console writes cleaned text from a goroutine of its own, so that a slow,
// stalled or closed reader holds up nobody. It is safe for concurrent use.
type Console struct {
	out      io.Writer
	terminal *terminal // nil if out is not one
	onError  func()
	wake     chan struct{}
	done     chan struct{}

	mu      sync.Mutex
	backlog []byte
	dropped int
	board   *board // the run to show live, once it has lasted long enough
	waiting []chan struct{}
	closed  bool
}

// NewConsole returns a console on out, which the caller must close. It calls
// onError, if set, when a write fails.
func NewConsole(out io.Writer, onError func()) *Console {
	c := &Console{
		out:      out,
		terminal: openTerminal(out),
		onError:  onError,
		wake:     make(chan struct{}, 1),
		done:     make(chan struct{}),
	}
	go c.serve()
	return c
}

// Write queues whole lines. It never blocks and never fails.
func (c *Console) Write(lines []byte) (int, error) {
	text := Clean(string(lines))
	c.update(func() {
		if len(c.backlog) > maxBacklog {
			c.dropped++
			return
		}
		c.backlog = append(c.backlog, text...)
	})
	return len(lines), nil
}

// Printf queues one line.
func (c *Console) Printf(format string, args ...any) {
	fmt.Fprintf(c, format+"\n", args...)
}

// Flush waits until all that was queued is written, and the live view of a
// stopped tracker is gone.
func (c *Console) Flush() {
	flushed := make(chan struct{})
	c.update(func() { c.waiting = append(c.waiting, flushed) })
	select {
	case <-flushed:
	case <-c.done:
	}
}

// Close removes the live view and waits until all that was queued is written.
// Later writes are lost.
func (c *Console) Close() {
	c.update(func() { c.closed = true })
	<-c.done
}

func (c *Console) update(change func()) {
	c.mu.Lock()
	change()
	c.mu.Unlock()
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *Console) serve() {
	defer close(c.done)
	var view *liveView
	for range c.wake {
		c.mu.Lock()
		text, dropped, board, waiting, closed := c.backlog, c.dropped, c.board, c.waiting, c.closed
		c.backlog, c.dropped, c.waiting = nil, 0, nil
		c.mu.Unlock()

		if dropped > 0 {
			text = fmt.Appendf(text, "(%s dropped: nothing was reading them)\n", Count(dropped, "message"))
		}
		if view != nil && (closed || board == nil) {
			view.stop()
			view = nil
		}
		if view != nil {
			text = view.printAbove(text)
		}
		if len(text) > 0 {
			if _, err := c.out.Write(text); err != nil && c.onError != nil {
				c.onError()
			}
		}
		for _, flushed := range waiting {
			close(flushed)
		}
		if closed {
			return
		}
		if view == nil && board != nil {
			view = c.terminal.show(board)
		}
	}
}
