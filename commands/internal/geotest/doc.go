// Package geotest has the brute-force model of the globe, and the workloads, that the tests of geo keys and fences
// share.
package geotest
