package engine

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// A tally is the tests' data type: a number that is empty at zero. From freezeFrom up it acts as a large value.
type tally struct{ n int64 }

const opTallyAdd Op = 1

const freezeFrom = 5

var tallyType = &Type{ID: maxTypeID, Name: "tally", New: func() Value { return new(tally) }}

func (*tally) Type() *Type         { return tallyType }
func (v *tally) Empty() bool       { return v.n == 0 }
func (*tally) Encoding() string    { return "int" }
func (v *tally) Encode(e *Encoder) { e.Op(opTallyAdd).Int(v.n) }

func (v *tally) Size() int64 {
	if v.n >= freezeFrom {
		return largeKey
	}
	return 8
}

func (v *tally) Apply(_ Op, r *codec.Reader) error {
	v.n += r.Int()
	return r.Err()
}

func (v *tally) Freeze() func(*Encoder) {
	if v.n < freezeFrom {
		return nil
	}
	frozen := *v
	return frozen.Encode
}

// add changes a tally whose key need not be held yet.
func add(tx *Tx, key string, n int64) error {
	v, fx, err := Create[*tally](tx, []byte(key), tallyType)
	if err == nil {
		v.n += n
		fx.Op(opTallyAdd).Int(n)
	}
	return err
}

// A fixture is a keyspace with a frozen clock and a log in memory.
type fixture struct {
	*Keyspace
	t   *testing.T
	now atomic.Int64

	mu      sync.Mutex
	records []byte
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	f.now.Store(1_000_000)
	f.Keyspace = New(Options{Types: []*Type{tallyType}, Databases: 2, Clock: f.now.Load})
	f.SetLog(f)
	return f
}

func (f *fixture) Append(record []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.records = append(f.records, record...)
}

// logged returns the log so far.
func (f *fixture) logged() []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.records[:len(f.records):len(f.records)]
}

// run performs a command that starts without locks and so finds each one through ErrRelock.
func (f *fixture) run(db int, command func(*Tx) error) {
	tx := f.NewTx()
	tx.DB = db
	tx.Lock()
	defer tx.Release()
	err := command(tx)
	for ; errors.Is(err, ErrRelock); err = command(tx) {
		tx.Relock()
	}
	tx.Commit()
	if err != nil {
		f.t.Error(err)
	}
}

// get returns a key's number, or 0 if it is missing.
func (f *fixture) get(db int, key string) (n int64) {
	f.run(db, func(tx *Tx) error {
		v, err := Read[*tally](tx, []byte(key))
		if v != nil {
			n = v.n
		}
		return err
	})
	return n
}

// digestOf replays records into an empty keyspace.
func (f *fixture) digestOf(records []byte) uint64 {
	f.t.Helper()
	replayed := f.Sibling()
	if err := replayed.NewApplier().Apply(records); err != nil {
		f.t.Fatal(err)
	}
	return replayed.Digest()
}
