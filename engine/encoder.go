package engine

import "github.com/ninegrid/ninegrid/internal/base/codec"

// An Encoder receives the ops of one value.
type Encoder struct {
	// DataOnly says that the ops are for a copy. A Defining value then leaves out its definitions.
	DataOnly bool

	w *codec.Writer
	// Once w holds limit bytes, spill takes them. It is called only between ops.
	limit int
	spill func()
}

// Op starts the next op and returns the writer for its fields. During a snapshot it may wait for a disk or a
// socket, so a frozen value holds none of its own locks when it calls this.
func (e *Encoder) Op(op Op) *codec.Writer {
	if e.spill != nil && len(e.w.Buf) >= e.limit {
		e.spill()
	}
	return e.w.Byte(byte(op))
}

// Ops takes whole ops, each a code and its fields, that were written elsewhere. It may wait as Op does.
// It is for frozen values only: a digest needs Value.Encode to start each op with Op.
func (e *Encoder) Ops(ops []byte) {
	if len(ops) > 0 {
		w := e.Op(Op(ops[0]))
		w.Buf = append(w.Buf, ops[1:]...)
	}
}
