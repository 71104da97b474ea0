// Package games is the part of the benchmark that plays the frames of a game on a grid.
package games

import "github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"

// Suites lists the datasets in the order in which they run.
func Suites() []harness.Suite {
	return []harness.Suite{arenaSuite()}
}
