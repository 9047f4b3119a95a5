package progress

import (
	"fmt"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"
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

	elapsed := max(now.Sub(b.started), 0)
	spin := active.Render(string(spinner[int(elapsed/frameTime)%len(spinner)]))
	totals := b.total.render()
	if b.tokens > 0 {
		totals += "  " + faint.Render(Count(b.tokens, "token"))
	}
	if left := b.paused.Sub(now); left > 0 {
		totals += "  " + bad.Render("usage limit: "+left.Round(time.Second).String()+" to go")
	}
	rows := []string{row(spin+" "+bold.Render(b.name), seconds(elapsed), width)}
	if totals != "" {
		rows = append(rows, "  "+totals)
	}

	// Phases get half of what is left, or all that agents do not need.
	room := max(height-len(rows), 0)
	for _, p := range b.phasesNearCurrent(max(room/2, room-b.running.Len())) {
		rows = append(rows, row("  "+b.mark(p)+" "+p.title, p.render(), width))
	}
	rows = append(rows, b.agentRows(now, width, height-len(rows))...)

	rows = rows[:min(len(rows), max(height, 1))]
	for i := range rows {
		rows[i] = ansi.Truncate(rows[i], width, "…")
	}
	return strings.Join(rows, "\n")
}

func (b *board) phasesNearCurrent(room int) []*phase {
	first := 0
	if b.current != nil {
		first = max(min(b.current.index-room/2, len(b.phases)-room), 0)
	}
	return b.phases[first:min(first+room, len(b.phases))]
}

func (b *board) mark(p *phase) string {
	switch {
	case p.running > 0 || p == b.current:
		return active.Render("●")
	case !p.reached:
		return faint.Render("○")
	case p.failed > 0:
		return bad.Render("!")
	}
	return good.Render("✓")
}

// agentRows lists the agents that have run longest.
func (b *board) agentRows(now time.Time, width, room int) []string {
	var rows []string
	for e := b.running.Front(); e != nil && len(rows) < room; e = e.Next() {
		if len(rows) == room-1 && len(rows) > 0 && e.Next() != nil {
			return append(rows, faint.Render(fmt.Sprintf("    and %d more", b.running.Len()-len(rows))))
		}
		a := e.Value.(agent)
		name := "    " + faint.Render(fmt.Sprintf("#%d", a.seq)) + " " + a.label
		rows = append(rows, row(name, seconds(now.Sub(a.started)), width))
	}
	return rows
}

func (t tally) render() string {
	var parts []string
	add := func(n int, what string, style lipgloss.Style) {
		if n > 0 {
			parts = append(parts, style.Render(humanize.Comma(int64(n))+" "+what))
		}
	}
	add(t.running, "running", active)
	add(t.done, "done", good)
	add(t.failed, "failed", bad)
	add(t.cancelled, "cancelled", faint)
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
