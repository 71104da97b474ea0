package persistence

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ninegrid/ninegrid/internal/base/wakeup"
	"github.com/ninegrid/ninegrid/internal/config"
)

const (
	// smallBatch is the size under which a batch is worth holding back for the clients that are about to join it.
	smallBatch = 2 << 10
	// soloProbe is the number of batches after which a writer that has been alone again yields to let others join it.
	soloProbe = 16
	// smallBuffer is the size up to which a buffer is kept although the load no longer needs it.
	smallBuffer = 256 << 10
	// heavyLoad is the rate, in bytes a second, from which the next segment bypasses tidwall/wal: see segment.
	heavyLoad = 1 << 20
)

// ErrClosed says that the store has been closed, or that the caller stopped waiting.
var ErrClosed = errors.New("the store is closed")

// A Tap sees the records in order once they are written, with the position of the first. The bytes are valid only
// during the call. It holds up the log, so it must not wait or call the Store.
type Tap func(position int64, records []byte)

// A journal is the writer of the write-ahead log. It takes records from the keyspace and commits them in groups. It has
// no goroutine in the path of a reply: the first client that has to wait becomes the leader, and writes the batch for
// all. The others are its followers.
//
// Its counters are bytes of records and only grow: acked <= written <= appended. A position is a counter plus shift.
// Locks are taken in the order rotateMu, writeMu, syncMu, then mu or gate.
type journal struct {
	mu       sync.Mutex
	pending  []byte // an entry in the making
	records  int64
	appended atomic.Int64
	_        [64]byte

	acked   atomic.Int64
	shift   atomic.Int64
	synced  watermark // a position
	history atomic.Pointer[History]
	// failure is set from a failed write or sync until syncAll succeeds. Meanwhile only syncAll touches the files.
	failure atomic.Pointer[error]

	gate      sync.Mutex
	progress  sync.Cond
	leading   bool
	solo      int           // batches since a client last followed a leader
	recovered chan struct{} // closed when the present failure ends

	writeMu sync.Mutex
	batch   []byte // the entry being written; it keeps its records after a failure
	written atomic.Int64
	tap     Tap

	// folder is the zero value when no log is kept. Records are then only counted and passed to the tap.
	folder    folder
	logID     uint64
	heavyLoad float64
	settings  func() *config.Settings
	onFailure func(error)
	logBytes  atomic.Int64 // written to files since the start
	limit     atomic.Int64 // the size at which a segment is full
	full      chan struct{}

	rotateMu sync.Mutex
	syncMu   sync.Mutex
	current  *segment               // changes under all three locks
	spare    atomic.Pointer[[]byte] // the tail of a closed segment, for the next
	retired  *segment               // the one before, until it is synced; under syncMu
}

func newJournal(settings func() *config.Settings, onFailure func(error)) *journal {
	j := &journal{
		pending: newEntry(), batch: newEntry(), settings: settings, onFailure: onFailure, heavyLoad: heavyLoad,
		full: make(chan struct{}, 1),
	}
	j.progress.L = &j.gate
	j.history.Store(new(History))
	j.synced.set(-1)
	return j
}

// Append implements engine.Log.
func (j *journal) Append(record []byte) {
	j.mu.Lock()
	j.pending = append(j.pending, record...)
	j.records++
	j.appended.Add(int64(len(record)))
	j.mu.Unlock()
}

func (j *journal) recordCount() int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.records
}

func (j *journal) cut() Cut {
	return Cut{History: *j.history.Load(), Position: j.appended.Load() + j.shift.Load()}
}

// writtenPosition needs writeMu or syncMu, either of which keeps shift from changing.
func (j *journal) writtenPosition() int64 { return j.written.Load() + j.shift.Load() }

