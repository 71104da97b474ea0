package grid

import (
	"math"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// The ops. A position is a Float for each dimension.
const (
	opDefine engine.Op = iota + 1 // Float size, Byte dimensions
	opPut                         // name, position, Int deadline, fields
	opRenew                       // name, position, Int deadline: the entity keeps its fields
	opMoves                       // Bytes of names and positions: the entities keep their fields and deadlines
	opRemove                      // name
)

func writeSpace(w *codec.Writer, space Space) { w.Float(space.Size).Byte(byte(space.Dim)) }

func (g *Grid) writeEntity(w *codec.Writer, op engine.Op, name []byte, at *Point, x *members.Extras) {
	w.Bytes(name)
	for _, coordinate := range at[:g.space.Dim] {
		w.Float(coordinate)
	}
	w.Int(x.Deadline)
	if op == opPut {
		x.Fields.Write(w)
	}
}

func (g *Grid) writeWhole(w *codec.Writer, h members.Handle, at *Point) {
	var buf members.NameBuffer
	x := g.store.Extras(h)
	g.writeEntity(w, opPut, g.store.Name(h, &buf), at, &x)
}

// Encode implements engine.Value.
func (g *Grid) Encode(e *engine.Encoder) {
	if g.Empty() {
		return
	}
	writeSpace(e.Op(opDefine), g.space)
	for i := range g.entities {
		if entity := &g.entities[i]; entity.handle != 0 {
			g.writeWhole(e.Op(opPut), entity.handle, &entity.at)
		}
	}
}

// Freeze implements engine.Freezer. An entity is saved before it moves, so the array as of this call holds the position
// of every unsaved one, even if the grid goes on to a larger array.
func (g *Grid) Freeze() func(*engine.Encoder) {
	entities := g.entities
	save := g.store.Freeze(func(w *codec.Writer, h members.Handle, slot uint64) {
		g.writeWhole(w.Byte(byte(opPut)), h, &entities[slot].at)
	})
	if save == nil {
		return nil
	}
	g.frozen.Store(true)
	return func(e *engine.Encoder) {
		writeSpace(e.Op(opDefine), g.space)
		save(e)
		entities = nil
		g.frozen.Store(false)
	}
}

// Apply implements engine.Value.
func (g *Grid) Apply(op engine.Op, r *codec.Reader) error {
	if g.Empty() != (op == opDefine) {
		return r.Fail("a grid is defined first, and once")
	}
	switch op {
	case opDefine:
		space := Space{Size: r.Float(), Dim: int(r.Byte())}
		if !space.valid() {
			return r.Fail("a grid has bad settings")
		}
		g.Define(nil, space)
	case opPut, opRenew:
		return g.applyEntity(op, r)
	case opMoves:
		batch, _, err := g.space.checkRows(r.Bytes())
		if err != nil {
			return r.Fail(err.Error())
		}
		g.MoveAll(nil, batch, instant(0))
	case opRemove:
		if name := r.Bytes(); r.Err() != nil || !g.Remove(nil, name, instant(0)) {
			return r.Fail("the entity is missing")
		}
	default:
		return r.Fail("unknown grid op")
	}
	return nil
}

func (g *Grid) applyEntity(op engine.Op, r *codec.Reader) error {
	var at Point
	name := r.Bytes()
	for i := range g.space.Dim {
		at[i] = r.Float()
	}
	x := members.Extras{Deadline: r.Int()}
	var fields members.EncodedFields
	if op == opPut {
		fields = r.Bytes()
	}
	if r.Err() != nil || !g.space.holds(&at) || x.Deadline < 0 || x.Deadline == math.MaxInt64 || !fields.Valid() {
		return r.Fail("an entity has a bad position, a bad deadline or bad fields")
	}
	var ref members.Ref
	g.lockLive(&ref, nil, name, instant(0))
	defer ref.Unlock()
	if op == opRenew {
		if ref.Handle == 0 {
			return r.Fail("the entity is missing")
		}
		x.Fields = g.store.Fields(ref.Handle)
	} else {
		x.Fields = ref.Decode(fields)
	}
	g.put(&ref, &at, &x)
	return nil
}
