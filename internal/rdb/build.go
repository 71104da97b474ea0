package rdb

import (
	"fmt"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/hash"
	"github.com/ninegrid/ninegrid/engine/list"
	"github.com/ninegrid/ninegrid/engine/set"
	"github.com/ninegrid/ninegrid/engine/str"
	"github.com/ninegrid/ninegrid/engine/stream"
	"github.com/ninegrid/ninegrid/engine/zset"
)

// Build returns a copy of the value for the keyspace.
func (v *Value) Build() (engine.Value, error) {
	var built engine.Value
	distinct := true
	switch v.Type {
	case "string":
		s := str.Type.New().(*str.String)
		s.Set(nil, v.Elements[0])
		built = s
	case "list":
		l := list.Type.New().(*list.List)
		l.Push(nil, list.Right, v.Elements...)
		built = l
	case "set":
		s := set.Type.New().(*set.Set)
		for _, member := range v.Elements {
			distinct = distinct && s.Add(nil, member)
		}
		built = s
	case "hash":
		built, distinct = v.buildHash()
	case "zset":
		built, distinct = v.buildSortedSet()
	case "stream":
		built, distinct = v.Stream.build()
	default:
		return nil, v.errUnsupported()
	}
	if !distinct {
		return nil, fmt.Errorf("a %s has the same name twice", v.Type)
	}
	return built, nil
}

func (v *Value) buildHash() (h *hash.Hash, distinct bool) {
	h = hash.Type.New().(*hash.Hash)
	for i := range len(v.Elements) / 2 {
		if !h.Put(nil, v.Elements[2*i], v.Elements[2*i+1]) {
			return nil, false
		}
	}
	for i, deadline := range v.Deadlines {
		if deadline != 0 {
			h.SetDeadline(nil, v.Elements[2*i], min(deadline, hash.MaxDeadline))
		}
	}
	return h, true
}

func (v *Value) buildSortedSet() (s *zset.Set, distinct bool) {
	s = zset.Type.New().(*zset.Set)
	for i, member := range v.Elements {
		if added, _ := s.Put(nil, member, v.Scores[i]); !added {
			return nil, false
		}
	}
	return s, true
}

func (s *Stream) build() (built *stream.Stream, distinct bool) {
	built = stream.Type.New().(*stream.Stream)
	for _, entry := range s.Entries {
		built.Add(nil, entry.ID, entry.Fields)
	}
	built.SetMarks(nil, s.Marks)
	for _, g := range s.Groups {
		if !built.CreateGroup(nil, g.Name, g.Position) {
			return nil, false
		}
		group := built.Group(g.Name)
		for _, c := range g.Consumers {
			consumer := group.Visit(nil, c.Name, c.Seen)
			if c.Active != stream.Unknown {
				consumer.MarkActive(nil, c.Active)
			}
			for _, p := range c.Pending {
				consumer.Assign(nil, p.ID, p.DeliveredAt, p.Deliveries)
			}
		}
	}
	return built, true
}
