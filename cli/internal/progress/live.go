package progress

import (
	"os"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
)

// A liveView keeps a board drawn at the bottom of the terminal.
type liveView struct {
	terminal *terminal
	program  *tea.Program
	done     chan struct{}
}

func (t *terminal) show(b *board) *liveView {
	t.mute()
	v := &liveView{terminal: t, done: make(chan struct{})}
	// With no input, bubbletea leaves the terminal's mode alone and sends it no
	// queries: Ctrl-C stays a signal, and what is typed stays for the shell.
	v.program = tea.NewProgram(model{terminal: t, board: b},
		tea.WithInput(nil),
		tea.WithOutput(t.file),
		tea.WithoutSignalHandler(),
		tea.WithColorProfile(colorprofile.Env(os.Environ())), // detection would run tmux
		tea.WithFPS(20))
	go func() {
		defer close(v.done)
		_, _ = v.program.Run() // without the view, printAbove hands its text back
	}()
	return v
}

// printAbove prints lines above the view, or returns them if the view is gone.
func (v *liveView) printAbove(lines []byte) (unprinted []byte) {
	select {
	case <-v.done:
		return lines
	default:
	}
	if len(lines) == 0 {
		return nil
	}
	// bubbletea makes room by moving the cursor up, which works only for as
	// many rows as the screen has free.
	width, _, scrollRows := v.terminal.layout()
	text := strings.ReplaceAll(strings.TrimSuffix(string(lines), "\n"), "\t", "    ")
	for rows := range slices.Chunk(strings.Split(ansi.Hardwrap(text, width, true), "\n"), scrollRows) {
		v.program.Println(strings.Join(rows, "\n"))
	}
	return nil
}

// stop erases the view.
func (v *liveView) stop() {
	v.terminal.unmute()
	v.program.Send(stopMsg{})
	<-v.done
}

type (
	frameMsg struct{}
	stopMsg  struct{}
)

// model redraws by the clock and not by the event, so that a burst of events
// costs one frame.
type model struct {
	terminal *terminal
	board    *board
	frame    string
}

func (m model) Init() tea.Cmd { return func() tea.Msg { return frameMsg{} } }

func (m model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg.(type) {
	case frameMsg:
		if m.board != nil {
			return m.draw(), tea.Tick(frameTime, func(time.Time) tea.Msg { return frameMsg{} })
		}
	case tea.WindowSizeMsg:
		if m.board != nil {
			return m.draw(), nil
		}
	case stopMsg:
		return model{}, tea.Quit
	}
	return m, nil
}

func (m model) draw() model {
	width, height, _ := m.terminal.layout()
	m.frame = m.board.render(time.Now(), width, height)
	return m
}

func (m model) View() tea.View {
	view := tea.NewView(m.frame)
	view.DisableBracketedPasteMode = true
	return view
}
