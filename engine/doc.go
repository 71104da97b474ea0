// Package engine is the in-memory keyspace: it maps keys to values, locks them for commands, expires them, and turns
// every change into a record for the log. It knows nothing of RESP, files or sockets. Each data type is a subpackage
// that implements Value.
//
// A command works through a Tx (tx.go), which locks stripes of keys (locks.go). It changes a key through the key's
// Effects (effects.go), which describe the change as ops. The ops of one command form a record (record.go). An Applier
// (apply.go) replays records, for recovery and on replicas, and a snapshot (snapshot.go) is the same kind of records.
// Start with value.go and tx.go.
package engine
