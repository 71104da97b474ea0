package engine

import (
	"sync/atomic"

	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// A TypeID names a data type in the log and in snapshots. Each type states its own, which is part of the file
// format: docs/file-formats.md lists them. 0 stands for the keyspace itself.
type TypeID byte

// An Op is one kind of change to a value of some type, followed in the log by its fields. Codes start at 1, belong
// to the type and are part of the file format.
type Op byte

// A Type describes one kind of Value.
type Type struct {
	ID TypeID
	// Name is what TYPE replies.
	Name string
	// New returns an empty value.
	New func() Value
	// NewInline, if set, takes the place of New for the value of a new key. See InlineAllocator.
	NewInline NewInline
	// Class is the type's letter in notify-keyspace-events.
	Class byte
	// Events gives the keyspace event of each Op, by index. An Op without one is silent.
	Events []string
	// LapseEvent, if set, is announced with "del" in place of "expired" when a write finds that time has emptied a value.
	LapseEvent string
	// Ordered says that the order of Encode's ops is part of the value, as in a list.
	Ordered bool
	// Concurrent says that the value locks inside itself and takes writes while its key is held shared.
	Concurrent bool
	// LookupOf, if set, says what applying the first of some ops will look up, so that an Applier can prefetch it. The
	// ops have not been checked. The value must be a Prefetcher.
	LookupOf func(ops []byte) Lookup
}

// A Value is what a key holds. It copies the bytes that it keeps. Its mutators take an *Effects and describe each
// change there as an Op; Apply and Encode are all that the log, snapshots, replicas, COPY, DUMP and digests need.
type Value interface {
	Type() *Type
	// Apply reads the fields of op and makes that change, without a clock or randomness. The bytes may come from a
	// client (RESTORE), so it checks r.Err before it changes anything and fails rather than break an invariant.
	Apply(op Op, r *codec.Reader) error
	// Encode writes ops that rebuild the value from empty: one for each element, the same ops for equal values
	// whatever their history.
	Encode(e *Encoder)
	// Empty reports that the key should go.
	Empty() bool
	// Size estimates the bytes held, in constant time.
	Size() int64
	// Encoding is what OBJECT ENCODING replies.
	Encoding() string
}

// A Freezer is a Value that can grow too large to encode while a client waits.
type Freezer interface {
	// Freeze is called with the key held exclusively and must be quick. It returns nil if the value is small enough
	// to encode at once. Otherwise the snapshot calls the result exactly once, later and without the key's lock, to
	// write what Encode would have written now. A value is frozen by one snapshot at a time.
	Freeze() func(*Encoder)
}

// A Cloner is a Value that copies itself faster than its ops would rebuild it. The log records only that it was copied,
// so Clone must give the same data on every server.
type Cloner interface {
	// Clone leaves out definitions. Nobody may change the value meanwhile.
	Clone() Value
}

// A Defining value can hold definitions that act on other keys with their author's consent, such as rules. COPY and DUMP
// leave them out (see Encoder.DataOnly), and RESTORE refuses a payload that has any.
type Defining interface {
	HasDefinitions() bool
}

// A Linked value has definitions that make a write to its key write other keys too, as a fence does its stream. COPY and
// DUMP keep them, so whoever makes a copy needs the right to write those keys; see Tx.PermitLinks.
type Linked interface {
	// Links returns those keys. The value's own key may be held shared.
	Links() []string
	// EncodeDefinitions writes the part of Encode that Clone leaves out.
	EncodeDefinitions(e *Encoder)
	// End tells the links, which are held, that the value's key has been deleted or overwritten, or has expired. It leaves
	// out those that skip accepts.
	End(tx *Tx, expired bool, skip func(link []byte) bool)
}

// A Timed value changes by itself as time passes, as when its members expire.
type Timed interface {
	// Alarm may return nil until the value first needs one.
	Alarm() *Alarm
	// Tick makes a bounded share of the changes that are due at tx.Now, with the key held exclusively on a primary,
	// and resets the alarm: to the past if more is due.
	Tick(tx *Tx, fx *Effects) error
	// Lapsed reports that Tick would leave the value empty, so its key reads as missing. It is asked only once the
	// alarm is due, and the key may be held shared.
	Lapsed(now int64) bool
}

// A Maintainer is a Timed value whose Tick also does work that changes none of its data, such as freeing memory. A
// replica never ticks, so it calls Maintain instead.
type Maintainer interface {
	// Maintain does a bounded share of that work, with the key held exclusively, and reports whether there is more. It
	// may put the alarm off, but not past a change that is due.
	Maintain(now int64) (more bool)
}

// An Alarm holds the time, in Unix milliseconds, before which a Timed value needs no Tick. Zero means never.
type Alarm struct {
	DueTime
	scheduled atomic.Int64 // the time under which the keyspace has filed the key
}

// A DueTime is the earliest of the times that it has been given, or zero for none.
type DueTime struct{ due atomic.Int64 }

// Advance makes the time no later than at. It is safe for concurrent use.
func (a *DueTime) Advance(at int64) {
	for due := a.due.Load(); due == 0 || at < due; due = a.due.Load() {
		if a.due.CompareAndSwap(due, at) {
			return
		}
	}
}

// Reset sets the time. The key is held exclusively.
func (a *DueTime) Reset(at int64) { a.due.Store(at) }

// Due returns the time, or 0.
func (a *DueTime) Due() int64 { return a.due.Load() }
