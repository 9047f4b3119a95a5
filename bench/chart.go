package main

import (
	"fmt"
	"html"
	"math"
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
	panelHeight, count := (len(r.Engines)+2)*lineHeight, 0
	for _, row := range r.Rows {
		if len(row.Cells) > 1 {
			fmt.Fprintf(&panels, `<g transform="translate(%d %d)">`+"\n%s</g>\n",
				16+count%panelColumns*panelWidth, 52+count/panelColumns*panelHeight, r.panel(row))
			count++
		}
	}
	height := 44 + (count+panelColumns-1)/panelColumns*panelHeight
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="22" fill="#555">Medians, on logarithmic scales. Shorter is better, except for runs/s. %s.</text>
%s</svg>
`, panelColumns*panelWidth+16, height, html.EscapeString(r.Machine), &panels)
}

func (r report) panel(row reportRow) string {
	least, most := math.Inf(1), 0.0
	for _, c := range row.Cells {
		least, most = min(least, c.Median), max(most, c.Median)
	}
	least /= 2 // so that the shortest bar shows
	var out strings.Builder
	fmt.Fprintf(&out, `<text font-weight="bold">%s, %s</text>`+"\n", html.EscapeString(row.Title), row.unit())
	for i, name := range r.Engines {
		y, colour, width, label := (i+1)*lineHeight, "#b4bcc6", 0.0, "not measured"
		if i == 0 {
			colour = "#1f6feb"
		}
		if c, ok := row.Cells[name]; ok {
			width, label = barsWidth*math.Log(c.Median/least)/math.Log(most/least), figure(c.Median)
		}
		fmt.Fprintf(&out, `<text y="%d">%s</text><rect x="%d" y="%d" width="%.0f" height="12" fill="%s"/><text x="%.0f" y="%d">%s</text>`+"\n",
			y, html.EscapeString(name), labelWidth, y-10, width, colour, labelWidth+width+5, y, label)
	}
	return out.String()
}
