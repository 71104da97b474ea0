package engine

// A Tx is one command's or transaction's access to the keyspace.
type Tx struct{ now int64 }

// Now is the time in Unix milliseconds.
func (tx *Tx) Now() int64 { return tx.now }
