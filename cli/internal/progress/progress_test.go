package progress

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/corral-run/corral/engine"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var epoch = time.Unix(0, 0)

func at(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }

func sampleRun() []engine.Entry {
	find, verify := "Find", "Verify"
	meta := engine.Meta{Name: "audit", Phases: []engine.Phase{{Title: find}, {Title: verify}, {Title: "Report"}}}
	return entries(
		engine.Event{Type: engine.EventStart, Meta: &meta, Time: at(0)},
		engine.Event{Type: engine.EventPhase, Title: find, Time: at(0)},
		engine.Event{Type: engine.EventAgentStart, Seq: 1, Label: "races", Phase: &find, Time: at(0)},
		engine.Event{Type: engine.EventAgentStart, Seq: 2, Label: "leaks\x1b[2J", Phase: &find, Time: at(0)},
		engine.Event{Type: engine.EventAgentEnd, Seq: 1, Time: at(2), Outcome: engine.OutcomeCompleted, Usage: engine.Usage{InputTokens: 1200}},
		engine.Event{Type: engine.EventAgentEnd, Seq: 2, Time: at(3), Outcome: engine.OutcomeFailed, Reason: engine.ReasonError, Message: "no\nluck"},
		engine.Event{Type: engine.EventLog, Message: "two\nlines", Time: at(3)},
		engine.Event{Type: engine.EventPhase, Title: verify, Time: at(4)},
		engine.Event{Type: engine.EventAgentStart, Seq: 3, Label: "skeptic", Phase: &verify, Time: at(4)},
	)
}

func entries(events ...engine.Event) (log []engine.Entry) {
	for _, e := range events {
		log = append(log, engine.Entry{Event: e})
	}
	return log
}

func step(seq int, s engine.Step) engine.Entry {
	return engine.Entry{Event: engine.Event{Type: engine.EntryStep, Seq: seq}, Step: s}
}

// plainLines returns what a tracker that began at some time prints of the sample run.
func plainLines(began time.Time) string {
	var out strings.Builder
	console := NewConsole(&out, nil)
	tracker := console.Track()
	tracker.began = began
	for _, e := range sampleRun() {
		tracker.Entry(e)
	}
	tracker.Stop()
	console.Close()
	return out.String()
}

func TestThePastGetsOneLine(t *testing.T) {
	assert.Equal(t, "agents so far: 1 done, 1 failed\nphase: Verify\n  #3 started: skeptic\n", plainLines(at(4)))
}

func TestPlainLines(t *testing.T) {
	assert.Equal(t, `phase: Find
  #1 started: races
  #2 started: leaks�[2J
  #1 completed: races (2.0s, 1,200 tokens)
  #2 failed: leaks�[2J (3.0s): error: no luck
  log: two
    lines
phase: Verify
  #3 started: skeptic
`, plainLines(epoch))
}

func TestBoard(t *testing.T) {
	b := &board{}
	for _, e := range sampleRun() {
		b.apply(e)
	}
	assert.Equal(t, `⠋ audit  9s
  1 running, 1 done, 1 failed  1,200 tokens
  ! Find  1 done, 1 failed
  ● Verify  1 running
  ○ Report
    #3 skeptic  5s`, ansi.Strip(b.render(at(9), 80, 20)))

	b.apply(engine.Entry{Event: engine.Event{Type: engine.EntryCall, Seq: 4}})
	b.apply(engine.Entry{Event: engine.Event{Type: engine.EntryUsage, Seq: 3, Usage: engine.Usage{OutputTokens: 50, Cost: engine.Dollars(0.25)}}})
	for _, c := range []struct {
		entry engine.Entry
		want  string
	}{
		{step(3, engine.Step{Kind: engine.StepText, Text: "hm"}), "  1 running, 1 queued, 1 done, 1 failed  1,250 tokens, $0.25\n"},
		{step(3, engine.Step{Kind: engine.StepTool, Tool: "grep", Text: "a\nb"}), "#3 skeptic  5s  grep a b$"},
		{step(3, engine.Step{Kind: engine.StepResult}), "#3 skeptic  5s$"},
		{step(3, engine.Step{Kind: engine.StepRetry, Text: "overloaded"}), "#3 skeptic  5s  retry overloaded$"},
		{engine.Entry{Event: engine.Event{Type: "waiting", Until: at(69)}}, "  waiting: 1m0s to go  1 running"},
		{engine.Entry{Event: engine.Event{Type: engine.EventWait, Until: at(19)}}, "  usage limit: 10s to go  1 running"},
	} {
		b.apply(c.entry)
		assert.Regexp(t, strings.ReplaceAll(c.want, "$0", `\$0`), ansi.Strip(b.render(at(9), 80, 20)))
	}
}

