package bench

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shirou/gopsutil/v4/cpu"
)

// Report holds the results of a run.
type Report struct {
	conditions string
	subject    string // the server that the others are peers of
	results    []result
	failures   []string
}

func newReport(options *Options, targets []target) *Report {
	machine := fmt.Sprintf("%s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	if processors, err := cpu.InfoWithContext(context.Background()); err == nil && len(processors) > 0 {
		machine += " of " + processors[0].ModelName
	}
	conditions := fmt.Sprintf("%s. Median of %d × %v, scale %v, seed %d.",
		machine, options.Repeats, options.Duration, options.Scale, options.Seed)
	if options.Running != nil {
		conditions += " " + targets[0].name + " ran with its own settings."
	}
	if len(options.NinegridFlags) > 0 {
		conditions += fmt.Sprintf(" ninegrid had the flags %q.", options.NinegridFlags)
	}
	if len(options.PeerFlags) > 0 {
		conditions += fmt.Sprintf(" Peers had the flags %q.", options.PeerFlags)
	}
	return &Report{conditions: conditions, subject: targets[0].name}
}

// byWorkload groups the results, in the order in which the workloads ran.
func (r *Report) byWorkload() [][]result {
	var groups [][]result
	for _, one := range r.results {
		at := slices.IndexFunc(groups, func(group []result) bool { return group[0].workload == one.workload })
		if at < 0 {
			at, groups = len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], one)
	}
	return groups
}

// ratio says how many times better the subject did than the best of its peers. It is empty for a peer's result.
func (r *Report) ratio(one result, group []result) string {
	best := 0.0
	for _, other := range group {
		if other.server != r.subject {
			best = max(best, other.merit())
		}
	}
	if one.server != r.subject || best == 0 {
		return ""
	}
	return figure{unit: multiple, value: one.merit() / best}.String()
}

// Markdown returns the report as a table whose columns also line up in a terminal.
func (r *Report) Markdown() string {
	own := []string{cpuEach, clientCPUEach, medianLatency, tailLatency, residentMemory}
	rows := [][]string{slices.Concat([]string{"Workload", "Server", "Result", "Spread", "Ratio"}, own, []string{"Also"})}
	for _, group := range r.byWorkload() {
		for _, one := range group {
			cells := make([]string, len(own))
			var also []string
			for _, f := range one.figures[1:] {
				if at := slices.Index(own, f.name); at >= 0 {
					cells[at] = f.String()
				} else {
					also = append(also, f.name+": "+f.String())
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
