package engine

import (
	"errors"
	"sync"

	"github.com/ninegrid/ninegrid/engine/internal/cow"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

const (
	// chunkSize is about how many bytes a snapshot emits at a time.
	chunkSize = 64 << 10
	// saveBatch is about how many keys the saver takes under one acquisition of a stripe.
	saveBatch = 64
)

// A snapshot is the keyspace as it was at one moment, the cut, written as effects that rebuild it. The cut advances
// Keyspace.snapshots, which leaves every entry unsaved (see package cow). Whoever first touches an entry afterwards, a
// writer or the saver, saves it: a small value is encoded on the spot, and a large one is frozen and left to the saver.
type snapshot struct {
	ks   *Keyspace
	keep func(key string) bool // nil keeps every key

	mu      sync.Mutex
	encoded record
	frozen  []frozenKey
}

type frozenKey struct {
	typeID   TypeID
	db       int
	key      string
	deadline int64
	encode   func(*Encoder)
}

func (ks *Keyspace) unsaved(e *Entry) bool {
	return cow.SharedBit(ks.snapshots, e.stamp.Load(), markBit)
}

// save takes what the snapshot needs of an unsaved entry, whose stripe is held exclusively.
func (snap *snapshot) save(sh *shard, e *Entry) {
	e.stamp.Store(e.stamp.Load() ^ markBit)
	if snap.keep != nil && !snap.keep(e.Key()) {
		return
	}
	key := frozenKey{typeID: e.Type().ID, db: sh.dbAtCut, key: e.Key(), deadline: e.deadline}
	if freezer, ok := e.value.(Freezer); ok {
		key.encode = freezer.Freeze()
	}
	snap.mu.Lock()
	defer snap.mu.Unlock()
	if key.encode != nil {
		snap.frozen = append(snap.frozen, key)
		return
	}
	snap.encoded.begin(key.typeID, key.db, key.key)
	e.value.Encode(&Encoder{w: snap.encoded.Writer})
	key.finish(&snap.encoded)
}

func (key *frozenKey) finish(r *record) {
	if key.deadline != 0 {
		r.begin(typeKeyspace, key.db, key.key)
		r.Byte(byte(opDeadline)).Int(key.deadline)
	}
	r.end()
}

// Snapshot calls atCut while no command runs, and then emits the data as it was at that moment while commands go on.
// The chunks, each a run of whole records and valid only during the call, rebuild it when given in order to an
// Applier. emit runs without any lock and may be slow. Snapshots take turns.
func (ks *Keyspace) Snapshot(atCut func(), emit func(chunk []byte) error) error {
	return ks.snapshotOf(nil, atCut, emit)
}

func (ks *Keyspace) snapshotOf(keep func(key string) bool, atCut func(), emit func(chunk []byte) error) error {
	ks.snapshotTurn.Lock()
	defer ks.snapshotTurn.Unlock()
	snap := &snapshot{ks: ks, keep: keep, encoded: record{Writer: new(codec.Writer)}}
	var shards [stripeCount][]*shard
	torn := false
	ks.stopTheWorld(func() {
		torn = ks.torn.Load()
		if torn {
			return
		}
		ks.snapshot = snap
		ks.snapshots.Advance()
		for i := range ks.stripes {
			for db, sh := range ks.stripes[i].shards {
				if sh != nil {
					sh.dbAtCut = db
					shards[i] = append(shards[i], sh)
				}
			}
		}
		atCut()
	})
	if torn {
		return errors.New("the data holds part of the work of a script that was stopped")
	}
	// The walk goes on after emit fails: the next cut relies on every entry being marked and every frozen value
	// having been encoded.
	saver := saver{snapshot: snap, emit: emit, out: record{Writer: new(codec.Writer)}}
	tx := ks.NewTx()
	for i := range shards {
		for _, sh := range shards[i] {
			saver.walk(tx, i, sh)
		}
	}
	saver.drain(0)
	return saver.err
}

// A saver is the snapshot's own goroutine.
type saver struct {
	*snapshot
	emit func([]byte) error
	err  error
	out  record
}

func (sv *saver) walk(tx *Tx, stripe int, sh *shard) {
	for cursor, more := uint32(0), true; more; more = cursor != 0 {
		tx.lockStripes(claimOn(stripe, Exclusive))
		cursor = sh.keys.Scan(cursor, saveBatch, func(e *Entry) {
			if sv.ks.unsaved(e) {
				sv.save(sh, e)
			}
		})
		tx.Unlock()
		sv.drain(chunkSize)
	}
}

// drain emits the frozen values, and the encoded ones once they amount to atLeast bytes.
func (sv *saver) drain(atLeast int) {
	sv.mu.Lock()
	frozen := sv.frozen
	sv.frozen = nil
	if len(sv.encoded.Buf) >= atLeast {
		sv.out.Buf, sv.encoded.Buf = sv.encoded.Buf, sv.out.Buf
	}
	sv.mu.Unlock()
	sv.flush()
	for i := range frozen {
		key := &frozen[i]
		begin := func() { sv.out.begin(key.typeID, key.db, key.key) }
		begin()
		key.encode(&Encoder{w: sv.out.Writer, limit: chunkSize, spill: func() { sv.flush(); begin() }})
		key.finish(&sv.out)
		sv.flush()
		*key = frozenKey{}
	}
}

// flush emits what out holds, cut at records into chunks of moderate size.
func (sv *saver) flush() {
	sv.out.end()
	var r codec.Reader
	var effects []effect
	for rest := sv.out.Buf; len(rest) > 0 && sv.err == nil; {
		size := len(rest)
		if size > 4*chunkSize {
			for r.Reset(rest); len(rest)-r.Len() < chunkSize; {
				effects, _ = readRecord(&r, effects[:0]) // the saver's own bytes
			}
			size -= r.Len()
		}
		sv.err, rest = sv.emit(rest[:size]), rest[size:]
	}
	sv.out.reset()
}
