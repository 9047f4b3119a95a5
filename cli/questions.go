package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/corral-run/corral/cli/internal/progress"
	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/desk"
	"github.com/corral-run/corral/runs"
)

var errNobodyToAsk = errors.New("it has a question that nobody can answer: there is no terminal, and it keeps no journal for `answer` to find")

// takeQuestions has a run's questions asked on the terminal, or else says how to
// answer them. The run's log goes to notice. kept says that it has a journal.
func (a *app) takeQuestions(manager *runs.Manager, tenant string, where whereabouts, kept bool) (notice func(engine.Entry), stop func()) {
	d, told := desk.New(manager, tenant), map[int]bool{}
	tell := func(open []engine.Question) error {
		for _, q := range open {
			switch {
			case told[q.Seq]:
			case kept:
				a.console.Printf("%s\n%s", describeQuestion(q), where.howToAnswer(d.RunID(), q))
			case q.Until.IsZero():
				return errNobodyToAsk
			}
			told[q.Seq] = true
		}
		return nil
	}
	ctx, cancel := context.WithCancel(a.ctx)
	var taking sync.WaitGroup
	taking.Go(func() {
		if progress.IsTerminal(a.stdin) && progress.IsTerminal(a.stderr) {
			p := &prompter{console: a.console, input: bufio.NewReader(a.stdin), lines: make(chan typedLine, 1)}
			if d.Serve(ctx, p.ask) == nil {
				return
			}
		}
		if err := d.Watch(ctx, tell); errors.Is(err, errNobodyToAsk) {
			a.stop(err)
		} else if err != nil {
			a.complain(err)
		}
	})
	return d.Notice, func() {
		cancel()
		a.awaitConsole(taking.Wait)
	}
}

// describeQuestion shows all of an approval's input, since that is what is approved.
func describeQuestion(q engine.Question) string {
	text := fmt.Sprintf("question #%d: %s", q.Seq, progress.Block(q.Text))
	if q.Function != "" {
		text += fmt.Sprintf("\n  input: %s", progress.Block(string(progress.CleanJSON(q.Input))))
	} else if q.Schema != nil {
		text += "\n  schema: " + progress.Block(string(q.Schema))
	}
	if !q.Until.IsZero() {
		text += "\n  until: " + clock(q.Until)
	}
	return text
}

func (w whereabouts) howToAnswer(runID string, q engine.Question) string {
	command := func(value string) string { return w.command("answer", runID, strconv.Itoa(q.Seq), value) }
	if q.Function != "" {
		return fmt.Sprintf("  To allow it: %s\n  To refuse:   %s", command("yes"), command("no"))
	}
	return "  To answer: " + command("VALUE")
}

// A prompter asks on the terminal.
type prompter struct {
	console *progress.Console
	input   *bufio.Reader
	lines   chan typedLine
	asked   bool
	reading bool // a read cannot be taken back, so it may outlast its question
}

type typedLine struct {
	text string
	err  error
}

// longestLine is all that Linux keeps of one, with its end.
const longestLine = 4096

var errNotOurTerminal = errors.New("no person is at this terminal")

func (p *prompter) ask(ctx context.Context, q engine.Question, refusal error) (json.RawMessage, error) {
	if p.console.InBackground() || !isPerson() {
		return nil, errNotOurTerminal
	}
	defer p.console.Pause()()
	// What was typed before a question is shown was not meant for it. Only a first
	// question that approves nothing may be answered ahead.
	if p.asked || q.Function != "" {
		p.discardInput(ctx)
	}
	p.asked = true
	if refusal == nil {
		p.console.Printf("%s", describeQuestion(q))
	}
	prompt := "answer> "
	if q.Function != "" {
		prompt = "yes or no> "
	}
	for {
		if refusal != nil {
			p.console.Printf("%s", progress.Block(asEngineError(refusal).Message))
		}
		fmt.Fprint(p.console, prompt)
		p.console.Flush()
		line := p.readLine(ctx)
		switch {
		case ctx.Err() != nil:
			p.console.Printf("\nquestion #%d is no longer open", q.Seq)
			return nil, ctx.Err()
		case line.err != nil:
			p.console.Printf("")
			return nil, line.err
		case len(line.text) >= longestLine:
			refusal = errors.New("the terminal cuts a line that long; give it to the answer command instead")
			continue
		}
		var value json.RawMessage
		if value, refusal = q.Read(ctx, strings.TrimRight(line.text, "\r\n")); refusal == nil {
			return value, nil
		}
	}
}

// discardInput reads lines until none has come for a moment.
func (p *prompter) discardInput(ctx context.Context) {
	moment := 100 * time.Millisecond
	if p.reading { // the person may be just finishing their answer to a question that has closed
		moment = time.Second
	}
	for more := true; more; {
		brief, cancel := context.WithTimeout(ctx, moment)
		line := p.readLine(brief)
		more = brief.Err() == nil && line.err == nil
		cancel()
	}
}

func (p *prompter) readLine(ctx context.Context) (line typedLine) {
	if !p.reading {
		p.reading = true
		go func() {
			text, err := p.input.ReadString('\n')
			p.lines <- typedLine{text, err}
		}()
	}
	select {
	case line = <-p.lines:
		p.reading = false
	case <-ctx.Done():
	}
	return line
}
