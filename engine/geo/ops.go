package geo

import (
	"math"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// The ops. A position is a Fixed64 of sphere.Point.Pack. Times are an Int deadline, a Bool, and an Int TS if it is
// true.
const (
	opPlace  engine.Op = iota + 1 // name, position: the member has no extras
	opPut                         // name, position, times, fields
	opReport                      // name, position, times: the member keeps its fields
	opRemove                      // name
)

const (
	// opExpect, with a Uint, says about how many members a snapshot goes on to place. It changes nothing.
	opExpect engine.Op = 10
	// opValues is opReport, and then Bytes of a new value for each of the member's fields.
	opValues engine.Op = 11
	// opPutAll is opPut, and then Int Ahead and Bytes Holds.
	opPutAll engine.Op = 12
	// opPutTombstone is opPutAll for a tombstone, which has no position, and opRemoveTombstone is opRemove for one.
	opPutTombstone    engine.Op = 13
	opRemoveTombstone engine.Op = 14
)

func logChange(fx *engine.Effects, ed *edit, to sphere.Point, next *members.Extras) {
	if next == nil {
		fx.Op(opRemove).Bytes(ed.name)
		return
	}
	op, stored := wholeOp(next), &ed.Extras().Fields
	if op == opPut && !next.Fields.Empty() && next.Fields.HasNamesOf(*stored) {
		op = opValues
		if next.Fields.Equal(*stored) {
			op = opReport
		}
	}
	writeMember(fx.Op(op), op, ed.name, to.Pack(), next)
}

func wholeOp(x *members.Extras) engine.Op {
	switch {
	case x.None():
		return opPlace
	case x.Ahead != 0 || len(x.Holds) > 0:
		return opPutAll
	}
	return opPut
}

func writeMember(w *codec.Writer, op engine.Op, name []byte, pos uint64, x *members.Extras) {
	w.Bytes(name)
	if op != opPutTombstone {
		w.Fixed64(pos)
	}
	if op == opPlace {
		return
	}
	w.Int(x.Deadline).Bool(x.HasTS)
	if x.HasTS {
		w.Int(x.TS)
	}
	switch op {
	case opPut:
		x.Fields.Write(w)
	case opPutAll, opPutTombstone:
		x.Fields.Write(w)
		w.Int(x.Ahead).Bytes(x.Holds)
	case opValues:
		w.Bytes(x.Fields.Values())
	}
}

// Encode implements engine.Value.
func (ix *Index) Encode(e *engine.Encoder) {
	var buf members.NameBuffer
	for h, pos := range ix.store.All {
		x := ix.store.Extras(h)
		op := wholeOp(&x)
		writeMember(e.Op(op), op, ix.store.Name(h, &buf), pos, &x)
	}
	ix.encodeTombstones(e)
	ix.EncodeDefinitions(e)
}

func (ix *Index) writeWhole(w *codec.Writer, h members.Handle, pos uint64) {
	var buf members.NameBuffer
	x := ix.store.Extras(h)
	op := wholeOp(&x)
	writeMember(w.Byte(byte(op)), op, ix.store.Name(h, &buf), pos, &x)
}

// Freeze implements engine.Freezer.
func (ix *Index) Freeze() func(*engine.Encoder) {
	if !ix.store.Striped() && ix.fences == nil && ix.tombstones == nil {
		return nil
	}
	count, parts := ix.store.Count(), []func(*engine.Encoder){freezeStore(&ix.store, ix.writeWhole)}
	if ix.tombstones != nil {
		parts = append(parts, freezeStore(ix.tombstones, tombstoneWriter(ix.tombstones)))
	}
	if ix.fences != nil {
		fences := ix.fences.Freeze()
		parts = append(parts, func(e *engine.Encoder) { encodeFences(e, fences) })
	}
	return func(e *engine.Encoder) {
		e.Op(opExpect).Uint(uint64(count))
		for _, encode := range parts {
			encode(e)
		}
	}
}

// freezeStore encodes a small store at once.
func freezeStore(store *members.Store, write func(*codec.Writer, members.Handle, uint64)) func(*engine.Encoder) {
	if encode := store.Freeze(write); encode != nil {
		return encode
	}
	var w codec.Writer
	for h, pos := range store.All {
		write(&w, h, pos)
	}
	return func(e *engine.Encoder) { e.Ops(w.Buf) }
}

// beforeTime is a clock at which nothing has expired.
const beforeTime = members.Instant(0)

// Apply implements engine.Value.
func (ix *Index) Apply(op engine.Op, r *codec.Reader) error {
	switch op {
	case opPutTombstone, opRemoveTombstone:
		return ix.applyTombstoneOp(op, r)
	case opPlace, opPut, opPutAll, opReport, opValues, opRemove:
		return ix.applyMemberOp(op, r)
	case opSetFence, opRemoveFence, opStartDwell, opStopDwell, opDropped,
		opSetExtendedFence, opFenceFields, opMark, opDefer, opForgetWaiting:
		return ix.applyFenceOp(op, r)
	case opExpect:
		r.Uint()
		return r.Err()
	}
	return r.Fail("unknown geo op")
}

func (ix *Index) applyMemberOp(op engine.Op, r *codec.Reader) error {
	name := r.Bytes()
	to, next, fields := readMember(op, r)
	var values []byte
	if op == opValues {
		values = r.Bytes()
	}
	if r.Err() != nil {
		return r.Err()
	}
	var ed edit
	if err := ix.begin(&ed, nil, name, beforeTime); err != nil {
		return err
	}
	defer ed.Unlock()
	switch {
	case op != opPlace && op != opPut && op != opPutAll && !ed.live:
		return r.Fail("the geo member is missing")
	case op == opRemove:
		return ix.change(&ed, nil, sphere.Unpack(ed.Pos), nil)
	case op == opReport:
		next.Fields = ed.extras.Fields
	case op == opValues:
		var fit bool
		next.Fields, fit = ed.extras.Fields.WithValues(values)
		if !fit {
			return r.Fail("the values are not those of the geo member's fields")
		}
	default:
		next.Fields = ed.Decode(fields)
	}
	return ix.change(&ed, nil, to, &next)
}

func (ix *Index) applyTombstoneOp(op engine.Op, r *codec.Reader) error {
	name := r.Bytes()
	var tombstone *members.Extras
	if op == opPutTombstone {
		_, x, fields := readMember(op, r)
		if r.Err() != nil || x.Deadline == 0 {
			return r.Fail("a tombstone has no deadline")
		}
		x.Fields, tombstone = fields.Decode(), &x
	}
	if r.Err() == nil {
		ix.putTombstone(name, tombstone)
		ix.rebalanceTombstones()
	}
	return r.Err()
}

func readMember(op engine.Op, r *codec.Reader) (at sphere.Point, x members.Extras, fields members.EncodedFields) {
	if op != opRemove && op != opPutTombstone {
		at = sphere.Unpack(r.Fixed64())
	}
	if op != opPlace && op != opRemove {
		x.Deadline, x.HasTS = r.Int(), r.Bool()
	}
	if x.HasTS {
		x.TS = r.Int()
	}
	if op == opPut || op == opPutAll || op == opPutTombstone {
		fields = r.Bytes()
	}
	if op == opPutAll || op == opPutTombstone {
		x.Ahead, x.Holds = r.Int(), r.Bytes()
	}
	if x.Deadline < 0 || x.Deadline == math.MaxInt64 || !fields.Valid() || !x.Holds.Valid() || x.Ahead != 0 && !x.HasTS {
		_ = r.Fail("a geo member has bad times, fields or leases")
	}
	return at, x, fields
}
