package commands

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/hash"
	"github.com/ninegrid/ninegrid/engine/str"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// A valueKind is what a lookup reads, and what it found.
type valueKind uint8

const (
	noValue     valueKind = iota // the key or field is missing
	stringValue                  // as GET reads
	fieldValue                   // as HGET reads
	hashValue                    // as HGETALL reads
	otherType                    // the key holds another type than the lookup reads
)

// A fetched is the answer to a lookup.
type fetched struct {
	kind valueKind
	// text is the value. For a hashValue it is the number of fields, then each name and value, as codec writes them.
	text []byte
}

// A fetcher reads the keys that joins and SORT's patterns name, and is the only way in which they do. The keys obey
// the caller's access rules. Those that are not held are locked a few at a time in place of the held ones, so the
// command must have committed, or hold them all.
type fetcher struct {
	// held has the bytes of all values so far. It only grows, so those of earlier fetches stay valid.
	held codec.Writer
	// lenient takes a key of another type as missing, as SORT does.
	lenient bool
	// underLocks says that the command has yet to write, so it cannot wait for another node.
	underLocks bool
	remote     []remoteLookup
}

// fetch reads each key once, and puts what each pattern reads of it in the cells from that key's target on. Lookups on
// other nodes are left for fetchRemote.
func (f *fetcher) fetch(c *call, keys [][]byte, patterns []*keyPattern, cells []fetched, targets []int) error {
	defer func(bounds engine.Guard) { c.tx.Bounds = bounds }(c.leaveBounds())
	if c.inst.cluster != nil {
		c.tx.Bounds = (*nodeBounds)(c)
	}
	limit := c.maxStringLength()
	return c.tx.ReadEach(keys, func(i int, v engine.Value, err error) error {
		row := cells[targets[i]:][:len(patterns)]
		if err != nil {
			return f.postpone(c, err, keys[i], patterns, row)
		}
		for column, p := range patterns {
			from := len(f.held.Buf)
			if !f.settle(&row[column], f.hold(p, v), from) {
				return wrongJoinedType(keys[i], p)
			}
			if int64(len(f.held.Buf)) > limit {
				return joinTooLong(limit)
			}
			// Earlier cells keep alive the buffers that held has outgrown.
			if !c.affords(3 * cap(f.held.Buf)) {
				return c.inst.outOfClientMemory("the reply")
			}
		}
		return nil
	})
}

// settle gives a cell what has been held since from, and reports whether its kind is allowed.
func (f *fetcher) settle(cell *fetched, kind valueKind, from int) bool {
	cell.kind, cell.text = kind, f.held.Buf[from:]
	if kind == otherType {
		cell.kind = noValue
	}
	return kind != otherType || f.lenient
}

func joinTooLong(limit int64) error {
	return errorf("the joined keys or values are longer than proto-max-bulk-len (%d bytes)", limit)
}

func wrongJoinedType(key []byte, p *keyPattern) error {
	wanted := "hash"
	if p.reads == stringValue {
		wanted = "string"
	}
	return replyError("WRONGTYPE the joined key '" + string(excerpt(key)) + "' does not hold a " + wanted)
}

// hold copies what p reads of v.
func (f *fetcher) hold(p *keyPattern, v engine.Value) valueKind {
	switch v := v.(type) {
	case nil:
		return noValue
	case *str.String:
		if p.reads == stringValue {
			f.held.Buf = v.AppendRange(f.held.Buf, 0, v.Len())
			return stringValue
		}
	case *hash.Hash:
		switch p.reads {
		case fieldValue:
			value, found := v.Get(p.field)
			f.held.Buf = append(f.held.Buf, value...)
			if !found {
				return noValue
			}
			return fieldValue
		case hashValue:
			f.held.Uint(uint64(v.Len()))
			for field, value := range v.All() {
				f.held.Bytes(field).Bytes(value)
			}
			return hashValue
		}
	}
	return otherType
}

func (c *call) replyFetched(v *fetched) {
	switch v.kind {
	case stringValue, fieldValue:
		c.out.Bulk(v.text)
	case hashValue:
		var r codec.Reader
		r.Reset(v.text)
		for c.out.Map(r.Count()); r.Len() > 0; {
			c.out.Bulk(r.Bytes())
		}
	default:
		c.out.Null()
	}
}
