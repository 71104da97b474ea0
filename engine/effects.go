package engine

import (
	"strings"

	"github.com/ninegrid/ninegrid/engine/internal/cow"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// The keyspace's own classes of event.
const (
	classGeneric = 'g'
	classExpired = 'x'
	classEvicted = 'e'
	classMiss    = 'm'
	classNew     = 'n'
)

// Effects is a key opened for writing. It is the one path by which a change reaches the log, replicas, WATCH, blocked
// clients and notifications, and is valid until the command ends. Op, Named, Shared and Publish may be called on a nil
// *Effects and then record nothing, which is how Value.Apply reuses a value's mutators.
type Effects struct {
	tx *Tx
	place
	key       string // may alias the command's arguments
	shared    bool
	dirty     bool
	expired   bool   // it was time that removed the key
	event     string // replaces the events of the ops
	lastEvent string
}

// Op notes a change to the value and returns the writer for its fields, which are written before any other call.
func (fx *Effects) Op(op Op) *codec.Writer {
	if fx == nil {
		return nil
	}
	if fx.tx.ks.observer != nil {
		fx.announceOp(op)
	}
	return fx.ops().Byte(byte(op))
}

// ops marks the value changed and returns the writer of its effect, or nil without a log.
func (fx *Effects) ops() *codec.Writer {
	tx := fx.tx
	fx.confirm()
	fx.dirty, tx.changed = true, true
	if !tx.logging() {
		return nil
	}
	if tx.record.openedBy != fx {
		tx.record.begin(fx.entry.Type().ID, fx.db, fx.key)
		tx.record.openedBy = fx
	}
	return tx.record.Writer
}

// confirm makes permanent a key that Create put there provisionally.
func (fx *Effects) confirm() {
	if stamp := fx.entry.stamp.Load(); stamp&provisionalBit != 0 {
		fx.entry.stamp.Store(stamp &^ provisionalBit)
		fx.Notify(classNew, "new")
	}
}

func (fx *Effects) announceOp(op Op) {
	fx.confirm()
	t, name := fx.entry.Type(), fx.event
	if name == "" && int(op) < len(t.Events) {
		name = t.Events[op]
	}
	if name != "" && name != Silent && name != fx.lastEvent {
		fx.lastEvent = name
		fx.Notify(t.Class, name)
	}
}

// keyspaceOp records one op of the keyspace itself.
func (tx *Tx) keyspaceOp(op Op, db int, key string) *codec.Writer {
	tx.changed = tx.changed || op != opExpired
	if !tx.logging() {
		return nil
	}
	tx.record.begin(typeKeyspace, db, key)
	return tx.record.Byte(byte(op))
}

// Silent, given to Named, suppresses the keyspace event.
const Silent = "-"

// Named gives the following ops this keyspace event instead of their own: "spop" for what is logged as a removal.
// Equal events in a row are announced once.
func (fx *Effects) Named(event string) *Effects {
	if fx != nil {
		fx.event = event
	}
	return fx
}

// Notify announces a keyspace event that no op stands for.
func (fx *Effects) Notify(class byte, event string) {
	if fx.tx.ks.observer != nil {
		fx.tx.notify(fx.db, fx.stableKey(), class, event)
	}
}

// stableKey returns the key as a string that outlives the command.
func (fx *Effects) stableKey() string {
	if fx.entry != nil {
		return fx.entry.Key()
	}
	return strings.Clone(fx.key)
}

// Shared reports that the key is held shared, so other goroutines may be changing the value too. Of the methods that
// record a change, only Op and Publish may then be called.
func (fx *Effects) Shared() bool { return fx != nil && fx.shared }

// NeedExclusive returns ErrRelock if the key is held shared.
func (fx *Effects) NeedExclusive() error {
	if fx.Shared() {
		return fx.tx.need(fx.stripe, Exclusive)
	}
	return nil
}

// Publish appends the record to the log now, if the key is held shared, so that the log has concurrent writes in the
// order in which they took effect. A Concurrent value calls it once, after its last Op, while it holds the inner lock
// that orders conflicting writes and before readers can see the change.
func (fx *Effects) Publish() {
	if fx.Shared() {
		fx.tx.appendRecord()
	}
}

// Resized updates the accounting of memory after the value has changed its size but not its contents.
func (fx *Effects) Resized() { fx.tx.ks.recount(fx.shard, fx.entry, fx.entry.Size()) }

// Tx returns the transaction, through which a Linked value opens its other keys.
func (fx *Effects) Tx() *Tx { return fx.tx }

// NeedLinks is like Tx.NeedLinks for this key.
func (fx *Effects) NeedLinks() error { return fx.tx.needLinksOf(fx.entry) }

// Entry returns the key's entry, or nil if it is missing.
func (fx *Effects) Entry() *Entry { return fx.entry }

// Create puts an empty value in a missing key. The key stays only if an Op is recorded.
func (fx *Effects) Create(empty Value) { fx.link(newEntry(fx.key, empty)) }

// CreateFor is like Create, but makes the value itself: one of type t that is about to hold size bytes.
func (fx *Effects) CreateFor(t *Type, size int) Value {
	fx.link(t.newEntry(fx.key, size))
	return fx.entry.value
}

func (fx *Effects) link(e *Entry) {
	ks := fx.tx.ks
	fx.shard = ks.stripes[fx.stripe].shard(fx.db)
	if fx.shard == nil {
		fx.shard = new(shard)
		ks.stripes[fx.stripe].setShard(fx.db, fx.shard)
	}
	fx.entry = e
	fx.entry.stamp.Store(ks.seconds.Load()<<accessFrom | provisionalBit | cow.NowBit[uint32](ks.snapshots, markBit))
	if _, replaced := fx.shard.keys.PutHashed(fx.hash, fx.entry); replaced {
		panic("engine: Create on a key that exists")
	}
}

// Replace makes v the key's whole value, with no deadline, and logs all of it. It announces only "new", if the key
// was missing; the command adds its own event with Notify.
func (fx *Effects) Replace(v Value) {
	fx.relink(newEntry(fx.key, v))
	if w := fx.ops(); w != nil {
		v.Encode(&Encoder{w: w})
	}
}

// ResetFor is like CreateFor, but the key may exist. Its old value and deadline are dropped without an event.
func (fx *Effects) ResetFor(t *Type, size int) Value {
	fx.relink(t.newEntry(fx.key, size))
	return fx.entry.value
}

func (fx *Effects) relink(e *Entry) {
	existed := fx.remove(opDelete)
	fx.link(e)
	if existed {
		fx.entry.stamp.And(^uint32(provisionalBit))
		fx.ops()
	}
}

// Supplant is like Replace, but announces "new" even if the key existed, as Redis's COPY and RESTORE do.
func (fx *Effects) Supplant(v Value) {
	fx.remove(opDelete)
	fx.Replace(v)
}

// Copy gives the key the value and deadline of another, which is held, as Supplant does. It leaves out what is Defining, and
// returns ErrEmptyValue if there is nothing else. A Cloner may be very large, so the log is told only where it came from.
func (fx *Effects) Copy(db int, source *Entry) error {
	var clone Value
	if cloner, clones := source.value.(Cloner); clones {
		clone = cloner.Clone()
	}
	key, deadline := source.Key(), source.deadline
	if clone == nil || clone.Empty() {
		duplicate, err := fx.tx.ks.Unmarshal(Marshal(nil, source.value))
		if err == nil {
			fx.Supplant(duplicate)
			fx.SetDeadline(deadline)
		}
		return err
	}
	linked, isLinked := source.value.(Linked)
	fx.receive(clone, deadline)
	fx.tx.keyspaceOp(opCopy, db, key).Uint(uint64(fx.db)).String(fx.key)
	if isLinked && !fx.tx.replaying {
		return fx.copyDefinitions(linked)
	}
	return nil
}

// receive puts a value in place of what the key holds, and logs nothing.
func (fx *Effects) receive(v Value, deadline int64) {
	fx.noteEnding(false)
	fx.unlink()
	fx.Create(v)
	fx.confirm()
	fx.tx.ks.stripes[fx.stripe].setDeadline(fx.shard, fx.entry, deadline)
	fx.dirty = true
}

// Delete removes the key, announces "del" and reports whether it existed.
func (fx *Effects) Delete() bool {
	existed := fx.remove(opDelete)
	if existed {
		fx.Notify(classGeneric, "del")
	}
	return existed
}

// expire removes a key that time has ended.
func (fx *Effects) expire() {
	fx.remove(opExpired)
	fx.Notify(classExpired, "expired")
	fx.tx.ks.expired.Add(1)
}

// expireOrLapse removes a key that is past its deadline, or whose value time has emptied.
func (fx *Effects) expireOrLapse() {
	t := fx.entry.Type()
	if t.LapseEvent == "" || fx.tx.pastDeadline(fx.entry) {
		fx.expire()
		return
	}
	fx.remove(opExpired)
	fx.Notify(t.Class, t.LapseEvent)
	fx.Notify(classGeneric, "del")
}

func (fx *Effects) remove(op Op) bool {
	fx.expired = op == opExpired
	fx.noteEnding(fx.expired)
	return fx.removeQuietly(op)
}

// removeQuietly tells no links.
func (fx *Effects) removeQuietly(op Op) bool {
	if !fx.unlink() {
		return false
	}
	fx.tx.keyspaceOp(op, fx.db, fx.key)
	fx.dirty = true
	return true
}

// unlink takes the entry out of the keyspace and reports whether the key was real. The same key may have been
// opened twice, so an entry that is gone is marked by its nil value.
func (fx *Effects) unlink() bool {
	e := fx.entry
	fx.entry = nil
	if e == nil || e.value == nil {
		return false
	}
	fx.shard.keys.DeleteString(e.Key())
	fx.tx.ks.recount(fx.shard, e, 0)
	fx.tx.ks.stripes[fx.stripe].unschedule(fx.shard, e)
	e.value = nil
	return e.stamp.Load()&provisionalBit == 0
}

// SetDeadline makes the key expire at that Unix millisecond, or never if it is 0. It announces nothing.
func (fx *Effects) SetDeadline(at int64) {
	if fx.entry.deadline != at {
		fx.tx.ks.stripes[fx.stripe].setDeadline(fx.shard, fx.entry, at)
		fx.tx.keyspaceOp(opDeadline, fx.db, fx.key).Int(at)
		fx.dirty = true
	}
}

// Rename moves the key's value and deadline to another key, perhaps of another database, in place of what it holds.
// It announces only "new".
func (fx *Effects) Rename(to *Effects) {
	value, deadline := fx.entry.value, fx.entry.deadline
	fx.unlink()
	to.receive(value, deadline)
	fx.tx.keyspaceOp(opRename, fx.db, fx.key).Uint(uint64(to.db)).String(to.key)
	fx.dirty = true
}
