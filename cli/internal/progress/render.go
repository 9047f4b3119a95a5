package progress

import (
	"fmt"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/runs"
)

const frameTime = 100 * time.Millisecond

var (
	spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

	bold   = lipgloss.NewStyle().Bold(true)
	faint  = lipgloss.NewStyle().Faint(true)
	active = lipgloss.NewStyle().Foreground(lipgloss.Cyan)
	good   = lipgloss.NewStyle().Foreground(lipgloss.Green)
	bad    = lipgloss.NewStyle().Foreground(lipgloss.Red)
)

// render draws the board in at most width columns and height rows. Its cost
// depends on those, not on the size of the run.
func (b *board) render(now time.Time, width, height int) string {
	b.mu.Lock()
	defer b.mu.Unlock()

	if b.Started.IsZero() {
		return ""
	}
	elapsed := max(now.Sub(b.Started), 0)
	spin := active.Render(string(spinner[int(elapsed/frameTime)%len(spinner)]))
	rows := []string{row(spin+" "+bold.Render(Line(b.Name, NameLimit)), seconds(elapsed), width)}
	if totals := b.totals(now); totals != "" {
		rows = append(rows, "  "+totals)
	}

	// Phases get half of what is left, or all that agents do not need.
	room := max(height-len(rows), 0)
	for _, p := range b.phasesNearCurrent(max(room/2, room-len(b.Working))) {
		rows = append(rows, row("  "+b.mark(p)+" "+Line(p.Title, NameLimit), renderTally(p.Agents), width))
	}
	rows = append(rows, b.agentRows(now, width, height-len(rows))...)

	rows = rows[:min(len(rows), max(height, 1))]
	for i := range rows {
		rows[i] = ansi.Truncate(rows[i], width, "…")
	}
	return strings.Join(rows, "\n")
}

// totals says what the run is waiting for, if anything, and what it has done and spent.
func (b *board) totals(now time.Time) string {
	var parts []string
	switch {
	case b.PausedUntil.After(now):
		parts = append(parts, bad.Render("usage limit: "+toGo(b.PausedUntil, now)))
	case b.State == runs.Waiting && b.Until.After(now):
		parts = append(parts, active.Render("waiting: "+toGo(b.Until, now)))
	case b.State == runs.Waiting && b.Until.IsZero():
		parts = append(parts, active.Render("waiting"))
	}
	if b.Agents != (runs.Tally{}) {
		parts = append(parts, renderTally(b.Agents))
	}
	if cost := spent(b.Usage); cost != "" {
		parts = append(parts, faint.Render(cost))
	}
	return strings.Join(parts, "  ")
}

func toGo(until, now time.Time) string { return until.Sub(now).Round(time.Second).String() + " to go" }

func (b *board) phasesNearCurrent(room int) []*runs.Phase {
	first := 0
	if b.Phase != nil {
		first = max(min(b.Phase.Index-room/2, len(b.Phases)-room), 0)
	}
	return b.Phases[first:min(first+room, len(b.Phases))]
}

func (b *board) mark(p *runs.Phase) string {
	switch {
	case p.Agents.Running+p.Agents.Queued > 0 || p == b.Phase:
		return active.Render("●")
	case !p.Reached:
		return faint.Render("○")
	case p.Agents.Failed > 0:
		return bad.Render("!")
	}
	return good.Render("✓")
}

// agentRows lists the agents that have run longest.
func (b *board) agentRows(now time.Time, width, room int) []string {
	var rows []string
	for i, c := range b.Working[:min(len(b.Working), max(room, 0))] {
		if left := len(b.Working) - i; i == room-1 && i > 0 && left > 1 {
			return append(rows, faint.Render(fmt.Sprintf("    and %d more", left)))
		}
		name := "    " + faint.Render(fmt.Sprintf("#%d", c.Seq)) + " " + Line(c.Label, NameLimit)
		took := seconds(now.Sub(c.Started))
		if doing := renderStep(c.Doing, width); doing != "" {
			// The end of a long row is cut off, so the name leaves room for some of this.
			rows = append(rows, row(name, took, width/2)+"  "+doing)
		} else {
			rows = append(rows, row(name, took, width))
		}
	}
	return rows
}

func renderStep(step engine.Step, width int) string {
	switch step.Kind {
	case engine.StepTool:
		return active.Render(Line(step.Tool, NameLimit)) + " " + faint.Render(Line(step.Text, width))
	case engine.StepRetry:
		return bad.Render("retry") + " " + faint.Render(Line(step.Text, width))
	}
	return ""
}

func renderTally(t runs.Tally) string {
	var parts []string
	add := func(n int, what string, style lipgloss.Style) {
		if n > 0 {
			parts = append(parts, style.Render(humanize.Comma(int64(n))+" "+what))
		}
	}
	add(t.Running, "running", active)
	add(t.Queued, "queued", faint)
	add(t.Completed, "done", good)
	add(t.Failed, "failed", bad)
	add(t.Cancelled, "cancelled", faint)
	return strings.Join(parts, ", ")
}

func seconds(d time.Duration) string { return faint.Render(d.Truncate(time.Second).String()) }

// row puts detail after name, and shortens name first if both do not fit.
func row(name, detail string, width int) string {
	if detail == "" {
		return name
	}
	return ansi.Truncate(name, max(width-ansi.StringWidth(detail)-2, width/2), "…") + "  " + detail
}
