package persistence

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"

	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// A History identifies one unbroken sequence of records, like Redis's replication ID. Two nodes with the same ID and
// position hold the same data. A restart or promotion starts a new history, whose records up to FormerEnd are those of
// the history Former.
type History struct {
	ID        string
	Former    string // empty if there is none
	FormerEnd int64
}

// Branch returns a history with a new ID that continues h from a position.
func (h History) Branch(position int64) History {
	return History{ID: hex.EncodeToString(randomBytes(20)), Former: h.ID, FormerEnd: position}
}

func (h History) write(w *codec.Writer) *codec.Writer {
	return w.String(h.ID).String(h.Former).Fixed64(uint64(h.FormerEnd))
}

// Marshal returns the history as the files hold it.
func (h History) Marshal() []byte { return h.write(new(codec.Writer)).Buf }

// UnmarshalHistory reads what Marshal wrote.
func UnmarshalHistory(data []byte) (History, error) {
	var r codec.Reader
	r.Reset(data)
	history := readHistory(&r)
	return history, r.Err()
}

func readHistory(r *codec.Reader) History {
	return History{ID: string(r.Bytes()), Former: string(r.Bytes()), FormerEnd: int64(r.Fixed64())}
}

// A Cut is a point in a stream of records. Its position is a count of bytes, and always falls between two records.
type Cut struct {
	History  History
	Position int64
}

func newLogID() uint64 { return binary.LittleEndian.Uint64(randomBytes(8)) }

// randomBytes never draws on a seeded source: ids must differ between servers that are otherwise alike.
func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // never fails
	return b
}
