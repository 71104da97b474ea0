package persistence

import (
	"errors"
	"math"
	"os"
	"sync/atomic"

	"github.com/tidwall/wal"
)

// A segment is a log file that is open for appending.
//
// Each has a wal.Log of its own that never rolls over, because the library would sync the old file inside a write,
// would not sync the folder, and would keep the old file's bytes in memory. The library appends to the last file of
// the folder, so a segment must be the last when it is opened. Its entries are indexed from the segment's number.
type segment struct {
	dir    logDir
	number uint64
	disk   disk

	log  *wal.Log
	next uint64       // the index of the next entry
	size atomic.Int64 // the bytes of whole entries
	// file serves for syncs, during which the library's own would block writes.
	file   *os.File
	synced int64
}

// openSegment opens the folder's last segment, which is whole and on the disk.
func openSegment(dir logDir, number uint64, disk disk) (*segment, error) {
	file, err := os.OpenFile(dir.segment(number), os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	s := &segment{dir: dir, number: number, disk: disk, file: file}
	info, err := file.Stat()
	if err == nil {
		err = s.reopen()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	s.synced = info.Size()
	s.size.Store(s.synced)
	return s, nil
}

// reopen replaces the wal.Log, which after a failed write no longer agrees with its file.
func (s *segment) reopen() error {
	log, err := wal.Open(string(s.dir), &wal.Options{
		NoSync: true, NoCopy: true, AllowEmpty: true, SegmentSize: math.MaxInt, SegmentCacheSize: 1,
		DirPerms: dirPerms, FilePerms: filePerms,
	})
	if err != nil {
		return err
	}
	if s.log != nil {
		_ = s.log.Close() // its file has been rewritten and synced since
	}
	last, err := log.LastIndex()
	s.log, s.next = log, last+1
	return err
}

func (s *segment) append(entry []byte) error {
	if err := s.disk.write(s.log, s.next, entry); err != nil {
		return err
	}
	s.next++
	s.size.Add(frameSize(entry))
	return nil
}

// sync may run during append.
func (s *segment) sync() error {
	if size := s.size.Load(); size > s.synced {
		if err := s.disk.sync(s.file); err != nil {
			return err
		}
		s.synced = size
	}
	return nil
}

// rewrite drops what a failed write left, and writes every entry since the last good sync again from the library's
// memory: after a failed sync the system may have thrown them away, and would still let the next sync succeed.
func (s *segment) rewrite() error {
	var unsynced []byte
	for index, offset := s.number, int64(0); index < s.next; index++ {
		entry, err := s.log.Read(index)
		if err != nil {
			return err
		}
		if offset += frameSize(entry); offset > s.synced {
			unsynced = appendFrame(unsynced, entry)
		}
	}
	if err := s.file.Truncate(s.size.Load()); err != nil {
		return err
	}
	if _, err := s.file.WriteAt(unsynced, s.synced); err != nil {
		return err
	}
	if err := s.disk.sync(s.file); err != nil {
		return err
	}
	s.synced = s.size.Load()
	return nil
}

// close lets go of a segment that has been synced or given up, so its errors say nothing new.
func (s *segment) close() {
	_ = s.log.Close()
	_ = s.file.Close()
}
