package stream

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// The ops and their fields. An ID is two Uints, and a position an ID and the count of entries read.
const (
	opAdd            engine.Op = iota + 1 // ID, pairs, each name and value
	opDelete                              // ID
	opTrim                                // count of the oldest entries
	opSetMarks                            // last ID, greatest deleted ID, count of entries added
	opCreateGroup                         // group, position
	opDestroyGroup                        // group
	opSeek                                // group, position
	opAdvance                             // group, position
	opAck                                 // group, ID
	opCreateConsumer                      // group, consumer, time
	opDeleteConsumer                      // group, consumer
	opMarkActive                          // group, consumer, time
	opAssign                              // group, consumer, ID, time, deliveries
	opSetRule                             // rule, definition
	opDeleteRule                          // rule
	opRuleStatus                          // rule, status
	opPassEntries                         // rule, ID, count of entries passed, count of those matched
	opQueuePost                           // rule, ID
	opFinishPost                          // rule, ID
	opRuleFailed                          // rule, reason
	opDepth                               // ID, depth
	opHold                                // count of the oldest visible entries
)

// Type describes streams.
var Type = &engine.Type{
	ID: 6, Name: "stream", Class: 't', Ordered: true,
	New: func() engine.Value { return new(Stream) },
	Events: []string{
		opAdd: "xadd", opDelete: "xdel", opTrim: "xtrim", opHold: "xtrim", opSetMarks: "xsetid",
		opCreateGroup: "xgroup-create", opDestroyGroup: "xgroup-destroy", opSeek: "xgroup-setid",
		opCreateConsumer: "xgroup-createconsumer", opDeleteConsumer: "xgroup-delconsumer",
		opSetRule: "rule.set", opDeleteRule: "rule.del",
	},
}

// Type implements engine.Value.
func (s *Stream) Type() *engine.Type { return Type }

// Empty implements engine.Value. A stream outlives its entries, because its last ID must not be used again.
func (s *Stream) Empty() bool { return false }

// Size implements engine.Value.
func (s *Stream) Size() int64 {
	const overhead = 232
	return int64(overhead + s.bytes + s.tail.size() + s.rules.size())
}

// Encoding implements engine.Value.
func (s *Stream) Encoding() string { return "stream" }

func writeID(w *codec.Writer, id ID) *codec.Writer { return w.Uint(id.Ms).Uint(id.Seq) }

func writeMarks(w *codec.Writer, m Marks) { writeID(writeID(w, m.LastID), m.MaxDeleted).Int(m.Added) }

func writePosition(w *codec.Writer, p Position) { writeID(w, p.LastID).Int(p.Read) }

func writePending(w *codec.Writer, p Pending) {
	writeID(w.String(p.Consumer.name), p.ID).Int(p.DeliveredAt).Int(p.Deliveries)
}

// Encode implements engine.Value.
func (s *Stream) Encode(e *engine.Encoder) {
	entries := s.ascendAll(ID{}, MaxID())
	if e.DataOnly {
		entries = s.Ascend(ID{}, MaxID())
	}
	for entry := range entries {
		w := writeID(e.Op(opAdd), entry.ID).Uint(uint64(entry.Pairs))
		for name, value := range entry.Fields() {
			w.Bytes(name).Bytes(value)
		}
	}
	writeMarks(e.Op(opSetMarks), s.marks)
	for g := range s.Groups() {
		writePosition(e.Op(opCreateGroup).String(g.name), g.position)
		for c := range g.Consumers() {
			e.Op(opCreateConsumer).String(g.name).String(c.name).Int(c.created)
			if c.active != Unknown {
				e.Op(opMarkActive).String(g.name).String(c.name).Int(c.active)
			}
		}
		for p := range tree.Ascend(&g.pending, 0) {
			writePending(e.Op(opAssign).String(g.name), p)
		}
	}
	if s.rules != nil && !e.DataOnly {
		s.rules.encode(e)
	}
}

// Freeze implements engine.Freezer. The frozen pending entries point to live consumers, but only for their names,
// which never change.
func (s *Stream) Freeze() func(*engine.Encoder) {
	if s.Size() <= 2*pageBytes {
		return nil
	}
	frozen := &Stream{full: *s.full.Freeze(), tail: s.tail, length: s.length, marks: s.marks, rules: s.rules.freeze()}
	for g := range s.Groups() {
		group := &Group{name: g.name, position: g.position, pending: *g.pending.Freeze()}
		for c := range g.Consumers() {
			tree.Insert(&group.consumers, &Consumer{name: c.name, created: c.created, active: c.active})
		}
		tree.Insert(&frozen.groups, group)
	}
	return frozen.Encode
}
