package engine

import (
	"encoding/binary"
	"slices"

	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// A record is one or more effects, applied all or not at all. An effect is
//
//	type byte | database Uint | key Bytes | ops Bytes
//
// where the type byte has moreFollows set in all but the record's last effect, and ops is a run of an Op and its
// fields. An effect of a data type creates its key if it is missing. One of typeKeyspace holds a single op.
const (
	typeKeyspace TypeID = 0
	maxTypeID    TypeID = 0x7f
	moreFollows  byte   = 0x80
)

// The ops of typeKeyspace.
const (
	opDelete   Op = iota + 1
	opExpired     // opDelete, at the key's deadline
	opDeadline    // Int: the new deadline, or 0 for none
	opRename      // Uint: database, Bytes: key; replaces what is there
	opFlushDB     // the effect's key is empty, here and below
	opFlushAll
	opSwapDB // Uint: the other database
	opCopy   // as opRename, but the key stays, and the copy has no definitions
)

// A record builds effects in a Writer.
type record struct {
	*codec.Writer
	header   int      // where the open effect starts
	ops      int      // where its ops start; 0 if no effect is open
	openedBy *Effects // who may add ops to it
}

// begin ends the open effect and starts another in the same record.
func (r *record) begin(t TypeID, db int, key string) {
	if r.ops != 0 {
		r.Buf[r.header] |= moreFollows
		r.end()
	}
	r.header = len(r.Buf)
	r.Byte(byte(t)).Uint(uint64(db)).String(key).Byte(0)
	r.ops = len(r.Buf)
}

// end fills in the length of the open effect's ops, for which begin left one byte.
func (r *record) end() {
	if r.ops == 0 {
		return
	}
	if n := len(r.Buf) - r.ops; n < 0x80 {
		r.Buf[r.ops-1] = byte(n)
	} else {
		var room [binary.MaxVarintLen64]byte
		r.Buf = slices.Replace(r.Buf, r.ops-1, r.ops, binary.AppendUvarint(room[:0], uint64(n))...)
	}
	r.ops, r.openedBy = 0, nil
}

// reset empties the buffer, and lets go of one that a large record grew.
func (r *record) reset() {
	r.Buf = r.Buf[:0]
	if cap(r.Buf) > 1<<20 {
		r.Buf = nil
	}
	r.ops, r.openedBy = 0, nil
}

// An effect is a parsed one. Its slices alias the input.
type effect struct {
	typeID TypeID
	db     uint64
	key    []byte
	ops    []byte
}

// readRecord appends the effects of the next record.
func readRecord(r *codec.Reader, effects []effect) ([]effect, error) {
	for more := true; more && r.Err() == nil; {
		head := r.Byte()
		more = head&moreFollows != 0
		effects = append(effects, effect{TypeID(head &^ moreFollows), r.Uint(), r.Bytes(), r.Bytes()})
	}
	return effects, r.Err()
}
