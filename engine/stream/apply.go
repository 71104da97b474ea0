package stream

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

func readID(r *codec.Reader) ID { return ID{Ms: r.Uint(), Seq: r.Uint()} }

func readPosition(r *codec.Reader) Position {
	return Position{LastID: readID(r), Read: readAtLeast(r, Unknown)}
}

func readAtLeast(r *codec.Reader, least int64) int64 {
	n := r.Int()
	if n < least {
		_ = r.Fail("a stream's count is negative")
	}
	return n
}

// Apply implements engine.Value.
func (s *Stream) Apply(op engine.Op, r *codec.Reader) error {
	switch op {
	case opAdd:
		return s.applyAdd(r)
	case opDelete:
		if id := readID(r); r.Err() == nil && !s.Delete(nil, id) {
			return r.Fail("the deleted entry is not in the stream")
		}
	case opTrim, opHold:
		n := r.Uint()
		if n > uint64(s.Len()) {
			return r.Fail("more entries are trimmed than the stream has")
		}
		if op == opTrim {
			s.dropOldest(int(n))
		} else {
			s.Trim(nil, Trim{MaxLen: int64(s.Len()) - int64(n)})
		}
	case opSetMarks:
		marks := Marks{LastID: readID(r), MaxDeleted: readID(r), Added: r.Int()}
		last, _ := s.Last()
		if r.Err() != nil || marks.LastID.Less(last.ID) || marks.Added < int64(s.length) || !s.FitsHeld(marks) {
			return r.Fail("the stream's marks lie behind its entries")
		}
		s.SetMarks(nil, marks)
	case opCreateGroup:
		if name, at := r.Bytes(), readPosition(r); r.Err() == nil && !s.CreateGroup(nil, name, at) {
			return r.Fail("the consumer group exists")
		}
	case opSetRule, opDeleteRule, opRuleStatus, opPassEntries, opQueuePost, opFinishPost, opRuleFailed, opDepth:
		s.applyToRules(op, r)
	default:
		if op == 0 || op > opAssign {
			return r.Fail("unknown stream op")
		}
		g := s.Group(r.Bytes())
		if g == nil || r.Err() != nil {
			return r.Fail("the consumer group is missing")
		}
		g.apply(op, r)
	}
	return r.Err()
}

func (s *Stream) applyAdd(r *codec.Reader) error {
	id, pairs := readID(r), r.Count()
	var room [16][]byte
	fields := room[:0]
	for ; pairs > 0 && r.Err() == nil; pairs-- {
		fields = append(fields, r.Bytes(), r.Bytes())
	}
	if r.Err() != nil || len(fields) == 0 || !s.marks.LastID.Less(id) {
		return r.Fail("a stream's entry has no fields or is out of order")
	}
	s.Add(nil, id, fields)
	return nil
}

func (g *Group) apply(op engine.Op, r *codec.Reader) {
	switch op {
	case opDestroyGroup:
		g.Destroy(nil)
	case opSeek, opAdvance:
		if to := readPosition(r); r.Err() == nil {
			g.Seek(nil, to)
		}
	case opAck:
		if id := readID(r); r.Err() == nil && !g.Ack(nil, id) {
			_ = r.Fail("the acknowledged entry is not pending")
		}
	case opCreateConsumer:
		if name, now := r.Bytes(), r.Int(); r.Err() == nil {
			g.Visit(nil, name, now)
		}
	default:
		c := g.Consumer(r.Bytes())
		if c == nil || r.Err() != nil {
			_ = r.Fail("the consumer is missing")
			return
		}
		c.apply(op, r)
	}
}

func (c *Consumer) apply(op engine.Op, r *codec.Reader) {
	switch op {
	case opDeleteConsumer:
		c.Delete(nil)
	case opMarkActive:
		if now := r.Int(); r.Err() == nil {
			c.MarkActive(nil, now)
		}
	case opAssign:
		if id, at, deliveries := readID(r), r.Int(), readAtLeast(r, 0); r.Err() == nil {
			c.Assign(nil, id, at, deliveries)
		}
	}
}
