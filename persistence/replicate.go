package persistence

import (
	"bufio"
	"io"
	"math"

	"github.com/ninegrid/ninegrid/engine"
)

// Cut returns the history and the position after the last record that was applied, written or not.
func (s *Store) Cut() Cut { return s.journal.cut() }

// SetTap replaces the tap, which may be nil, and returns the position of the first record that it will see. A tap set
// before Recover also sees the records that are replayed from the log, and the result then means nothing.
func (s *Store) SetTap(tap Tap) (position int64) {
	j := s.journal
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	j.tap = tap
	return j.writtenPosition()
}

// SetHistory changes the history. With the log on that is durable at once, and otherwise with the next snapshot. Even
// after an error the new history is in effect, and the log writes it before any new record. The caller holds no keys.
func (s *Store) SetHistory(history History) error {
	defer s.journal.lockAll()()
	s.journal.history.Store(&history)
	return s.journal.syncAll(history)
}

// Send writes a snapshot to out in the file format. It calls atCut while no command runs, and sends nothing until
// the records before the cut are written. Snapshots take turns, so out must not block for ever.
func (s *Store) Send(out io.Writer, atCut func(Cut)) (err error) {
	defer func() { s.logSnapshotError("cannot send a snapshot", err) }()
	s.snapshotMu.Lock()
	defer s.snapshotMu.Unlock()
	j, w := s.journal, &snapshotWriter{out: out}
	t := trailer{logID: j.logID, firstSegment: 1}
	var target int64
	awaitCut := func() error {
		for j.await(target) != nil {
			if err := j.err(); err != nil {
				return err
			}
		}
		return nil
	}
	err = s.Keyspace.Snapshot(func() {
		t.Cut, t.savedAt, target = j.cut(), s.Keyspace.Now(), j.appended.Load()
		atCut(t.Cut)
	}, s.throttled(func(chunk []byte) error {
		if err := awaitCut(); err != nil {
			return err
		}
		return w.records(chunk)
	}))
	if err == nil {
		err = awaitCut()
	}
	if err != nil {
		return err
	}
	return w.finish(t)
}

// Receive reads what Send wrote, and no further, and makes it the whole data: in memory and in the folder, with the
// sender's history and position. Until all of it has arrived and been checked, the old data is served and stays as it
// was, so memory holds both. name is the sender's, for errors. Only one Receive runs at a time.
func (s *Store) Receive(name string, in *bufio.Reader) (_ Cut, err error) {
	defer func() { s.logSnapshotError("cannot receive a snapshot", err) }()
	var d *tempSnapshot
	if s.folder.exists() {
		d, err = newTempSnapshot(s.folder.disk, s.folder.received())
		if err != nil {
			return Cut{}, err
		}
		defer d.discard()
	}
	fresh := s.Keyspace.Sibling()
	loader := fresh.NewLoader()
	t, _, err := readSnapshot(name, in, func(records []byte, _ int64) error {
		if err := loader.Load(records); err != nil || d == nil {
			return err
		}
		return d.records(records)
	})
	if err == nil {
		err = loader.Finish()
	}
	if err != nil {
		return Cut{}, err
	}
	s.snapshotMu.Lock()
	defer s.snapshotMu.Unlock()
	if err := s.install(d, t, fresh); err != nil {
		return Cut{}, err
	}
	return t.Cut, nil
}

// install switches to a received snapshot: first the folder, by one rename, and then the data in memory.
func (s *Store) install(d *tempSnapshot, t trailer, fresh *engine.Keyspace) error {
	j := s.journal
	defer j.lockAll()()
	if err := j.syncAll(*j.history.Load()); err != nil {
		return err
	}
	var next *segment
	var err error
	t.logID, t.firstSegment = j.logID, 1
	if j.folder.exists() {
		next, err = j.createNext()
		if err != nil {
			return err
		}
		t.firstSegment = next.number
	}
	if d != nil {
		if err := d.publish(s.folder, t); err != nil {
			if next != nil {
				next.close()
			}
			return err
		}
	}
	if next != nil {
		j.current.close()
		j.current = next
		j.synced.set(0) // positions are about to mean something else
	}
	s.Keyspace.Adopt(fresh, func() { j.restart(t.Cut) })
	if d == nil {
		return nil
	}
	_, dataBytes := s.dataSize()
	s.noteSnapshot(baseline{d.size, dataBytes, j.logBytes.Load(), j.recordCount()})
	err = s.folder.sync()
	if !j.folder.exists() {
		return err
	}
	if err != nil {
		return j.noteFailure(err) // a power cut could bring back the old snapshot, which the new segment does not continue
	}
	j.synced.set(t.Position)
	return j.folder.log().keep(t.firstSegment, math.MaxUint64)
}

// restart drops what is pending and goes on from another cut. All locks are held and no command runs.
func (j *journal) restart(cut Cut) {
	j.mu.Lock()
	j.pending = j.pending[:entryPrefix]
	written := j.appended.Load()
	j.mu.Unlock()
	j.written.Store(written)
	j.acked.Store(written)
	j.shift.Store(cut.Position - written)
	j.history.Store(&cut.History)
}
