package rdb

import (
	"encoding/binary"

	"github.com/ninegrid/ninegrid/engine/stream"
)

// A Stream has its entries in order, and marks that do not lie behind them.
type Stream struct {
	Entries []StreamEntry
	Marks   stream.Marks
	Groups  []Group
}

// A StreamEntry has each field's name followed by its value.
type StreamEntry struct {
	ID     stream.ID
	Fields [][]byte
}

// A Group is a consumer group.
type Group struct {
	Name      []byte
	Position  stream.Position
	Consumers []Consumer
}

// A Consumer has its times in Unix milliseconds. The entries that XNACK has released belong to one with an empty name,
// which is how Redis shows them.
type Consumer struct {
	Name         []byte
	Seen, Active int64
	Pending      []Pending
}

// Pending is an entry that was delivered and has not been acknowledged.
type Pending struct {
	ID                      stream.ID
	DeliveredAt, Deliveries int64
}

func (d *decoder) streamID() stream.ID { return stream.ID{Ms: d.length(), Seq: d.length()} }

func (d *decoder) fixedStreamID() stream.ID {
	return stream.ID{Ms: d.bigEndian(8), Seq: d.bigEndian(8)}
}

func (d *decoder) stream(code byte) *Stream {
	s := new(Stream)
	d.repeat(func() { d.streamNode(s) })
	length := d.length()
	s.Marks = stream.Marks{LastID: d.streamID(), Added: int64(length)}
	if code >= typeStream2 {
		d.streamID() // of the first entry
		s.Marks.MaxDeleted, s.Marks.Added = d.streamID(), int64(d.length())
	}
	if length != uint64(len(s.Entries)) || s.Marks.Added < int64(length) || s.Marks.LastID.Less(s.lastEntry()) {
		d.fail("a stream's counters disagree with its entries")
	}
	d.repeat(func() { s.Groups = append(s.Groups, d.group(code)) })
	if code >= typeStream4 {
		d.skipProducers()
	}
	return s
}

func (s *Stream) lastEntry() (id stream.ID) {
	if len(s.Entries) > 0 {
		id = s.Entries[len(s.Entries)-1].ID
	}
	return id
}

// streamNode reads a run of entries. Their IDs are relative to the node's, and they may share its field names.
func (d *decoder) streamNode(s *Stream) {
	const deleted, sharesNames = 1, 2
	nodeID, items := d.string(), d.unpack(nil, listpack())
	if len(nodeID) != 16 {
		d.fail("a stream's node has a malformed ID")
		return
	}
	next := func(n int64) (taken [][]byte) {
		if n < 1 || n > int64(len(items)) {
			d.fail("a stream's node is damaged")
			return [][]byte{nil}
		}
		taken, items = items[:n:n], items[n:]
		return taken
	}
	number := func() int64 { return d.integer(next(1)[0]) }
	next(2) // the counts of live and deleted entries
	names := next(number())
	next(1)
	for len(items) > 0 && d.err == nil {
		flags := number()
		entry := StreamEntry{ID: stream.ID{
			Ms:  binary.BigEndian.Uint64(nodeID) + uint64(number()),
			Seq: binary.BigEndian.Uint64(nodeID[8:]) + uint64(number()),
		}}
		if flags&sharesNames == 0 {
			entry.Fields = next(2 * number())
		} else {
			for i, value := range next(int64(len(names))) {
				entry.Fields = append(entry.Fields, names[i], value)
				d.spend(elementCost + len(names[i]))
			}
		}
		next(1) // the count of the entry's items
		if flags&deleted != 0 {
			continue
		}
		if !s.lastEntry().Less(entry.ID) {
			d.fail("a stream's entries are out of order")
		}
		s.Entries = append(s.Entries, entry)
	}
}

func (d *decoder) group(code byte) Group {
	g := Group{Name: d.element(), Position: stream.Position{LastID: d.streamID(), Read: stream.Unknown}}
	if code >= typeStream2 {
		g.Position.Read = max(int64(d.length()), stream.Unknown)
	}
	unowned := map[stream.ID]Pending{}
	d.repeat(func() {
		p := Pending{ID: d.fixedStreamID(), DeliveredAt: d.signed(8), Deliveries: int64(d.length())}
		if _, repeated := unowned[p.ID]; repeated || p.Deliveries < 0 {
			d.fail("a pending entry is damaged")
		}
		unowned[p.ID] = p
		d.spend(3 * elementCost)
	})
	claim := func() (owned []Pending) {
		d.repeat(func() {
			p, found := unowned[d.fixedStreamID()]
			if !found {
				d.fail("a consumer's pending entry is not its group's")
			}
			delete(unowned, p.ID)
			owned = append(owned, p)
		})
		return owned
	}
	d.repeat(func() {
		c := Consumer{Name: d.element(), Seen: d.signed(8)}
		c.Active = c.Seen
		if code >= typeStream3 {
			c.Active = d.signed(8)
		}
		c.Pending = claim()
		g.Consumers = append(g.Consumers, c)
	})
	if code >= typeStream5 {
		if released := claim(); len(released) > 0 {
			g.Consumers = append(g.Consumers, Consumer{Active: stream.Unknown, Pending: released})
		}
	}
	if len(unowned) > 0 {
		d.fail("a pending entry has no consumer")
	}
	return g
}

// skipProducers passes what Redis remembers for XADD's IDMP option, which ninegrid lacks.
func (d *decoder) skipProducers() {
	d.length() // how long ids are remembered
	d.length() // and how many
	d.repeat(func() {
		d.string()
		d.repeat(func() {
			d.string()
			d.streamID()
		})
	})
	d.length() // the ids seen
	d.length() // and the duplicates among them
}
