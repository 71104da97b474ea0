package geo

import (
	"math"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/codec"
	"github.com/ninegrid/ninegrid/engine/members"
	"github.com/ninegrid/ninegrid/engine/sphere"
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
)

func logChange(fx *engine.Effects, ed *edit, to sphere.Point, next *members.Extras) {
	if next == nil {
		fx.Op(opRemove).Bytes(ed.name)
		return
	}
	op := wholeOp(next)
	if !next.Fields.Empty() && next.Fields.HasNamesOf(ed.extras.Fields) {
		op = opValues
		if next.Fields.Equal(ed.extras.Fields) {
			op = opReport
		}
	}
	writeMember(fx.Op(op), op, ed.name, to.Pack(), next)
}

func wholeOp(x *members.Extras) engine.Op {
	if x.None() {
		return opPlace
	}
	return opPut
}

func writeMember(w *codec.Writer, op engine.Op, name []byte, pos uint64, x *members.Extras) {
	if w.Bytes(name).Fixed64(pos); op == opPlace {
		return
	}
	if w.Int(x.Deadline).Bool(x.HasTS); x.HasTS {
		w.Int(x.TS)
	}
	switch op {
	case opPut:
		x.Fields.Write(w)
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
	if ix.fences != nil && !e.DataOnly {
		encodeFences(e, ix.fences.Freeze())
	}
}

func (ix *Index) writeWhole(w *codec.Writer, h members.Handle, pos uint64) {
	var buf members.NameBuffer
	x := ix.store.Extras(h)
	op := wholeOp(&x)
	writeMember(w.Byte(byte(op)), op, ix.store.Name(h, &buf), pos, &x)
}

// Freeze implements engine.Freezer.
func (ix *Index) Freeze() func(*engine.Encoder) {
	count, encodeMembers := ix.store.Count(), ix.store.Freeze(ix.writeWhole)
	if encodeMembers == nil && ix.fences == nil {
		return nil
	}
	if encodeMembers == nil { // they are few, but the fences may be many
		var w codec.Writer
		for h, pos := range ix.store.All {
			ix.writeWhole(&w, h, pos)
		}
		encodeMembers = func(e *engine.Encoder) { e.Ops(w.Buf) }
	}
	finish := func(*engine.Encoder) {}
	if ix.fences != nil {
		fences := ix.fences.Freeze()
		finish = func(e *engine.Encoder) { encodeFences(e, fences) }
	}
	return func(e *engine.Encoder) {
		e.Op(opExpect).Uint(uint64(count))
		encodeMembers(e)
		finish(e)
	}
}

// beforeTime is a clock at which nothing has expired.
const beforeTime = members.Instant(0)

// Apply implements engine.Value.
func (ix *Index) Apply(op engine.Op, r *codec.Reader) error {
	switch op {
	case opPlace, opPut, opReport, opValues, opRemove:
		return ix.applyMemberOp(op, r)
	case opSetFence, opRemoveFence, opBeginStay, opEndStay, opDropped:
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
	case op >= opReport && !ed.live:
		return r.Fail("the geo member is missing")
	case op == opRemove:
		return ix.change(&ed, nil, sphere.Unpack(ed.Pos), nil)
	case op == opReport:
		next.Fields = ed.extras.Fields
	case op == opValues:
		var fit bool
		if next.Fields, fit = ed.extras.Fields.WithValues(values); !fit {
			return r.Fail("the values are not those of the geo member's fields")
		}
	default:
		next.Fields = ed.Decode(fields)
	}
	return ix.change(&ed, nil, to, &next)
}

func readMember(op engine.Op, r *codec.Reader) (at sphere.Point, x members.Extras, fields members.EncodedFields) {
	if op != opRemove {
		at = sphere.Unpack(r.Fixed64())
	}
	if op != opPlace && op != opRemove {
		if x.Deadline, x.HasTS = r.Int(), r.Bool(); x.HasTS {
			x.TS = r.Int()
		}
	}
	if op == opPut {
		fields = r.Bytes()
	}
	if x.Deadline < 0 || x.Deadline == math.MaxInt64 || !fields.Valid() {
		_ = r.Fail("a geo member has a bad deadline or bad fields")
	}
	return at, x, fields
}
