// Package engine holds the keyspace: its locks, transactions, expiry, effects and snapshots. Each data type is a
// subpackage. It knows nothing of RESP, files or sockets, and is not a supported API.
package engine
