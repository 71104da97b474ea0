package report

import (
	"fmt"
	"html"
	"strings"
)

// The chart's layout, in pixels.
const (
	chartWidth  = 860
	chartMargin = 16
	serverRight = 270 // where servers' names end
	barLeft     = 280
	longestBar  = 340
	barHeight   = 14
	barPitch    = 19
	groupGap    = 14
)

// SVG draws the headlines as bars that start at zero. Each workload has its own scale.
func (r *Report) SVG() string {
	var body strings.Builder
	label := func(x, y int, attributes, text string) {
		fmt.Fprintf(&body, `<text x="%d" y="%d"%s>%s</text>`+"\n", x, y+barHeight-3, attributes, html.EscapeString(text))
	}
	y := chartMargin
	for _, group := range r.byWorkload() {
		largest := 0.0
		for _, one := range group {
			largest = max(largest, one.Figures[0].Value)
		}
		label(chartMargin, y, ` font-weight="bold"`, group[0].workload)
		if group[0].Figures[0].Unit != PerSecond && len(group) > 1 {
			label(chartMargin, y+barPitch, ` fill="#57606a"`, "less is better")
		}
		for _, one := range group {
			colour, text, width := "#afb8c1", one.headline(), 1
			if one.server == r.subject {
				colour = "#0969da"
			}
			if ratio := r.ratio(one, group); ratio != "" {
				text += " (ratio " + ratio + ")"
			}
			if largest > 0 {
				width = max(width, int(longestBar*one.Figures[0].Value/largest))
			}
			label(serverRight, y, ` text-anchor="end"`, one.server)
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n",
				barLeft, y, width, barHeight, colour)
			label(barLeft+width+6, y, "", text)
			y += barPitch
		}
		y += groupGap
	}
	label(chartMargin, y, ` font-size="11" fill="#57606a"`, r.conditions)
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d"
 role="img" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>Benchmark results</title>
<rect width="100%%" height="100%%" fill="#ffffff"/>
%[3]s</svg>
`, chartWidth, y+barPitch+chartMargin, body.String())
}
