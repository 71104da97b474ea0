package engine

import (
	"encoding/binary"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// ErrEmptyValue is what Unmarshal says of a value that held nothing but definitions.
var ErrEmptyValue = fmt.Errorf("%w: the value is empty", codec.ErrMalformed)

// Marshal appends a value's type and ops, without its definitions (see Defining). Nobody may change the value
// meanwhile.
func Marshal(buf []byte, v Value) []byte {
	w := &codec.Writer{Buf: append(buf, byte(v.Type().ID))}
	v.Encode(&Encoder{w: w, DataOnly: true})
	return w.Buf
}

// Unmarshal builds a value from what Marshal wrote. The bytes need not be trusted.
func (ks *Keyspace) Unmarshal(data []byte) (Value, error) {
	var r codec.Reader
	r.Reset(data)
	id := TypeID(r.Byte())
	if id > maxTypeID || ks.types[id] == nil {
		return nil, r.Fail(fmt.Sprintf("data type %d is unknown to this version", id))
	}
	v := ks.types[id].New()
	for r.Len() > 0 {
		if err := applyOp(v, Op(r.Byte()), &r); err != nil {
			return nil, err
		}
	}
	if v.Empty() {
		return nil, ErrEmptyValue
	}
	if d, ok := v.(Defining); ok && d.HasDefinitions() {
		return nil, r.Fail("the value holds definitions")
	}
	return v, nil
}

// DigestValue hashes what a value holds, whatever its layout in memory. Nobody may change it meanwhile.
func DigestValue(v Value) uint64 {
	digest, ordered := uint64(v.Type().ID), v.Type().Ordered
	w := new(codec.Writer)
	fold := func() {
		if ordered {
			w.Fixed64(digest)
		}
		digest += xxhash.Sum64(w.Buf)
		w.Buf = w.Buf[:0]
	}
	v.Encode(&Encoder{w: w, limit: 1, spill: fold})
	fold()
	return digest
}

// Digest hashes every key with its database, value and deadline, expired or not. Keyspaces that applied the same
// records have the same digest; an empty one has 0. It holds up all commands while it reads.
func (tx *Tx) Digest() (digest uint64, err error) {
	if err := tx.NeedAll(Exclusive); err != nil {
		return 0, err
	}
	var buf []byte
	err = tx.eachStripe(0, func(_ int, s *stripe) bool {
		for db, sh := range s.shards {
			if sh == nil {
				continue
			}
			for e := range sh.keys.All() {
				buf = append(buf[:0], e.Key()...)
				for _, n := range [...]uint64{uint64(db), uint64(e.deadline), DigestValue(e.value)} {
					buf = binary.LittleEndian.AppendUint64(buf, n)
				}
				digest += xxhash.Sum64(buf)
			}
		}
		return true
	})
	return digest, err
}

// Digest is like Tx.Digest for a caller that holds no keys.
func (ks *Keyspace) Digest() uint64 {
	tx := ks.NewTx()
	tx.WantAll(Exclusive)
	tx.Lock()
	defer tx.Unlock()
	digest, _ := tx.Digest() // every stripe is held
	return digest
}
