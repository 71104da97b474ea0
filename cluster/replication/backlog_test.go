package replication

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/ninegrid/ninegrid/persistence"
)

func newReader() *reader { return &reader{wake: make(chan struct{}, 1), abort: func(error) {}} }

// Readers come and go at random, and keep what they were lent while the backlog moves on and reuses its blocks.
func TestBacklogGivesEachReaderTheStream(t *testing.T) {
	const limit = 3 * blockSize
	b := &backlog{limit: func() int64 { return limit }, history: persistence.History{ID: "h"}}
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	var stream []byte
	var r *reader
	lent, next := map[int64][]byte{}, int64(0)
	for range 5000 {
		switch choice := random.IntN(40); {
		case choice < 25:
			records := make([]byte, 1+random.IntN(1<<random.IntN(18)))
			_, _ = source.Read(records)
			b.append(int64(len(stream)), records)
			stream = append(stream, records...)
			if start, end := b.bounds(); r == nil && end-start > limit {
				t.Fatalf("%d bytes are kept for nobody", end-start)
			}
		case r == nil && choice == 25:
			start, end := b.bounds()
			r, next = newReader(), start+random.Int64N(end-start+1)
			if _, ok := b.resume(r, "h", next); !ok {
				t.Fatalf("cannot resume at %d, within %d to %d", next, start, end)
			}
		case r != nil && choice == 25:
			b.release(r)
			r = nil
		case r != nil:
			position, records := b.take(r)
			if position != next || len(records) == 0 && next != int64(len(stream)) {
				t.Fatalf("got %d bytes at %d; want some at %d", len(records), position, next)
			}
			lent[position], next = records, next+int64(len(records))
		}
	}
	for position, records := range lent {
		if !bytes.HasPrefix(stream[position:], records) {
			t.Fatalf("the records at %d are wrong", position)
		}
	}
}

func TestResumeNeedsASharedPast(t *testing.T) {
	b := &backlog{limit: func() int64 { return 1 << 20 }}
	b.append(100, make([]byte, 100))
	b.continueAt(persistence.Cut{History: persistence.History{ID: "new", Former: "old", FormerEnd: 150}, Position: 200})
	for _, c := range []struct {
		id       string
		position int64
		want     bool
	}{
		{"new", 100, true}, {"new", 200, true}, {"new", 99, false}, {"new", 201, false},
		{"old", 150, true}, {"old", 151, false}, {"other", 150, false}, {"", 150, false},
	} {
		if _, got := b.resume(newReader(), c.id, c.position); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
