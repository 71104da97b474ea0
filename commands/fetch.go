package commands

import (
	"bytes"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/codec"
	"github.com/ninegrid/ninegrid/engine/hash"
	"github.com/ninegrid/ninegrid/engine/str"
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

// A lookup asks for one value.
type lookup struct {
	key, field []byte
	reads      valueKind
}

// A fetched is the answer to a lookup.
type fetched struct {
	kind valueKind
	// text is the value. For a hashValue it is the number of fields, then each name and value, as codec writes them.
	text []byte
}

// A fetchBatch is lookups in, and a value for each out.
type fetchBatch struct {
	lookups []lookup
	values  []fetched
	// held has the bytes of all values so far. It only grows, so those of earlier batches stay valid.
	held codec.Writer
	// underLocks says that the command has yet to write, so it cannot wait for another node.
	underLocks bool
}

// fetch answers a batch. It is the only way in which joins and SORT's patterns read keys. The keys obey the caller's
// access rules. Those that are not held are locked one at a time in place of the held ones, so the command must have
// committed, or hold them all.
func (c *call) fetch(b *fetchBatch) (err error) {
	defer func(bounds engine.Guard) { c.tx.Bounds = bounds }(c.leaveBounds())
	limit := c.maxStringLength()
	var v engine.Value
	var here bool
	var remote []int
	b.values = b.values[:0]
	for i := range b.lookups {
		l := &b.lookups[i]
		if i == 0 || !bytes.Equal(l.key, b.lookups[i-1].key) {
			if v, here, err = c.readJoined(l.key); err != nil {
				return err
			}
		}
		if !here {
			remote = append(remote, i)
		}
		from := len(b.held.Buf)
		kind := b.hold(l, v)
		if err := b.checkSize(limit); err != nil {
			return err
		}
		b.values = append(b.values, fetched{kind, b.held.Buf[from:]})
	}
	if len(remote) > 0 {
		return c.fetchRemote(b, remote)
	}
	return nil
}

// readJoined opens a key, unless it is on another node.
func (c *call) readJoined(key []byte) (v engine.Value, here bool, err error) {
	if c.mode != callQueued && c.inst.cluster == nil {
		v, err = c.tx.ReadAlone(key)
		return v, true, err
	}
	if c.mode != callQueued && c.tx.Need(key, engine.Shared) != nil {
		c.tx.Lock()
	}
	if !c.isHere(key) {
		return nil, false, c.permitRemote(key)
	}
	v, err = c.tx.ReadLive(key)
	return v, true, err
}

func (b *fetchBatch) checkSize(limit int64) error {
	if int64(len(b.held.Buf)) > limit {
		return joinTooLong(limit)
	}
	return nil
}

// hold copies what l reads of v.
func (b *fetchBatch) hold(l *lookup, v engine.Value) valueKind {
	switch v := v.(type) {
	case nil:
		return noValue
	case *str.String:
		if l.reads == stringValue {
			b.held.Buf = v.AppendRange(b.held.Buf, 0, v.Len())
			return stringValue
		}
	case *hash.Hash:
		switch l.reads {
		case fieldValue:
			value, found := v.Get(l.field)
			if b.held.Buf = append(b.held.Buf, value...); !found {
				return noValue
			}
			return fieldValue
		case hashValue:
			b.held.Uint(uint64(v.Len()))
			for field, value := range v.All() {
				b.held.Bytes(field).Bytes(value)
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
