package engine

import (
	"errors"
	"math/rand/v2"

	"github.com/ninegrid/ninegrid/engine/internal/table"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// ErrWrongType says that a key holds another type than the command works on.
var ErrWrongType = errors.New("the key holds another type")

// A Guard is asked before a Tx opens any key. That is how access rules cover keys that are not among a command's
// arguments, such as the stream of a fence.
type Guard interface {
	Touch(key []byte, write bool) error
}

// Counts are what a Tx has done since its owner last cleared them.
type Counts struct {
	Hits, Misses, Changes int64
}

// A Tx is one goroutine's access to the keyspace, reused from command to command:
//
//	Want... -> Lock -> open keys, change them -> Commit -> Lock again, or Release
//
// Everything between Lock and Commit is atomic and becomes one log record.
type Tx struct {
	// DB is the database in which keys are opened.
	DB int
	// Guard may be nil.
	Guard Guard
	// Bounds, if set, is asked after Guard. It confines a command to its slot in a cluster.
	Bounds Guard
	// Owner identifies the Tx to the Observer.
	Owner uint64
	// NoTouch leaves last-access times alone.
	NoTouch bool
	Counts  Counts
	// Depth counts the rules that led, one after another, to the changes being made.
	Depth int

	ks  *Keyspace
	now int64
	// heldAt is the time beyond which Now does not go, or 0. See HoldTime.
	heldAt int64
	// replaying says that the changes come from a record, which also says when a key goes.
	replaying bool
	// uncheckedPrefetches counts down the calls of PrefetchKeys that take the database to be large without checking.
	uncheckedPrefetches uint8

	opened  []*Effects // the keys opened for writing; the spare capacity is a pool
	changed bool       // the command has changed something, expiry aside
	record  record
	notices []notice
	endings []ending
	ready   []dbKey // changed keys that have waiters

	pcg    rand.PCG
	random *rand.Rand
	lockSet
}

// NewTx returns a Tx on database 0.
func (ks *Keyspace) NewTx() *Tx { return &Tx{ks: ks, record: record{Writer: new(codec.Writer)}} }

// logging reports whether changes are encoded.
func (tx *Tx) logging() bool { return (tx.ks.log != nil || len(tx.ks.feeds) > 0) && !tx.replaying }

// Keyspace is the keyspace that tx works on.
func (tx *Tx) Keyspace() *Keyspace { return tx.ks }

// Now is the time in Unix milliseconds. It is read at first use, under the locks, and stands still until Commit.
func (tx *Tx) Now() int64 {
	if tx.now == 0 {
		tx.now = heldBack(tx.ks.clock(), tx.heldAt)
	}
	return tx.now
}

// Rand returns a source for one command's random choices.
func (tx *Tx) Rand() *rand.Rand {
	tx.ks.randomMu.Lock()
	tx.pcg.Seed(tx.ks.random.Uint64(), tx.ks.random.Uint64())
	tx.ks.randomMu.Unlock()
	if tx.random == nil {
		tx.random = rand.New(&tx.pcg)
	}
	return tx.random
}

// A place is where a key is or would be.
type place struct {
	db     int
	stripe int
	hash   table.Hash
	shard  *shard // nil if the stripe has none for the database
	entry  *Entry // nil if the key is missing
}

// locate fills p for a key that is held, expired or not. sum is its table.Sum.
func (tx *Tx) locate(p *place, key string, sum uint64, mode Mode) error {
	p.db, p.stripe, p.hash, p.entry = tx.DB, tx.ks.stripeOf(sum), table.Fold(sum), nil
	if tx.modeOf(p.stripe) < mode {
		tx.want(sum, mode)
		return ErrRelock
	}
	p.shard = tx.ks.stripes[p.stripe].shard(p.db)
	if p.shard != nil {
		p.entry, _ = p.shard.keys.GetHashed(p.hash, key)
	}
	return nil
}

// pastDeadline follows Redis: a key lives through the millisecond of its deadline.
func (tx *Tx) pastDeadline(e *Entry) bool { return e.deadline != 0 && e.deadline < tx.Now() }

// lapsed reports that time has removed all that e's value held.
func (tx *Tx) lapsed(e *Entry) bool {
	timed, ok := e.value.(Timed)
	if !ok {
		return false
	}
	alarm := timed.Alarm()
	if alarm == nil {
		return false
	}
	due := alarm.Due()
	return due != 0 && due <= tx.Now() && timed.Lapsed(tx.Now())
}

func (tx *Tx) visible(e *Entry) bool { return e != nil && !tx.pastDeadline(e) && !tx.lapsed(e) }

func (tx *Tx) touch(e *Entry) {
	if !tx.NoTouch {
		e.touch(tx.ks.seconds.Load())
	}
}

func (tx *Tx) permit(key []byte, write bool) error {
	if tx.Guard != nil {
		if err := tx.Guard.Touch(key, write); err != nil {
			return err
		}
	}
	if tx.Bounds != nil {
		return tx.Bounds.Touch(key, write)
	}
	return nil
}

// Peek returns a key's entry, or nil, without counting as an access.
func (tx *Tx) Peek(key []byte) (*Entry, error) {
	if err := tx.permit(key, false); err != nil {
		return nil, err
	}
	var p place
	if err := tx.locate(&p, raw.String(key), table.Sum(key), Shared); err != nil || !tx.visible(p.entry) {
		return nil, err
	}
	return p.entry, nil
}

// ReadLive returns a key's value, or nil. If its type is Concurrent, others may be writing it.
func (tx *Tx) ReadLive(key []byte) (Value, error) {
	e, err := tx.Peek(key)
	if err != nil {
		return nil, err
	}
	if e == nil {
		tx.Counts.Misses++
		if tx.ks.observer != nil {
			tx.notify(tx.DB, string(key), classMiss, "keymiss")
		}
		return nil, nil
	}
	return tx.hit(e), nil
}

func (tx *Tx) hit(e *Entry) Value {
	tx.Counts.Hits++
	tx.touch(e)
	return e.value
}

// Read returns a key's value, or nil. Nobody else changes it until Commit.
func (tx *Tx) Read(key []byte) (Value, error) {
	v, err := tx.ReadLive(key)
	if v != nil && v.Type().Concurrent {
		if err := tx.Need(key, Exclusive); err != nil {
			tx.Counts.Hits--
			return nil, err
		}
	}
	return v, err
}

// Write opens a key exclusively. It returns the value, or nil, and the Effects through which the key is changed or
// created. The key's bytes must stay as they are until Commit.
func (tx *Tx) Write(key []byte) (Value, *Effects, error) {
	v, fx, err := tx.write(key, Exclusive)
	if v != nil && len(linksOf(fx.entry)) > 0 { // the command may remove the value
		if err := fx.NeedLinks(); err != nil {
			return nil, nil, err
		}
	}
	return v, fx, err
}

// Modify is Write for a command that will not delete or overwrite a Linked value, and so needs none of its links yet.
func (tx *Tx) Modify(key []byte) (Value, *Effects, error) { return tx.write(key, Exclusive) }

// WriteLive is like Write, but a shared lock is enough for an existing value of a Concurrent type. See Effects.Shared.
func (tx *Tx) WriteLive(key []byte) (Value, *Effects, error) { return tx.write(key, Shared) }

func (tx *Tx) write(key []byte, mode Mode) (Value, *Effects, error) {
	if err := tx.permit(key, true); err != nil {
		return nil, nil, err
	}
	fx, err := tx.open(raw.String(key), mode)
	if err != nil {
		return nil, nil, err
	}
	if fx.entry != nil && !tx.visible(fx.entry) {
		if fx.shared {
			return nil, nil, tx.need(fx.stripe, Exclusive)
		}
		if err := fx.NeedLinks(); err != nil {
			return nil, nil, err
		}
		fx.expireOrLapse()
	}
	if fx.entry == nil {
		return nil, fx, nil
	}
	tx.touch(fx.entry)
	return fx.entry.value, fx, nil
}

// open returns the Effects of a key, expired or not, once a running snapshot has what it needs of it.
func (tx *Tx) open(key string, mode Mode) (*Effects, error) {
	n := len(tx.opened)
	if n == cap(tx.opened) || tx.opened[:n+1][n] == nil {
		tx.opened = append(tx.opened, &Effects{tx: tx})[:n]
	}
	fx := tx.opened[:n+1][n]
	if err := tx.locate(&fx.place, key, table.SumString(key), mode); err != nil {
		return nil, err
	}
	unsaved := fx.entry != nil && tx.ks.unsaved(fx.entry)
	fx.shared = tx.modeOf(fx.stripe) == Shared
	if fx.shared && (fx.entry == nil || unsaved || !fx.entry.Type().Concurrent) {
		fx.place = place{stripe: fx.stripe}
		return nil, tx.need(fx.stripe, Exclusive)
	}
	if unsaved {
		tx.ks.snapshot.save(fx.shard, fx.entry)
	}
	fx.key, tx.opened = key, tx.opened[:n+1]
	return fx, nil
}

func as[V Value](v Value, err error) (V, error) {
	typed, ok := v.(V)
	if !ok && v != nil {
		return typed, ErrWrongType
	}
	return typed, err
}

// Read is like Tx.Read for one type: nil if the key is missing, ErrWrongType if it holds another.
func Read[V Value](tx *Tx, key []byte) (V, error) { return as[V](tx.Read(key)) }

// Write is like Tx.Write for one type.
func Write[V Value](tx *Tx, key []byte) (V, *Effects, error) {
	v, fx, err := tx.Write(key)
	typed, err := as[V](v, err)
	return typed, fx, err
}

// Create is like Write, but puts an empty value of type t in a missing key. The key stays only if an Op is recorded.
func Create[V Value](tx *Tx, key []byte, t *Type) (V, *Effects, error) {
	return CreateFor[V](tx, key, t, 0)
}

// CreateFor is like Create for a value that, if it is new, is about to hold size bytes.
func CreateFor[V Value](tx *Tx, key []byte, t *Type, size int) (V, *Effects, error) {
	v, fx, err := tx.Write(key)
	if err == nil && v == nil {
		v = fx.CreateFor(t, size)
	}
	typed, err := as[V](v, err)
	return typed, fx, err
}
