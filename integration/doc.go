// Package integration tests the ninegrid binary from outside: with real clients, with kill -9, and beside real Redis.
// It holds only tests and is not a supported API.
//
// A test that needs a program which is not installed is skipped, and named at the end of the run. With
// NINEGRID_REQUIRE_PEERS=1 it fails instead. NINEGRID_PEERS names the folder that holds the peers.
package integration
