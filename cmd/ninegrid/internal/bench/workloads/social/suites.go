// Package social is the part of the benchmark that reads and writes boards and relations.
package social

import "github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"

// Suites lists the datasets in the order in which they run.
func Suites() []harness.Suite {
	return []harness.Suite{boardSuite(), evenGraphSuite(), starGraphSuite(), followersSuite()}
}
