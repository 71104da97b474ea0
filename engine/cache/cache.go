// Package cache is the data type for cached results. An entry's value is fresh for a time and then stale, and one
// client at a time can hold a lease on rebuilding it, so that the others need not all do so.
package cache

import (
	"bytes"
	"fmt"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

const (
	opStore  engine.Op = iota + 1 // Bytes: value, Int: end of freshness, Int: end of the value
	opLease                       // Bytes: token, Int: end of the lease, Int: end of the value, or 0 to drop it
	opRevoke                      // Int: end of freshness, Int: end of the value, or 0 to drop it
)

// Type describes cache entries to the keyspace.
var Type = &engine.Type{
	ID:     9,
	Name:   "cache",
	New:    func() engine.Value { return new(Entry) },
	Class:  'd',
	Events: []string{opStore: "cache.set", opLease: "cache.lease", opRevoke: "cache.stale"},
}

// A Status is the age of an entry's value.
type Status string

// The statuses, as clients see them.
const (
	Fresh Status = "fresh"
	Stale Status = "stale"
	Miss  Status = "miss"
)

// An Entry is read by many or written by one. Its times are the first Unix millisecond at which something no longer
// holds. A nil Entry reads as a miss without a lease.
type Entry struct {
	value              []byte // never changed in place, so a snapshot shares it
	freshEnd, valueEnd int64  // valueEnd is 0 without a value
	token              string // empty without a lease
	leaseEnd           int64
}

// Get returns the status, and the value unless that is Miss.
func (e *Entry) Get(now int64) (Status, []byte) {
	switch {
	case e == nil || now >= e.valueEnd:
		return Miss, nil
	case now >= e.freshEnd:
		return Stale, e.value
	}
	return Fresh, e.value
}

// Leased reports whether someone holds a token.
func (e *Entry) Leased(now int64) bool { return e != nil && now < e.leaseEnd }

// LeasedTo reports whether that token holds.
func (e *Entry) LeasedTo(token []byte, now int64) bool {
	return e.Leased(now) && e.token == string(token)
}

// ValueEnd is the time from which the entry is a miss.
func (e *Entry) ValueEnd() int64 { return e.valueEnd }

// FreshEnd is the time from which the value is stale.
func (e *Entry) FreshEnd() int64 { return e.freshEnd }

// Revoke ends any lease. The value is fresh until freshEnd and kept until valueEnd at most, or dropped if that is 0.
func (e *Entry) Revoke(fx *engine.Effects, freshEnd, valueEnd int64) {
	fx.Op(opRevoke).Int(freshEnd).Int(valueEnd)
	*e = Entry{value: e.value, freshEnd: min(e.freshEnd, freshEnd), valueEnd: min(e.valueEnd, valueEnd)}
	if e.valueEnd == 0 {
		*e = Entry{}
	}
}

// Store keeps a copy of value and ends any lease.
func (e *Entry) Store(fx *engine.Effects, value []byte, freshEnd, valueEnd int64) {
	fx.Op(opStore).Bytes(value).Int(freshEnd).Int(valueEnd)
	*e = Entry{value: bytes.Clone(value), freshEnd: freshEnd, valueEnd: valueEnd}
}

// Lease makes token the one that holds. The value is kept until valueEnd at most, or dropped if that is 0.
func (e *Entry) Lease(fx *engine.Effects, token string, leaseEnd, valueEnd int64) {
	fx.Op(opLease).String(token).Int(leaseEnd).Int(valueEnd)
	e.token, e.leaseEnd, e.valueEnd = token, leaseEnd, min(e.valueEnd, valueEnd)
	if e.valueEnd == 0 {
		e.value, e.freshEnd = nil, 0
	}
}

// Type implements engine.Value.
func (e *Entry) Type() *engine.Type { return Type }

// Empty implements engine.Value.
func (e *Entry) Empty() bool { return e.valueEnd == 0 && e.token == "" }

// Size implements engine.Value.
func (e *Entry) Size() int64 { return int64(unsafe.Sizeof(*e)) + int64(cap(e.value)+len(e.token)) }

// Encoding implements engine.Value.
func (e *Entry) Encoding() string { return "raw" }

// Apply implements engine.Value.
func (e *Entry) Apply(op engine.Op, r *codec.Reader) error {
	if op == opRevoke {
		freshEnd, valueEnd := r.Int(), r.Int()
		if r.Err() != nil || valueEnd < 0 {
			return r.Fail("a cache entry's end is out of range")
		}
		e.Revoke(nil, freshEnd, valueEnd)
		return nil
	}
	if op != opStore && op != opLease {
		return r.Fail(fmt.Sprintf("cache op %d is unknown to this version", op))
	}
	switch text, end, valueEnd := r.Bytes(), r.Int(), r.Int(); {
	case r.Err() == nil && op == opStore && valueEnd > 0:
		e.Store(nil, text, end, valueEnd)
	case r.Err() == nil && op == opLease && valueEnd >= 0 && len(text) > 0:
		e.Lease(nil, string(text), end, valueEnd)
	default:
		return r.Fail("a cache entry lacks its end or its token")
	}
	return nil
}

// Encode implements engine.Value.
func (e *Entry) Encode(to *engine.Encoder) {
	if e.valueEnd != 0 {
		to.Op(opStore).Bytes(e.value).Int(e.freshEnd).Int(e.valueEnd)
	}
	if e.token != "" {
		to.Op(opLease).String(e.token).Int(e.leaseEnd).Int(e.valueEnd)
	}
}

// Freeze implements engine.Freezer.
func (e *Entry) Freeze() func(*engine.Encoder) {
	const maxEncodedAtOnce = 32 << 10
	if len(e.value) <= maxEncodedAtOnce {
		return nil
	}
	frozen := *e
	return frozen.Encode
}
