// Package redis is the part of the benchmark that runs Redis's own commands.
package redis

import "github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"

// Suites lists the datasets in the order in which they run.
func Suites() []harness.Suite {
	return []harness.Suite{commandsSuite(), scriptsSuite(), hashesSuite()}
}