func TestBoardFitsAnyScreen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune(nasty + "ab 世👩\n\t")))
		b := &board{}
		b.apply(engine.Entry{Event: engine.Event{Type: engine.EventStart, Meta: &engine.Meta{Name: text.Draw(t, "name")}, Time: epoch}})
		for seq := range rapid.IntRange(0, 40).Draw(t, "agents") {
			title := text.Draw(t, "title")
			for _, e := range entries(
				engine.Event{Type: engine.EventPhase, Title: title},
				engine.Event{Type: engine.EventAgentStart, Seq: seq, Label: text.Draw(t, "label"), Phase: &title, Time: epoch},
				engine.Event{Type: engine.EventAgentEnd, Seq: rapid.IntRange(0, 80).Draw(t, "ended"), Outcome: engine.OutcomeFailed},
			) {
				b.apply(e)
			}
			b.apply(step(seq, engine.Step{Kind: engine.StepTool, Tool: text.Draw(t, "tool"), Text: text.Draw(t, "input")}))
		}
		width, height := rapid.IntRange(1, 100).Draw(t, "width"), rapid.IntRange(1, 30).Draw(t, "height")
		rows := strings.Split(ansi.Strip(b.render(at(1), width, height)), "\n")
		assert.LessOrEqual(t, len(rows), height)
		for _, row := range rows {
			assert.LessOrEqual(t, ansi.StringWidth(row), width)
			assert.False(t, strings.ContainsAny(row, nasty+"\t"))
		}
	})
}

func TestAStalledReaderBlocksNoWriter(t *testing.T) {
	reader, writer := io.Pipe()
	console := NewConsole(writer, nil)
	line := strings.Repeat("x", maxBacklog/4)
	for range 12 { // one backlog may be in the stalled write, and one waiting
		console.Printf("%s", line)
	}
	go func() {
		console.Close()
		writer.Close()
	}()
	text, err := io.ReadAll(reader)
	assert.NoError(t, err)
	assert.Regexp(t, `\(\d+ messages dropped`, string(text[len(text)-100:]))
}

func TestAClosedReaderIsReported(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	failed := false
	console := NewConsole(writer, func() { failed = true })
	console.Printf("anyone?")
	console.Close()
	assert.True(t, failed)
}

// BenchmarkProgress gives every agent a phase of its own, starts all before it
// ends any, and draws a frame every hundred events.
func BenchmarkProgress(b *testing.B) {
	for _, agents := range []int{1000, 10000} {
		events := []engine.Event{{Type: engine.EventStart, Meta: &engine.Meta{}, Time: time.Now().Add(time.Hour)}}
		for seq := range agents {
			title := fmt.Sprint("phase ", seq)
			events = append(events, engine.Event{Type: engine.EventAgentStart, Seq: seq + 1, Label: "review a file", Phase: &title})
		}
		for seq := range agents {
			events = append(events, engine.Event{Type: engine.EventAgentEnd, Seq: agents - seq, Outcome: engine.OutcomeCompleted})
		}
		b.Run(fmt.Sprint(agents), func(b *testing.B) {
			for b.Loop() {
				console := NewConsole(io.Discard, nil)
				tracker := console.Track()
				for i, e := range events {
					tracker.Entry(engine.Entry{Event: e})
					if i%100 == 0 {
						tracker.board.render(epoch, 120, 24)
					}
				}
				tracker.Stop()
				console.Close()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*agents), "ns/agent")
		})
	}
}
