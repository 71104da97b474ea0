// Package bench lists the workloads of `ninegrid bench`.
//
// Package harness starts the servers and measures them, and package report prints the figures. Each package under
// workloads is one group of datasets. To add a dataset, write a function that returns a [harness.Dataset], as
// workloads/location/city.go does, and add it to its group's Suites. A new group is a new package and a line below.
package bench

import (
	"slices"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/workloads/events"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/workloads/games"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/workloads/location"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/workloads/redis"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/workloads/social"
)

// Suites lists every dataset, in the order in which they run.
func Suites() []harness.Suite {
	return slices.Concat(
		location.Suites(),
		games.Suites(),
		redis.Suites(),
		social.Suites(),
		events.Suites(),
	)
}
