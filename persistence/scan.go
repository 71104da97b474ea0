package persistence

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
)

// A scan reads a data folder from its snapshot to the end of its log, and changes nothing.
type scan struct {
	folder folder
	// keyspace gets every record that makes up the data, and tap those that come from the log.
	keyspace *engine.Keyspace
	applier  *engine.Applier
	tap      Tap
	// progress hears how many bytes have been read, and stops the scan with an error.
	progress func(read, total int64) error

	// base is the snapshot's trailer. Without a snapshot, it describes the start of the log.
	base         trailer
	snapshotSize int64 // 0 if there is none
	hasLog       bool
	segments     []uint64 // from base.firstSegment on
	total        int64

	// Cut is how far the data has got.
	Cut
	logEnd   int64 // the position after the last entry; less than Position if the snapshot got ahead of the log
	logBytes int64
	// The log ends at lastSize in segment last. What follows there, and in the next segment, is torn.
	last      uint64
	lastSize  int64
	tornBytes int64
	// marked is how much of segment last its marks show to have been synced; 0 if it has none.
	marked int64
}

func (s *scan) run() error {
	segments, err := s.folder.log().list()
	s.hasLog = err == nil
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.total = s.fileSize(s.folder.snapshot())
	for _, number := range segments {
		s.total += s.fileSize(s.folder.log().segment(number))
	}
	if err := s.readSnapshot(); err != nil {
		return err
	}
	s.Cut, s.applier = s.base.Cut, s.keyspace.NewApplier()
	s.segments = slices.DeleteFunc(segments, func(number uint64) bool { return number < s.base.firstSegment })
	s.last = s.base.firstSegment
	if !s.hasLog {
		return nil
	}
	for ; ; s.last++ {
		if continues, err := s.readSegment(); err != nil || !continues {
			return err
		}
	}
}

// fileSize is for progress and reports, where 0 will do for a file that cannot be read.
func (s *scan) fileSize(path string) int64 {
	size, _ := s.folder.disk.Size(path)
	return size
}

func (s *scan) readSnapshot() error {
	file, err := s.folder.disk.OpenFile(s.folder.snapshot(), os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		s.base = trailer{Cut: Cut{History: History{}.Branch(0)}, logID: newLogID(), firstSegment: 1}
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	loader := s.keyspace.NewLoader()
	in := bufio.NewReader(file)
	s.base, s.snapshotSize, err = readSnapshot(s.folder.snapshot(), in, func(records []byte, read int64) error {
		if err := s.progress(read, s.total); err != nil {
			return err
		}
		return loader.Load(records)
	})
	if err != nil {
		return err
	}
	if err := loader.Finish(); err != nil {
		return &FileError{Path: s.folder.snapshot(), Offset: s.snapshotSize, Err: err}
	}
	return nil
}

// failure is an error in the segment being read.
func (s *scan) failure(offset int, err error) *FileError {
	return &FileError{Path: s.folder.log().segment(s.last), Offset: int64(offset), Err: err, segment: s.last}
}

// damage is like failure, but marks the error as one that Repair can fix by cutting the log there, provided that some
// data would be left.
func (s *scan) damage(offset int, err error) error {
	failure := s.failure(offset, err)
	failure.Repairable = !errors.Is(err, ErrNewerFormat) && (s.snapshotSize > 0 || s.last > 1 || offset > 0)
	return failure
}

func (s *scan) loadSegment() ([]byte, error) {
	data, err := readFile(s.folder.disk, s.folder.log().segment(s.last))
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && s.snapshotSize == 0 && s.last == 1:
		return nil, s.damage(0, errors.New("this segment of the log is missing, or the snapshot that replaced it"))
	case missing:
		return nil, s.damage(0, errors.New("this segment of the log is missing"))
	case err != nil:
		return nil, err
	}
	h, err := parseHeader(data, segmentFile)
	if err != nil {
		return nil, s.damage(0, err)
	}
	if s.snapshotSize == 0 && s.last == 1 {
		s.base.logID = h.logID
	}
	if h.logID != s.base.logID || h.number != s.last {
		return nil, s.failure(0, errors.New("this segment was renamed, or belongs to another data folder"))
	}
	return data, s.progress(s.snapshotSize+s.logBytes, s.total)
}

// readSegment replays segment last, and reports whether the log continues in the next.
func (s *scan) readSegment() (continues bool, err error) {
	data, err := s.loadSegment()
	if err != nil {
		return false, err
	}
	offset := headerSize
	s.marked = 0
	for !continues {
		frame, size := nextFrame(data[offset:])
		e, ok := parseEntry(frame, s.base.logID)
		if !ok {
			break
		}
		if err := s.replay(e, offset); err != nil {
			return false, err
		}
		offset, continues = offset+size, e.kind == entryEnd
	}
	s.lastSize = int64(offset)
	s.logBytes += s.lastSize
	if continues {
		return true, nil
	}
	return false, s.checkTornTail(data, offset)
}

func (s *scan) replay(e entry, offset int) error {
	s.logEnd = e.end()
	beforeCut := e.position >= 0 && e.position < s.Position && s.Position == s.base.Position
	if e.position != s.Position && !beforeCut {
		return s.damage(offset, fmt.Errorf("the entry is at position %d, where %d was due", e.position, s.Position))
	}
	switch e.kind {
	case entryRecords:
		if e.end() <= s.Position {
			return nil // the snapshot has them
		}
		records := e.payload[int64(len(e.payload))-(e.end()-s.Position):]
		if err := s.applier.Apply(records); err != nil {
			return s.failure(offset, err)
		}
		if s.tap != nil {
			s.tap(s.Position, records)
		}
		s.Position = e.end()
	case entryMark:
		m, err := parseMark(e.payload, offset)
		if err != nil {
			return s.failure(offset, err)
		}
		s.marked = m.synced
		if e.position == s.Position {
			s.History = m.history
		}
	case entryEnd:
	default:
		return s.failure(offset, fmt.Errorf("entries of kind %q are unknown to this version", e.kind))
	}
	return nil
}

// cutLog makes the log end durably at an offset of a segment.
func (s *scan) cutLog(number uint64, size int64) error {
	dir := s.folder.log()
	if err := dir.keep(s.base.firstSegment, number); err != nil {
		return err
	}
	if size == 0 {
		return dir.create(s.base.logID, number)
	}
	if number > s.base.firstSegment && s.marked == 0 {
		if err := dir.resync(number-1, 0, math.MaxInt64); err != nil {
			return err
		}
	}
	return dir.resync(number, s.marked, size)
}

// resync cuts a segment to at most a size, and puts it on the disk from an offset on. A killed process may have left
// those bytes in the system's cache only, and after a failed sync the system would not write them unless they are
// written again.
func (d logDir) resync(number uint64, from, size int64) error {
	content, err := readFile(d.disk, d.segment(number))
	if err != nil {
		return err
	}
	f, err := d.disk.OpenFile(d.segment(number), os.O_WRONLY)
	if err != nil {
		return err
	}
	return errors.Join(replaceEnd(f, from, content[from:min(size, int64(len(content)))]), f.Close())
}
