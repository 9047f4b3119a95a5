//go:build linux

package progress

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const asProgram = "PROGRESS_TEST_PROGRAM"

func init() {
	if os.Getenv(asProgram) != "" {
		program()
		os.Exit(0)
	}
}

// program shows a run until Ctrl-C. With the argument "ask", it then pauses for a line of input.
func program() {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	console := NewConsole(os.Stderr, nil)
	tracker := console.Track()
	for _, e := range sampleRun() {
		tracker.Entry(e)
	}
	time.AfterFunc(3*liveDelay, func() { console.Printf("under way") })
	<-interrupts
	if os.Args[len(os.Args)-1] == "ask" {
		resume := console.Pause()
		console.Printf("held back")
		fmt.Println("your name?")
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		fmt.Println("hello,", line)
		resume()
		<-interrupts
	}
	tracker.Stop()
	console.Close()
}

// A screen is a real terminal, with a shell on it that has job control and
// never resets the terminal's mode.
type screen struct {
	*testing.T
	pty *os.File

	mu    sync.Mutex
	shown strings.Builder
}

// openScreen runs a script in which $P is the program.
func openScreen(t *testing.T, script string) *screen {
	t.Parallel()
	shell := exec.Command("sh", "-c", "set -m; trap : INT; "+script+"; echo ended; read wait")
	shell.Env = append(os.Environ(), asProgram+"=1", "P="+os.Args[0], "TERM=xterm")
	file, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 24, Cols: 80})
	require.NoError(t, err)
	s := &screen{T: t, pty: file}
	var reading sync.WaitGroup
	reading.Go(func() {
		for buffer := make([]byte, 4096); ; {
			n, err := file.Read(buffer)
			if err != nil {
				return
			}
			s.mu.Lock()
			s.shown.Write(buffer[:n])
			s.mu.Unlock()
		}
	})
	t.Cleanup(func() {
		_ = shell.Process.Kill() // which hangs up on its jobs
		_ = shell.Wait()
		_ = file.Close()
		reading.Wait()
	})
	return s
}

func (s *screen) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shown.String()
}

func (s *screen) await(text string) {
	s.Helper()
	require.EventuallyWithT(s, func(c *assert.CollectT) { assert.Contains(c, s.text(), text) }, time.Minute, 5*time.Millisecond)
}

func (s *screen) echoes() bool {
	mode, err := term.GetState(s.pty.Fd())
	return err == nil && mode.Lflag&unix.ECHO != 0
}

func (s *screen) awaitMuted() {
	s.Helper()
	require.Eventually(s, func() bool { return !s.echoes() }, time.Minute, 5*time.Millisecond)
}

func (s *screen) press(keys string) {
	_, err := s.pty.WriteString(keys)
	require.NoError(s, err)
}

const ctrlC, ctrlZ, ctrlBackslash = "\x03", "\x1a", "\x1c"

func TestTypingStaysOffTheView(t *testing.T) {
	s := openScreen(t, `stty noflsh; echo script | "$P"; read line; echo "kept: $line"`)
	s.await("skeptic")
	s.press("typed\n")
	s.await("under way")
	s.press(ctrlC)
	s.await("ended")
	assert.Contains(t, s.text(), "kept: typed")
	assert.Equal(t, 1, strings.Count(s.text(), "typed"))
	assert.True(t, s.echoes())
}

func TestCtrlZGivesTheTerminalBack(t *testing.T) {
	s := openScreen(t, `"$P"; echo stopped once; read line; fg; echo stopped twice; read line; fg`)
	for _, stopped := range []string{"stopped once", "stopped twice"} {
		s.awaitMuted()
		s.press(ctrlZ)
		s.await(stopped)
		assert.True(t, s.echoes())
		s.press("\n")
	}
	s.awaitMuted()
	s.press(ctrlC)
	s.await("ended")
	assert.True(t, s.echoes())
}

func TestCtrlZIsIgnoredWhereItWouldBe(t *testing.T) {
	for _, script := range []string{`set +m; "$P"`, `(trap '' TSTP; exec "$P")`} {
		t.Run(script, func(t *testing.T) {
			s := openScreen(t, script+`; echo "status $?"`)
			s.awaitMuted()
			s.press(ctrlZ)
			s.await("under way")
			s.press(ctrlC)
			s.await("status 0")
		})
	}
}

func TestQuittingGivesTheTerminalBack(t *testing.T) {
	s := openScreen(t, `"$P"`)
	s.awaitMuted()
	s.press(ctrlBackslash)
	s.await("ended")
	assert.Contains(t, s.text(), "SIGQUIT")
	assert.True(t, s.echoes())
}

func TestABackgroundJobLeavesTheTerminalAlone(t *testing.T) {
	s := openScreen(t, `"$P" & read line; fg`)
	s.await("under way")
	assert.True(t, s.echoes())
	assert.NotContains(t, s.text(), "skeptic")
	s.press("\n")
	s.await("skeptic")
	s.press(ctrlC)
	s.await("ended")
	assert.True(t, s.echoes())
}

func TestAPauseLendsTheTerminal(t *testing.T) {
	s := openScreen(t, `"$P" ask`)
	s.awaitMuted()
	s.press(ctrlC)
	s.await("your name?")
	assert.True(t, s.echoes())
	assert.NotContains(t, s.text(), "held back")
	s.press("Ada\n")
	s.await("hello, Ada")
	s.await("held back")
	s.awaitMuted()
	s.press(ctrlC)
	s.await("ended")
}
