package engine

import "github.com/ninegrid/ninegrid/engine/codec"

// Effects records the changes to one key. A nil *Effects records nothing.
type Effects struct{ w *codec.Writer }

// Op notes a change and returns the writer for its fields.
func (fx *Effects) Op(op Op) *codec.Writer {
	if fx == nil {
		return nil
	}
	return fx.w.Byte(byte(op))
}
