// Package report summarises the benchmark's measurements, and prints them as a Markdown table or an SVG chart.
package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Report holds the results of a run.
type Report struct {
	conditions string
	subject    string // the server that the others are peers of
	results    []Result
	failures   []string
}

// New returns an empty report that compares subject with the other servers. conditions is printed under the results.
func New(subject, conditions string) *Report {
	return &Report{conditions: conditions, subject: subject}
}

// Add appends results. Workloads are listed in the order in which they first appear.
func (r *Report) Add(results ...Result) { r.results = append(r.results, results...) }

// AddFailure notes an error, whose first line is printed under the table.
func (r *Report) AddFailure(err error) { r.failures = append(r.failures, err.Error()) }

// byWorkload groups the results, in the order in which the workloads ran.
func (r *Report) byWorkload() [][]Result {
	var groups [][]Result
	for _, one := range r.results {
		at := slices.IndexFunc(groups, func(group []Result) bool { return group[0].workload == one.workload })
		if at < 0 {
			at, groups = len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], one)
	}
	return groups
}

// ratio says how many times better the subject did than the best of its peers. It is empty for a peer's result.
func (r *Report) ratio(one Result, group []Result) string {
	best := 0.0
	for _, other := range group {
		if other.server != r.subject {
			best = max(best, other.score())
		}
	}
	if one.server != r.subject || best == 0 {
		return ""
	}
	return Figure{Unit: Multiple, Value: one.score() / best}.String()
}

// Markdown returns the report as a table whose columns also line up in a terminal.
func (r *Report) Markdown() string {
	own := []string{CPUEach, ClientCPUEach, MedianLatency, TailLatency, ResidentMemory}
	rows := [][]string{slices.Concat([]string{"Workload", "Server", "Result", "Spread", "Ratio"}, own, []string{"Also"})}
	for _, group := range r.byWorkload() {
		for _, one := range group {
			cells := make([]string, len(own))
			var also []string
			for _, f := range one.Figures[1:] {
				if at := slices.Index(own, f.Name); at >= 0 {
					cells[at] = f.String()
				} else {
					also = append(also, f.Name+": "+f.String())
				}
			}
			spread := ""
			if one.spread > 0 {
				spread = fmt.Sprintf("%.0f%%", 100*one.spread)
			}
			start := []string{one.workload, one.server, one.headline(), spread, r.ratio(one, group)}
			rows = append(rows, slices.Concat(start, cells, []string{strings.Join(also, "; ")}))
		}
	}
	text := table(rows) + "\nRatio: how many times better than the best peer (faster, or smaller).\n" +
		"CPU/op is the server's time for an operation, and Client the benchmark's own.\n" + r.conditions + "\n"
	for _, failure := range r.failures {
		firstLine, _, _ := strings.Cut(failure, "\n")
		text += "\nFailed: `" + strings.ReplaceAll(firstLine, "`", "'") + "`\n"
	}
	return text
}

// table pads every column but the last, which may be long.
func table(rows [][]string) string {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			row[i] = strings.ReplaceAll(row[i], "|", `\|`)
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	widths[len(widths)-1] = 0
	rule := make([]string, len(widths))
	for i, width := range widths {
		rule[i] = strings.Repeat("-", max(width, 3))
	}
	var text strings.Builder
	for _, row := range slices.Insert(rows, 1, rule) {
		for i, cell := range row {
			fmt.Fprintf(&text, "| %-*s ", widths[i], cell)
		}
		text.WriteString("|\n")
	}
	return text.String()
}
