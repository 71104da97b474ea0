// Package board is the data type for leaderboards. Members are ranked by tier and then by score, overall and under each
// of their tags. A member can be set to fall back to another tier at a given time, and to expire.
package board

import (
	"cmp"
	"strings"
	"unsafe"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/table"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// A Place is a member where it stands. Higher tiers come first, then higher scores, then lower names.
type Place struct {
	Score float64 // never NaN
	// The name is held in parts so that a Place takes 24 bytes, not 32: a write's cost is the memory that it touches.
	nameData   *byte
	nameLength uint32
	Tier       int32
}

// PlaceOf returns a place in the order, where no member need be. It keeps name, without a copy.
func PlaceOf(tier int32, score float64, name []byte) Place {
	return Place{Tier: tier, Score: score, nameData: unsafe.SliceData(name), nameLength: uint32(len(name))}
}

func (p Place) name() string { return unsafe.String(p.nameData, p.nameLength) }

// Name is the member's name, read-only.
func (p Place) Name() []byte { return raw.Bytes(p.name()) }

// Compare implements tree.Item.
func (p Place) Compare(other Place) int {
	switch {
	case p.Tier != other.Tier:
		return cmp.Compare(other.Tier, p.Tier)
	case p.Score > other.Score:
		return -1
	case p.Score < other.Score:
		return 1
	}
	return strings.Compare(p.name(), other.name())
}

// A Fallback is the tier that a member takes from a Unix millisecond on. The zero value is none.
type Fallback struct {
	At   int64
	Tier int32
}

// A Member is all that a board knows of one name.
type Member struct {
	Place
	Tags     Tags
	Fallback Fallback
	// Deadline is the Unix millisecond from which the member is gone, or 0.
	Deadline int64
}

func (m Member) expired(now int64) bool { return m.Deadline != 0 && m.Deadline <= now }

// Key implements table.Element.
func (m Member) Key() string { return m.name() }

// Prefetch implements table.Element.
func (m Member) Prefetch() { raw.Prefetch(m.nameData) }

// at returns the member as it is at that time, whether or not its fallback has been carried out.
func (m Member) at(now int64) Member {
	if m.Fallback.At != 0 && m.Fallback.At <= now {
		m.Tier, m.Fallback = m.Fallback.Tier, Fallback{}
	}
	return m
}

// A timer files a member under the time of its fallback, or its deadline.
type timer struct {
	at   int64
	name string
}

func (t timer) Compare(other timer) int {
	if t.at != other.at {
		return cmp.Compare(t.at, other.at)
	}
	return strings.Compare(t.name, other.name)
}

// A Board is read by many or written by one. Every member is in members, in order, in the list of each of its tags
// and, if it has a fallback, in timers and, if it has a deadline, in deadlines; no tag's list is empty.
// A change takes logarithmic time for each tag.
type Board struct {
	members   table.Table[Member]
	order     tree.Tree[Place]
	tagged    map[string]*tree.Tree[Place]
	timers    tree.Tree[timer]
	deadlines tree.Tree[timer]
	alarm     engine.Alarm
	bytes     int64 // of the names, the tags and their lists
}

// Len is the number of members, with those that have expired and are yet to be removed.
func (b *Board) Len() int { return b.members.Len() }

// Get returns a member as it is at that time.
func (b *Board) Get(name []byte, now int64) (m Member, found bool) {
	m, found = b.members.Get(name)
	if m.expired(now) {
		return Member{}, false
	}
	return m.at(now), found
}

// Put gives a name the tier, score, tags, fallback and deadline of m, and reports whether it is new.
func (b *Board) Put(fx *engine.Effects, name []byte, m Member) (added bool) {
	old, found := b.members.Get(name)
	m.nameData, m.nameLength = old.nameData, uint32(len(name))
	if !found {
		m.nameData = unsafe.StringData(string(name))
	} else if m == old {
		return false
	}
	m.encode(fx.Op(m.op()))
	b.members.Put(m)
	if !found {
		b.enter(m)
		return true
	}
	if m.Place != old.Place {
		move(&b.order, old.Place, m.Place)
	}
	if m.Tags != old.Tags {
		b.untag(old)
		b.tag(m)
	} else if m.Place != old.Place {
		for tag := range m.Tags.All() {
			move(b.tagged[tag], old.Place, m.Place)
		}
	}
	if m.Fallback.At != old.Fallback.At || m.Deadline != old.Deadline {
		b.unschedule(old)
		b.schedule(m)
	}
	return false
}

func move(list *tree.Tree[Place], from, to Place) {
	tree.Insert(list, to)
	tree.Delete(list, from)
}

// Remove reports whether name was a member.
func (b *Board) Remove(fx *engine.Effects, name []byte) bool {
	old, found := b.members.Delete(name)
	if found {
		fx.Op(opRemove).Bytes(name)
		b.bytes -= int64(len(name))
		tree.Delete(&b.order, old.Place)
		b.untag(old)
		b.unschedule(old)
	}
	return found
}

func (b *Board) enter(m Member) {
	b.bytes += int64(m.nameLength)
	tree.Insert(&b.order, m.Place)
	b.tag(m)
	b.schedule(m)
}

// The sizes of a place in a tree whose nodes are three quarters full, and of a tag's empty list.
const (
	placeSize = int64(unsafe.Sizeof(Place{})) * 4 / 3
	listSize  = 128
)

func (b *Board) tag(m Member) {
	for tag := range m.Tags.All() {
		list := b.tagged[tag]
		if list == nil {
			if b.tagged == nil {
				b.tagged = map[string]*tree.Tree[Place]{}
			}
			list = new(tree.Tree[Place])
			b.tagged[strings.Clone(tag)] = list
			b.bytes += listSize + int64(len(tag))
		}
		tree.Insert(list, m.Place)
		b.bytes += placeSize + int64(len(tag))
	}
}

func (b *Board) untag(m Member) {
	for tag := range m.Tags.All() {
		list := b.tagged[tag]
		tree.Delete(list, m.Place)
		if list.Len() == 0 {
			delete(b.tagged, tag)
			b.bytes -= listSize + int64(len(tag))
		}
		b.bytes -= placeSize + int64(len(tag))
	}
}

func (b *Board) schedule(m Member) {
	if m.Fallback.At != 0 {
		tree.Insert(&b.timers, timer{m.Fallback.At, m.name()})
		b.alarm.Advance(m.Fallback.At)
	}
	if m.Deadline != 0 {
		tree.Insert(&b.deadlines, timer{m.Deadline, m.name()})
		b.alarm.Advance(m.Deadline)
	}
}

func (b *Board) unschedule(m Member) {
	if m.Fallback.At != 0 {
		tree.Delete(&b.timers, timer{m.Fallback.At, m.name()})
	}
	if m.Deadline != 0 {
		tree.Delete(&b.deadlines, timer{m.Deadline, m.name()})
	}
}

// Prefetch implements engine.Prefetcher.
func (b *Board) Prefetch(lookups []engine.Lookup, _ engine.PrefetchSteps) engine.PrefetchSteps {
	return engine.PrefetchElements(&b.members, lookups)
}