func (j *journal) err() error {
	if failure := j.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// await returns once target is acknowledged, leading a batch if nobody else is. If the log fails first, it returns
// the channel that closes when that failure ends.
func (j *journal) await(target int64) (recovered <-chan struct{}) {
	j.gate.Lock()
	defer j.gate.Unlock()
	for j.acked.Load() < target {
		switch {
		case j.failure.Load() != nil:
			return j.recovered
		case j.leading:
			j.solo = 0
			j.progress.Wait()
		default:
			j.lead()
		}
	}
	return nil
}

// lead commits one batch. The gate is held on entry and on return.
func (j *journal) lead() {
	j.leading = true
	expectsFollowers := j.solo < 2 || j.solo%soloProbe == 0
	j.solo++
	j.gate.Unlock()
	// Yielding runs the clients whose requests have already arrived, so that they share one system call as they
	// would in one turn of an event loop.
	if expectsFollowers && j.folder.exists() && (j.appended.Load()-j.acked.Load() < smallBatch || j.syncsAlways()) {
		runtime.Gosched()
	}
	j.writeMu.Lock()
	if j.err() == nil {
		_ = j.noteFailure(j.commit()) // waiters see the failure
	}
	j.writeMu.Unlock()
	j.gate.Lock()
	j.leading = false
	j.progress.Broadcast()
}

func (j *journal) syncsAlways() bool { return j.settings().AppendFsync == config.FsyncAlways }

// commit writes what is pending and acknowledges it. writeMu is held.
func (j *journal) commit() error {
	if err := j.writePending(); err != nil {
		return err
	}
	if j.folder.exists() && j.syncsAlways() {
		if err := j.sync(); err != nil {
			return err
		}
	}
	j.acked.Store(j.written.Load())
	return nil
}

// writePending writes the records appended so far as one entry. writeMu is held.
func (j *journal) writePending() error {
	j.mu.Lock()
	if len(j.batch) == entryPrefix {
		j.batch, j.pending = j.pending, j.batch
	} else {
		j.batch, j.pending = append(j.batch, j.pending[entryPrefix:]...), j.pending[:entryPrefix]
	}
	j.mu.Unlock()
	records := j.batch[entryPrefix:]
	if len(records) == 0 {
		return nil
	}
	if err := j.writeEntry(entryRecords, j.batch); err != nil {
		return err
	}
	if j.tap != nil {
		j.tap(j.writtenPosition(), records)
	}
	j.written.Add(int64(len(records)))
	j.batch = j.batch[:entryPrefix]
	return nil
}

// writeEntry seals an entry at the written position and appends it to the current segment. writeMu is held.
func (j *journal) writeEntry(kind entryKind, entry []byte) error {
	if !j.folder.exists() {
		return nil
	}
	if err := j.current.append(sealEntry(entry, kind, j.writtenPosition(), j.logID)); err != nil {
		return err
	}
	j.logBytes.Add(frameSize(entry))
	if j.current.size.Load() >= j.limit.Load() {
		wakeup.Send(j.full)
	}
	return nil
}

// writeMark may be called only when no segment is retired. writeMu is held.
func (j *journal) writeMark(history History) error {
	if !j.folder.exists() {
		return nil
	}
	s := j.current
	synced, size := s.synced.Load(), s.size.Load()
	if err := j.writeEntry(entryMark, mark{history, synced}.entry()); err != nil {
		return err
	}
	s.marked = synced
	if synced == size {
		s.marked = s.size.Load() // or an idle log would write marks about its marks
	}
	return nil
}

// releaseBuffers drops the buffers that are larger than a load of that many bytes a second calls for.
func (j *journal) releaseBuffers(load int64) {
	tooLarge := func(b []byte) bool { return int64(cap(b)) > max(smallBuffer, 2*load) }
	if spare := j.spare.Load(); spare != nil && tooLarge(*spare) {
		j.spare.Store(nil)
	}
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	if tooLarge(j.batch) {
		j.batch = slices.Clone(j.batch)
	}
	if s := j.current; s != nil && tooLarge(s.tail) {
		if unsynced := s.unsynced(); len(unsynced) < cap(s.tail)/4 {
			s.tail = append([]byte(nil), unsynced...)
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if tooLarge(j.pending) {
		j.pending = slices.Clone(j.pending)
	}
}

// noteFailure puts the log in its failed state if err is not nil, and returns err. writeMu or syncMu is held.
func (j *journal) noteFailure(err error) error {
	if err == nil {
		return nil
	}
	j.gate.Lock()
	defer j.gate.Unlock()
	if j.failure.Load() == nil {
		j.onFailure(err)
		j.recovered = make(chan struct{})
		j.failure.Store(new(err))
		j.progress.Broadcast()
	}
	return err
}
