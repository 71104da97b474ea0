// Package events is the part of the benchmark that runs rules, webhooks and statistics.
package events

import "github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"

// Suites lists the datasets in the order in which they run.
func Suites() []harness.Suite {
	return []harness.Suite{rulesSuite(), statisticsSuite()}
}
