package stream

import (
	"iter"
	"strings"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
)

// Unknown stands for a count or a time that a stream does not have.
const Unknown = -1

// Estimates of the bytes that each takes, beside its name.
const (
	groupBytes    = 224
	consumerBytes = 144
	pendingBytes  = 80
)

// A Group hands each entry to one of its consumers, and keeps it pending until it is acknowledged. Every pending
// entry is in the group's tree and in that of its one consumer.
type Group struct {
	stream    *Stream
	name      string
	position  Position
	consumers tree.Tree[*Consumer]
	pending   tree.Tree[Pending]
}

// A Position is how far a group has read.
type Position struct {
	LastID ID
	// Read counts the entries ever added up to LastID, or is Unknown.
	Read int64
}

// Compare implements tree.Item.
func (g *Group) Compare(other *Group) int { return strings.Compare(g.name, other.name) }

// Name is the group's name.
func (g *Group) Name() string { return g.name }

// Position is how far the group has read.
func (g *Group) Position() Position { return g.position }

// GroupCount is the number of groups.
func (s *Stream) GroupCount() int { return s.groups.Len() }

// Groups yields the groups by name.
func (s *Stream) Groups() iter.Seq[*Group] { return tree.Ascend(&s.groups, 0) }

// Group returns the group of a name, or nil.
func (s *Stream) Group(name []byte) *Group {
	rank := tree.Search(&s.groups, func(g *Group) bool { return g.name >= string(name) })
	if rank == s.groups.Len() || tree.At(&s.groups, rank).name != string(name) {
		return nil
	}
	return tree.At(&s.groups, rank)
}

// Needs reports that some group has yet to read or acknowledge an ID, or that some rule has yet to run or post it.
func (s *Stream) Needs(id ID) bool {
	for g := range s.Groups() {
		if _, pending := g.Pending(id); pending || g.position.LastID.Less(id) {
			return true
		}
	}
	for _, r := range s.Rules() {
		if _, unposted := tree.Get(&r.outbox, id); unposted || r.status.Place.Less(id) {
			return true
		}
	}
	return false
}

// CreateGroup adds a group, unless the name is taken.
func (s *Stream) CreateGroup(fx *engine.Effects, name []byte, at Position) bool {
	if s.Group(name) != nil {
		return false
	}
	writePosition(fx.Op(opCreateGroup).Bytes(name), at)
	tree.Insert(&s.groups, &Group{stream: s, name: string(name), position: at})
	s.bytes += groupBytes + len(name)
	return true
}

// Destroy removes the group from its stream.
func (g *Group) Destroy(fx *engine.Effects) {
	fx.Op(opDestroyGroup).String(g.name)
	tree.Delete(&g.stream.groups, g)
	g.stream.bytes -= groupBytes + len(g.name) + pendingBytes*g.pending.Len()
	for c := range g.Consumers() {
		g.stream.bytes -= consumerBytes + len(c.name)
	}
}

// Seek moves the group to any position.
func (g *Group) Seek(fx *engine.Effects, to Position) {
	writePosition(fx.Op(opSeek).String(g.name), to)
	g.position = to
}

// Advance is like Seek without a keyspace event, for the move that reading causes.
func (g *Group) Advance(fx *engine.Effects, to Position) {
	writePosition(fx.Op(opAdvance).String(g.name), to)
	g.position = to
}

// Deliver hands visit up to limit entries that the group has not read, and returns how many. With track they become
// pending for c.
func (c *Consumer) Deliver(fx *engine.Effects, now, limit int64, track bool, visit func(Entry)) (n int) {
	g := c.group
	s, at := g.stream, g.position
	from, ok := at.LastID.Next()
	if !ok {
		return 0
	}
	for e := range s.Ascend(from, MaxID()) {
		if at.Read != Unknown && !s.hasGapFrom(at.LastID) {
			at.Read = increment(at.Read)
		} else {
			at.Read = s.addedUpTo(e.ID)
		}
		at.LastID = e.ID
		if track {
			c.Assign(fx, e.ID, now, 1)
		}
		visit(e)
		n++
		if int64(n) == limit {
			break
		}
	}
	if n > 0 {
		g.Advance(fx, at)
		if track {
			c.MarkActive(fx, now)
		}
	}
	return n
}

// Lag is the number of entries that the group has yet to read, if the counters can tell.
func (g *Group) Lag() (lag int64, known bool) {
	s, read := g.stream, g.position.Read
	first, found := s.First()
	if !found || g.position.LastID.Less(first.ID) && s.marks.MaxDeleted.Less(first.ID) {
		return int64(s.Len()), true
	}
	if read == Unknown || s.hasGapFrom(g.position.LastID) {
		read = s.addedUpTo(g.position.LastID)
	}
	return s.marks.Added - read, read != Unknown
}

// hasGapFrom reports that an entry was deleted at or after id.
func (s *Stream) hasGapFrom(id ID) bool {
	return s.marks.MaxDeleted != (ID{}) && !s.marks.MaxDeleted.Less(id)
}

// addedUpTo counts the entries ever added up to id. Only at the stream's ends is that not Unknown.
func (s *Stream) addedUpTo(id ID) int64 {
	first, found := s.First()
	switch m := s.marks; {
	case m.Added == 0:
		return 0
	case m.LastID.Less(id):
		return Unknown
	case !found || id == m.LastID:
		return m.Added
	case !m.MaxDeleted.Less(first.ID) || first.ID.Less(id):
		return Unknown
	case id == first.ID:
		return m.Added - int64(s.Len()) + 1
	default:
		return m.Added - int64(s.Len())
	}
}
