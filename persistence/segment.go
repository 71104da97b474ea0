package persistence

import (
	"errors"
	"os"
	"sync/atomic"
	"time"
)

// A segment is a log file that is open for appending.
//
// Its entries are appended by a tidwall/wal log of its own, unless the segment is direct. The library keeps a copy of
// the file in a slice that it grows and cannot reuse, which makes five bytes of garbage for each byte logged. So under
// heavy load, and after a failure, the same frames go to the file from tail.
type segment struct {
	number uint64
	opened time.Time
	log    entryLog // nil if the segment is direct
	// file also serves for syncs, during which the library's own would block writes.
	file file

	size   atomic.Int64 // the bytes of whole entries
	synced atomic.Int64
	// marked is how much of the file needs no further mark entry to say that it is synced.
	marked int64
	// tail is the end of the file, from synced or before.
	tail []byte
}

// openSegment opens the folder's last segment, which is whole and on the disk.
func openSegment(dir logDir, number uint64, size int64, direct bool) (*segment, error) {
	f, err := dir.disk.OpenFile(dir.segment(number), os.O_WRONLY)
	if err != nil {
		return nil, err
	}
	s := &segment{number: number, opened: time.Now(), file: f, marked: size}
	s.size.Store(size)
	s.synced.Store(size)
	if direct {
		return s, nil
	}
	s.log, err = dir.disk.OpenLog(dir.path)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return s, nil
}

// bytesPerSecond is how fast the segment has been filled.
func (s *segment) bytesPerSecond() float64 {
	return float64(s.size.Load()) / time.Since(s.opened).Seconds()
}

func (s *segment) unsynced() []byte {
	return s.tail[int64(len(s.tail))-(s.size.Load()-s.synced.Load()):]
}

func (s *segment) append(entry []byte) (err error) {
	if len(s.unsynced()) == 0 {
		s.tail = s.tail[:0]
	}
	start := len(s.tail)
	s.tail = appendFrame(reserve(s.tail, int(frameSize(entry))), entry)
	if s.log != nil {
		err = s.log.Append(entry)
	} else {
		_, err = s.file.WriteAt(s.tail[start:], s.size.Load())
	}
	if err != nil {
		s.tail = s.tail[:start]
		return err
	}
	s.size.Add(frameSize(entry))
	return nil
}

// reserve makes room for n more bytes by doubling, where append would grow by a quarter and copy four times as much.
func reserve(b []byte, n int) []byte {
	if len(b)+n <= cap(b) {
		return b
	}
	return append(make([]byte, 0, max(len(b)+n, 2*len(b))), b...)
}

// sync may run during append.
func (s *segment) sync() error {
	if size := s.size.Load(); size > s.synced.Load() {
		if err := s.file.Sync(); err != nil {
			return err
		}
		s.synced.Store(size)
	}
	return nil
}

// rewrite drops what a failed write left, and writes every entry since the last good sync again: after a failed sync
// the system may have thrown them away, and would still let the next sync succeed.
func (s *segment) rewrite() error {
	s.closeLog()
	if err := replaceEnd(s.file, s.synced.Load(), s.unsynced()); err != nil {
		return err
	}
	s.synced.Store(s.size.Load())
	return nil
}

// replaceEnd durably makes a file end with those bytes, from an offset on.
func replaceEnd(f file, offset int64, end []byte) error {
	if err := f.Truncate(offset + int64(len(end))); err != nil {
		return err
	}
	if _, err := f.WriteAt(end, offset); err != nil {
		return err
	}
	return f.Sync()
}

func (s *segment) closeLog() {
	if s.log != nil {
		_ = s.log.Close() // only syncs of file count
		s.log = nil
	}
}

// close lets go of a segment that has been synced or given up, so its errors say nothing new.
func (s *segment) close() {
	s.closeLog()
	_ = s.file.Close()
}
