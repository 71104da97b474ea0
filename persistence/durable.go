package persistence

import "errors"

// This file holds the journal's slow work: syncs, new segments, and recovery from a failed write.

// sync forces what has been written to the disk. Writes go on meanwhile, unless the caller holds writeMu.
func (j *journal) sync() error {
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	if err := j.err(); err != nil {
		return err
	}
	return j.noteFailure(j.syncSegments((*segment).sync))
}

// syncSegments makes the open segments durable, oldest first. syncMu is held.
func (j *journal) syncSegments(sync func(*segment) error) error {
	if j.current == nil {
		return nil
	}
	position := j.writtenPosition()
	if j.retired != nil {
		if err := sync(j.retired); err != nil {
			return err
		}
		j.retired.close()
		j.spare.Store(new(j.retired.tail[:0]))
		j.retired = nil
	}
	if err := sync(j.current); err != nil {
		return err
	}
	j.synced.set(position)
	return nil
}

// markSynced writes a mark that says how much of the log has been synced. If recovery finds a bad entry in that part,
// it knows that this is corruption, and not a write that a power cut left unfinished.
func (j *journal) markSynced() {
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	// Segments are synced in order, so none is retired if this one has been.
	if s := j.current; s != nil && j.err() == nil && s.synced.Load() > s.marked {
		_ = j.noteFailure(j.writeMark(*j.history.Load())) // OnFailure hears of it
	}
}

// rotate starts a new segment if the current one has at least that size, and returns the number of the segment in use.
// Writers are held up only for the switch, not for any sync.
func (j *journal) rotate(atLeast int64) (number uint64, err error) {
	j.rotateMu.Lock()
	defer j.rotateMu.Unlock()
	if j.current.size.Load() >= atLeast && j.err() == nil {
		err = j.startNext()
	}
	return j.current.number, err
}

func (j *journal) startNext() error {
	next, err := j.createNext()
	if err != nil {
		return err
	}
	if err := j.switchTo(next); err != nil {
		next.close() // repair removes its file
		return err
	}
	if err := j.sync(); err != nil {
		return err
	}
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	if err := j.err(); err != nil {
		return err
	}
	return j.noteFailure(j.writeMark(*j.history.Load()))
}

// createNext makes the segment after the current one. rotateMu is held.
func (j *journal) createNext() (next *segment, err error) {
	dir, number := j.folder.log(), j.current.number+1
	err = dir.create(j.logID, number)
	if err == nil {
		next, err = openSegment(dir, number, int64(headerSize), j.current.bytesPerSecond() >= j.heavyLoad)
	}
	if err != nil {
		_ = dir.disk.RemoveAll(dir.segment(number)) // if it stays, recovery ignores it: no entry leads to it
		return nil, err
	}
	if spare := j.spare.Swap(nil); spare != nil {
		next.tail = *spare
	}
	return next, nil
}

func (j *journal) switchTo(next *segment) error {
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	if err := j.err(); err != nil {
		return err
	}
	if err := j.writeEntry(entryEnd, newEntry()); err != nil {
		return j.noteFailure(err)
	}
	j.retired, j.current = j.current, next
	return nil
}

// lockAll keeps everyone else away from the files.
func (j *journal) lockAll() (unlock func()) {
	j.rotateMu.Lock()
	j.writeMu.Lock()
	j.syncMu.Lock()
	return func() {
		j.syncMu.Unlock()
		j.writeMu.Unlock()
		j.rotateMu.Unlock()
	}
}

// syncAll writes and syncs every pending record, and then a mark with the history. After a failure it first repairs the
// files, and clears the failure if it succeeds. The caller has called lockAll.
func (j *journal) syncAll(history History) error {
	if errors.Is(j.err(), ErrClosed) {
		return ErrClosed
	}
	if err := j.writeDurably(history); err != nil {
		return j.noteFailure(err)
	}
	j.history.Store(&history)
	j.gate.Lock()
	defer j.gate.Unlock()
	j.acked.Store(j.written.Load())
	if j.failure.Swap(nil) != nil {
		j.onFailure(nil)
		close(j.recovered)
	}
	return nil
}

func (j *journal) writeDurably(history History) error {
	if j.err() != nil {
		if err := j.repair(); err != nil {
			return err
		}
	}
	if err := j.writePending(); err != nil {
		return err
	}
	if err := j.syncSegments((*segment).sync); err != nil { // so that the mark covers every record
		return err
	}
	if err := j.writeMark(history); err != nil {
		return err
	}
	return j.syncSegments((*segment).sync)
}

func (j *journal) repair() error {
	if err := j.folder.sync(); err != nil { // the segment may belong to a received snapshot whose name is not synced
		return err
	}
	if err := j.syncSegments((*segment).rewrite); err != nil {
		return err
	}
	return j.folder.log().keep(0, j.current.number)
}

// recoverLog tries to make the log writable again after a failed write or sync.
func (j *journal) recoverLog() error {
	defer j.lockAll()()
	return j.syncAll(*j.history.Load())
}

// close syncs the log and releases whoever still waits for it. The final mark lets recovery tell corruption of the last
// records from a write that a crash left unfinished.
func (j *journal) close() error {
	defer j.lockAll()()
	err := j.syncAll(*j.history.Load())
	for _, s := range []*segment{j.retired, j.current} {
		if s != nil {
			s.close()
		}
	}
	j.gate.Lock()
	defer j.gate.Unlock()
	if j.failure.Swap(new(ErrClosed)) == nil {
		j.recovered = make(chan struct{})
	}
	close(j.recovered)
	j.progress.Broadcast()
	return err
}
