package query

import (
	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/hash"
	"github.com/ninegrid/ninegrid/engine/str"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// A valueKind is what a lookup reads, and what it found.
type valueKind uint8

const (
	NoValue     valueKind = iota // the key or field is missing
	stringValue                  // as GET reads
	fieldValue                   // as HGET reads
	hashValue                    // as HGETALL reads
	otherType                    // the key holds another type than the lookup reads
)

// A Fetched is the answer to a lookup.
type Fetched struct {
	Kind valueKind
	// Text is the value. For a hashValue it is the number of fields, then each name and value, as codec writes them.
	Text []byte
}

// A Fetcher reads the keys that joins and SORT's patterns name, and is the only way in which they do. The keys obey
// the caller's access rules. Those that are not held are locked a few at a time in place of the held ones, so the
// command must have committed, or hold them all.
type Fetcher struct {
	// held has the bytes of all values so far. It only grows, so those of earlier fetches stay valid.
	held codec.Writer
	// Lenient takes a key of another type as missing, as SORT does.
	Lenient bool
	// UnderLocks says that the command has yet to write, so it cannot wait for another node.
	UnderLocks bool
	remote     []remoteLookup
}

// fetch reads each key once, and puts what each pattern reads of it in the cells from that key's target on. Lookups on
// other nodes are left for fetchRemote.
func (f *Fetcher) fetch(c *call.Call, keys [][]byte, patterns []*KeyPattern, cells []Fetched, targets []int) error {
	defer func(bounds engine.Guard) { c.Tx.Bounds = bounds }(leaveBounds(c))
	if c.InCluster() {
		c.Tx.Bounds = c.Remote.NodeBounds()
	}
	limit := c.MaxStringLength()
	return c.Tx.ReadEach(keys, func(i int, v engine.Value, err error) error {
		row := cells[targets[i]:][:len(patterns)]
		if err != nil {
			return f.postpone(c, err, keys[i], patterns, row)
		}
		h, isHash := v.(*hash.Hash)
		live := h.Live(c.Tx)
		for column, p := range patterns {
			from, room := len(f.held.Buf), cap(f.held.Buf)
			var kind valueKind
			if isHash && p.reads == fieldValue { // the usual join
				kind = f.holdField(live, p.field)
			} else {
				kind = f.hold(c.Tx, p, v)
			}
			if !f.settle(&row[column], kind, from) {
				return wrongJoinedType(keys[i], p)
			}
			if int64(len(f.held.Buf)) > limit {
				return joinTooLong(limit)
			}
			// Earlier cells keep alive the buffers that held has outgrown.
			if (from == 0 || cap(f.held.Buf) != room) && !c.Server.TryCharge(3*cap(f.held.Buf)) {
				return c.Server.OutOfClientMemory("the reply")
			}
		}
		return nil
	})
}

// settle gives a cell what has been held since from, and reports whether its kind is allowed.
func (f *Fetcher) settle(cell *Fetched, kind valueKind, from int) bool {
	cell.Kind, cell.Text = kind, f.held.Buf[from:]
	if kind == otherType {
		cell.Kind = NoValue
	}
	return kind != otherType || f.Lenient
}

func joinTooLong(limit int64) error {
	return call.Errorf("the joined keys or values are longer than proto-max-bulk-len (%d bytes)", limit)
}

func wrongJoinedType(key []byte, p *KeyPattern) error {
	wanted := "hash"
	if p.reads == stringValue {
		wanted = "string"
	}
	return call.Error("WRONGTYPE the joined key '" + string(call.Excerpt(key)) + "' does not hold a " + wanted)
}

func (f *Fetcher) holdField(h hash.View, field []byte) valueKind {
	value, found := h.Get(field)
	if !found {
		return NoValue
	}
	f.held.Buf = append(f.held.Buf, value...)
	return fieldValue
}

// hold copies what p reads of v.
func (f *Fetcher) hold(tx *engine.Tx, p *KeyPattern, v engine.Value) valueKind {
	switch v := v.(type) {
	case nil:
		return NoValue
	case *str.String:
		if p.reads == stringValue {
			f.held.Buf = v.AppendRange(f.held.Buf, 0, v.Len())
			return stringValue
		}
	case *hash.Hash:
		live := v.Live(tx)
		switch p.reads {
		case fieldValue:
			return f.holdField(live, p.field)
		case hashValue:
			f.held.Uint(uint64(live.Len()))
			for field, value := range live.All {
				f.held.Bytes(field).Bytes(value)
			}
			return hashValue
		}
	}
	return otherType
}

func ReplyFetched(c *call.Call, v *Fetched) {
	switch v.Kind {
	case stringValue, fieldValue:
		c.Out.Bulk(v.Text)
	case hashValue:
		var r codec.Reader
		r.Reset(v.Text)
		for c.Out.Map(r.Count()); r.Len() > 0; {
			c.Out.Bulk(r.Bytes())
		}
	default:
		c.Out.Null()
	}
}
