package bench

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// The figures that have a column of their own. Any other is listed by name in the last column.
const (
	cpuEach        = "CPU/op"
	clientCPUEach  = "Client"
	medianLatency  = "p50"
	tailLatency    = "p99"
	residentMemory = "Resident"
)

type unit int

const (
	perSecond unit = iota // the only unit in which more is better
	seconds
	byteCount
	multiple
	plain
)

type figure struct {
	name  string
	unit  unit
	value float64
}

// figures is one measurement. The first is the headline, by which servers are compared. Every repeat of a workload
// returns the same figures in the same order.
type figures []figure

// String gives the value and its unit, without the name.
func (f figure) String() string {
	switch v := f.value; {
	case f.unit == perSecond:
		return threeDigits(v) + "/s"
	case f.unit == multiple:
		return threeDigits(v) + "×"
	case f.unit == plain:
		return threeDigits(v)
	case f.unit == byteCount && v < 1e6:
		return threeDigits(v) + " B"
	case f.unit == byteCount:
		return threeDigits(v/1e6) + " MB"
	case v < 1e-6:
		return threeDigits(v*1e9) + " ns"
	case v < 1e-3:
		return threeDigits(v*1e6) + " µs"
	case v < 1:
		return threeDigits(v*1e3) + " ms"
	}
	return threeDigits(f.value) + " s"
}

// threeDigits rounds to three significant digits and groups the thousands.
func threeDigits(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', 2, 64), 64)
	if math.IsNaN(v) || math.IsInf(v, 0) || rounded <= 0 {
		return strconv.FormatFloat(rounded, 'f', -1, 64)
	}
	text := strconv.FormatFloat(rounded, 'f', max(0, 2-int(math.Floor(math.Log10(rounded)))), 64)
	for at := len(text) - 3; at > 0 && !strings.Contains(text, "."); at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

// result is what one server did in one workload.
type result struct {
	workload, server string
	figures          figures // the median of each
	spread           float64 // the headline's range over the repeats, as a share of its median
}

func summarise(workload, server string, repeats []figures) result {
	r := result{workload: workload, server: server, figures: slices.Clone(repeats[0])}
	values := make([]float64, len(repeats))
	for i := range r.figures {
		for j, repeat := range repeats {
			values[j] = repeat[i].value
		}
		slices.Sort(values)
		last := len(values) - 1
		r.figures[i].value = (values[last/2] + values[(last+1)/2]) / 2
		if i == 0 && values[last] > values[0] {
			r.spread = (values[last] - values[0]) / r.figures[0].value
		}
	}
	return r
}

// headline gives the first figure with its name.
func (r result) headline() string {
	return strings.TrimSpace(r.figures[0].String() + " " + r.figures[0].name)
}

// merit grows as the headline gets better.
func (r result) merit() float64 {
	if r.figures[0].unit == perSecond {
		return r.figures[0].value
	}
	return 1 / r.figures[0].value
}
