package report

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// The figures that have a column of their own. Any other is listed by name in the last column.
const (
	CPUEach        = "CPU/op"
	ClientCPUEach  = "Client"
	MedianLatency  = "p50"
	TailLatency    = "p99"
	ResidentMemory = "Resident"
)

// A Unit says what a figure measures, and so how it is printed.
type Unit int

const (
	PerSecond Unit = iota // the only unit in which more is better
	Seconds
	ByteCount
	Multiple
	Plain
)

// A Figure is one measured value. The name of a workload's headline figure may be empty.
type Figure struct {
	Name  string
	Unit  Unit
	Value float64
}

// Figures is one measurement. The first is the headline, by which servers are compared. Every repeat of a workload
// returns the same figures in the same order.
type Figures []Figure

// String gives the value and its unit, without the name.
func (f Figure) String() string {
	switch v := f.Value; {
	case f.Unit == PerSecond:
		return threeDigits(v) + "/s"
	case f.Unit == Multiple:
		return threeDigits(v) + "×"
	case f.Unit == Plain:
		return threeDigits(v)
	case f.Unit == ByteCount && v < 1e6:
		return threeDigits(v) + " B"
	case f.Unit == ByteCount:
		return threeDigits(v/1e6) + " MB"
	case v < 1e-6:
		return threeDigits(v*1e9) + " ns"
	case v < 1e-3:
		return threeDigits(v*1e6) + " µs"
	case v < 1:
		return threeDigits(v*1e3) + " ms"
	}
	return threeDigits(f.Value) + " s"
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

// Result is what one server did in one workload.
type Result struct {
	workload, server string
	Figures          Figures // the median of each
	spread           float64 // the headline's range over the repeats, as a share of its median
}

// Summarise reduces the repeats of a measurement to their medians.
func Summarise(workload, server string, repeats []Figures) Result {
	r := Result{workload: workload, server: server, Figures: slices.Clone(repeats[0])}
	values := make([]float64, len(repeats))
	for i := range r.Figures {
		for j, repeat := range repeats {
			values[j] = repeat[i].Value
		}
		slices.Sort(values)
		last := len(values) - 1
		r.Figures[i].Value = (values[last/2] + values[(last+1)/2]) / 2
		if i == 0 && values[last] > values[0] {
			r.spread = (values[last] - values[0]) / r.Figures[0].Value
		}
	}
	return r
}

// headline gives the first figure with its name.
func (r Result) headline() string {
	return strings.TrimSpace(r.Figures[0].String() + " " + r.Figures[0].Name)
}

// score grows as the headline gets better.
func (r Result) score() float64 {
	if r.Figures[0].Unit == PerSecond {
		return r.Figures[0].Value
	}
	return 1 / r.Figures[0].Value
}
