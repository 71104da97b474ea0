// Package location is the part of the benchmark that finds and moves members of a geo key: on one server, among
// fences, and with replicas.
package location

import "github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"

// Suites lists the datasets in the order in which they run.
func Suites() []harness.Suite {
	return []harness.Suite{
		fleetSuite(), dropinSuite(), busyKeySuite(), largeBusyKeySuite(),
		citySuite(), filteredSuite(), worldSuite(), stadiumSuite(), largeCitySuite(),
		fencesSuite(), zonesSuite("zones", 1), zonesSuite("zones-10x", 10), routesSuite(), tilesSuite(),
		coresSuite("1core", 1), coresSuite("2cores", 2),
		replicationSuite(), shardSuite(),
	}
}
