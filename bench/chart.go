package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The chart is a grid of panels, one for each row that has peers.
const (
	panelWidth, labelWidth, barsWidth = 440, 130, 230
	lineHeight, panelColumns          = 17, 2
)

// chart draws each row's medians as bars, on a logarithmic scale of its own.
func (r report) chart() string {
	var panels strings.Builder
	height := 44
	for _, table := range []string{"engines", "durable"} {
		rows, columns := r.contents(table)
		for line := range slices.Chunk(rows, panelColumns) {
			for i, row := range line {
				fmt.Fprintf(&panels, `<g transform="translate(%d %d)">`+"\n%s</g>\n", 16+i*panelWidth, height+8, row.panel(columns))
			}
			height += (len(columns) + 2) * lineHeight
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="22" fill="#555">Medians, on logarithmic scales. Shorter is better, except for rates. %s.</text>
%s</svg>
`, panelColumns*panelWidth+16, height, html.EscapeString(r.Machine), &panels)
}

func (row reportRow) panel(columns []string) string {
	least, most := math.Inf(1), 0.0
	for _, c := range row.Cells {
		least, most = min(least, c.Value), max(most, c.Value)
	}
	least /= 2 // so that the shortest bar shows
	var out strings.Builder
	fmt.Fprintf(&out, `<text font-weight="bold">%s, %s</text>`+"\n", html.EscapeString(strings.ReplaceAll(row.Title, "`", "")), row.Unit)
	for i, name := range columns {
		y, colour, width, label := (i+1)*lineHeight, "#b4bcc6", 0.0, "not measured"
		if i == 0 {
			colour = "#1f6feb"
		}
		if c, ok := row.cell(name); ok {
			width, label = barsWidth*math.Log(c.Value/least)/math.Log(most/least), figure(c.Value)
		}
		fmt.Fprintf(&out, `<text y="%d">%s</text><rect x="%d" y="%d" width="%.0f" height="12" fill="%s"/><text x="%.0f" y="%d">%s</text>`+"\n",
			y, html.EscapeString(name), labelWidth, y-10, width, colour, labelWidth+width+5, y, label)
	}
	return out.String()
}
