package engine

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// An Applier replays records: those of a snapshot or a log at start-up, and a primary's on a replica. Each record
// is applied atomically, without the clock, and is passed on unchanged to the keyspace's own log, if it has one.
type Applier struct {
	tx      *Tx
	effects []effect
	ops     codec.Reader
	bulk    Bulk // the value last loaded, and its load
	load    func(*codec.Reader) error
	loading bool // it belongs to a Loader

	// These are memory for prefetch.
	lookups    [PrefetchGroup]Lookup
	spareSteps PrefetchSteps
}

// NewApplier returns an Applier for one goroutine.
func (ks *Keyspace) NewApplier() *Applier {
	tx := ks.NewTx()
	tx.replaying = true
	return &Applier{tx: tx}
}

// Apply applies a run of whole records. After an error the data may hold part of the failed record.
func (a *Applier) Apply(records []byte) error {
	defer a.tx.Release()
	var r codec.Reader
	prefetched := 1 // the offset up to which records have been prefetched; the first record goes without
	for r.Reset(records); r.Len() > 0; {
		start := len(records) - r.Len()
		if start >= prefetched {
			prefetched = start + a.prefetch(records[start:])
		}
		var err error
		a.effects, err = readRecord(&r, a.effects[:0])
		if err == nil {
			err = a.applyRecord(records[start : len(records)-r.Len()])
		}
		if err != nil {
			return fmt.Errorf("record at byte %d: %w", start, err)
		}
	}
	return nil
}

func (a *Applier) applyRecord(record []byte) error {
	tx := a.tx
	for _, e := range a.effects {
		a.want(e)
	}
	tx.Lock()
	defer tx.Commit()
	for _, e := range a.effects {
		err := a.applyEffect(e)
		tx.EndCommand()
		if err != nil {
			return fmt.Errorf("key %.64q: %w", e.key, err)
		}
	}
	tx.ks.publish(record)
	return nil
}

func (a *Applier) want(e effect) {
	a.tx.Want(e.key, Exclusive)
	if e.typeID != typeKeyspace {
		return
	}
	a.ops.Reset(e.ops)
	switch Op(a.ops.Byte()) {
	case opRename, opCopy:
		a.ops.Uint()
		a.tx.Want(a.ops.Bytes(), Exclusive)
	case opFlushDB, opFlushAll, opSwapDB:
		a.tx.WantAll(Exclusive)
	}
}

func (a *Applier) database(db uint64) (int, error) {
	if db >= uint64(a.tx.ks.databases) {
		return 0, fmt.Errorf("it is in database %d, but the databases setting is %d", db, a.tx.ks.databases)
	}
	return int(db), nil
}

func (a *Applier) open(db uint64, key []byte) (fx *Effects, err error) {
	a.tx.DB, err = a.database(db)
	if err != nil {
		return nil, err
	}
	return a.tx.open(raw.String(key), Exclusive)
}

func (a *Applier) applyEffect(e effect) error {
	fx, err := a.open(e.db, e.key)
	if err != nil {
		return err
	}
	a.ops.Reset(e.ops)
	if e.typeID == typeKeyspace {
		return a.applyKeyspaceOp(fx, &a.ops)
	}
	t := a.tx.ks.types[e.typeID]
	switch {
	case t == nil:
		return fmt.Errorf("data type %d is unknown to this version", e.typeID)
	case fx.entry == nil:
		fx.CreateFor(t, len(e.ops))
	case fx.entry.Type() != t:
		return a.ops.Fail("the key holds another type")
	}
	if len(e.ops) == 0 && fx.entry.value.Empty() { // no op would mark it for removal
		fx.Delete()
		return nil
	}
	fx.ops()
	if bulk, ok := fx.entry.value.(Bulk); ok && a.loading && len(e.ops) >= minBulk {
		if err := a.loadBulk(bulk); err != nil {
			return err
		}
	}
	for a.ops.Len() > 0 {
		op := Op(a.ops.Byte())
		if err := applyOp(fx.entry.value, op, &a.ops); err != nil {
			return err
		}
		fx.Op(op)
	}
	return nil
}

func applyOp(v Value, op Op, r *codec.Reader) error {
	if err := v.Apply(op, r); err != nil {
		return err
	}
	return r.Err()
}

var errMissingKey = errors.New("the effect changes a key that is missing")

func (a *Applier) applyKeyspaceOp(fx *Effects, r *codec.Reader) error {
	switch op := Op(r.Byte()); op {
	case opDelete:
		fx.Delete()
	case opExpired:
		fx.expire()
	case opDeadline:
		if fx.entry == nil {
			return errMissingKey
		}
		fx.SetDeadline(r.Int())
	case opRename, opCopy:
		to, err := a.open(r.Uint(), r.Bytes())
		if err != nil || r.Err() != nil || fx.entry == nil {
			return cmp.Or(r.Err(), err, errMissingKey)
		}
		if op == opCopy {
			return to.Copy(fx.db, fx.entry)
		}
		fx.Rename(to)
	case opFlushDB:
		return a.tx.FlushDB()
	case opFlushAll:
		return a.tx.FlushAll()
	case opSwapDB:
		other, err := a.database(r.Uint())
		if err != nil || r.Err() != nil {
			return cmp.Or(r.Err(), err)
		}
		return a.tx.SwapDB(a.tx.DB, other)
	default:
		return r.Fail(fmt.Sprintf("keyspace op %d is unknown to this version", op))
	}
	return r.Err()
}
