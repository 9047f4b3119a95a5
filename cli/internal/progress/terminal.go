package progress

import (
	"io"
	"os"
	"sync"

	"github.com/charmbracelet/x/term"
)

// IsTerminal reports whether stream is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(file.Fd())
}

// A terminal can redraw what it has shown.
type terminal struct {
	file *os.File

	mu    sync.Mutex
	muted bool // its echo was on, and has been turned off here
}

func openTerminal(out io.Writer) *terminal {
	if !IsTerminal(out) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &terminal{file: out.(*os.File)}
}

// layout gives the columns to draw in, and splits the rows between the live
// view and the lines that scroll by above it.
func (t *terminal) layout() (width, viewRows, scrollRows int) {
	width, height, err := term.GetSize(t.file.Fd())
	if err != nil || width <= 0 || height <= 0 {
		width, height = 80, 24
	}
	viewRows = max(min(height*2/3, 24), 1)
	// Terminals differ on whether writing to the last column wraps.
	return max(width-1, 1), viewRows, max(height-viewRows-1, 1)
}

// mute keeps typed keys off the screen, where they would move the cursor from
// under the live view.
func (t *terminal) mute() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.muted = t.setEcho(false) || t.muted
}

// unmute undoes mute. It writes nothing, so a stalled terminal cannot hold it up.
func (t *terminal) unmute() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.muted = t.muted && !t.setEcho(true)
}
