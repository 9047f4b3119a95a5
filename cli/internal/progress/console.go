// Package progress owns standard error: it shows runs as they go, as a live
// view on a terminal and as plain lines elsewhere, and it keeps the control
// characters of scripts and agents away from both.
package progress

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// maxBacklog is how much text may wait for a reader that has stalled. It is
// more than a run can narrate under the default limits.
const maxBacklog = 16 << 20

const foregroundCheck = 250 * time.Millisecond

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
	pauses  int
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

// Pause takes the live view down and leaves the terminal as it was found, so that
// the caller can ask something on it. Until resume is called, lines are written
// only by [Console.Flush]. Pauses may overlap.
func (c *Console) Pause() (resume func()) {
	c.update(func() { c.pauses++ })
	c.Flush()
	return sync.OnceFunc(func() { c.update(func() { c.pauses-- }) })
}

// InBackground reports whether another job has the terminal, so that reading from it would stop this one.
func (c *Console) InBackground() bool { return c.terminal != nil && c.terminal.inBackground() }

// Close removes the live view and waits until all that was queued is written.
// Later writes are lost.
func (c *Console) Close() {
	c.update(func() { c.closed = true })
	if c.terminal != nil {
		c.terminal.unmute() // now, since a caller may give up the wait
	}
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
	var recheck <-chan time.Time
	watchSignals := sync.OnceFunc(c.watchSignals)
	for {
		select {
		case <-c.wake:
		case <-recheck:
		}
		text, board, waiting, closed := c.take()
		if recheck = nil; board != nil {
			// No signal says that a running job has been brought to the foreground.
			recheck = time.After(foregroundCheck)
			if c.terminal.inBackground() {
				board = nil
			}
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
			watchSignals()
			view = c.terminal.show(board)
		}
	}
}

// take returns what there is to do: text to write, a board to show, and flushes to answer.
func (c *Console) take() (text []byte, live *board, waiting []chan struct{}, closed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses == 0 {
		live = c.board
	} else if c.waiting == nil && !c.closed {
		return nil, nil, nil, false
	}
	text, waiting = c.backlog, c.waiting
	if c.dropped > 0 {
		text = fmt.Appendf(text, "(%s dropped: nothing was reading them)\n", Count(c.dropped, "message"))
	}
	c.backlog, c.dropped, c.waiting = nil, 0, nil
	return text, live, waiting, c.closed
}
