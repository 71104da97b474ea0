package persistence

import (
	"bytes"
	"errors"
	"iter"
)

// This file tells a torn tail from corruption. A torn tail is an unfinished write that a crash or a power cut left at
// the end of the log, and recovery cuts it off. Corruption is damage to bytes that had been synced, and stops the
// start.

// sectorSize is the least that a disk writes whole.
const sectorSize = 512

// checkTornTail decides whether a crash can explain that the log's entries stop at offset.
func (s *scan) checkTornTail(data []byte, offset int) error {
	rest := data[offset:]
	// A power cut may lose a sector and spare later ones, but not a sector that was synced.
	hole := lacksSector(data, offset)
	// Otherwise a crash leaves the start of an entry, perhaps followed by zeros. A bad entry of full length is corrupt.
	frame, _ := nextFrame(bytes.TrimRight(rest, "\x00"))
	if e, ok := peekEntry(frame); ok && e.position == s.logEnd && !hole {
		return s.damage(offset, errChecksum)
	}
	for at, e := range s.entriesIn(rest) {
		if !hole || e.syncedBytes(offset+at) > int64(offset) {
			return s.damage(offset, errors.New("the entry is damaged, and intact ones follow it"))
		}
	}
	s.tornBytes = int64(len(rest))
	// A power cut may spare the start of the next segment and not the end of this one, but only until its first mark.
	for _, number := range s.segments {
		if number <= s.last {
			continue
		}
		next, err := readFile(s.folder.disk, s.folder.log().segment(number))
		if err != nil {
			return err
		}
		if number > s.last+1 || s.holdsMark(next) {
			return s.damage(offset, errors.New("the segment is cut short or damaged, and the log goes on after it"))
		}
		s.tornBytes += int64(max(0, len(next)-headerSize))
	}
	return nil
}

// lacksSector reports that the entry at offset meets a sector that the disk did not get: one that holds only zeros
// from where the entry enters it.
func lacksSector(data []byte, offset int) bool {
	_, size := nextFrame(data[offset:])
	for from := offset; from < offset+size; from += sectorSize - from%sectorSize {
		to := min(from+sectorSize-from%sectorSize, len(data))
		if len(bytes.TrimLeft(data[from:to], "\x00")) == 0 {
			return true
		}
	}
	return false
}

// entriesIn looks for intact entries at every offset. Only one with a likely position is hashed, which keeps the
// search linear.
func (s *scan) entriesIn(data []byte) iter.Seq2[int, entry] {
	return func(yield func(int, entry) bool) {
		for i := range data {
			frame, _ := nextFrame(data[i:])
			e, ok := peekEntry(frame)
			if !ok || e.position < s.logEnd || e.position > s.Position+int64(i) {
				continue
			}
			if e.kind != entryRecords && e.kind != entryMark && e.kind != entryEnd {
				continue
			}
			if _, ok := parseEntry(frame, s.base.logID); ok && !yield(i, e) {
				return
			}
		}
	}
}

func (s *scan) holdsMark(segment []byte) bool {
	for frame, size := nextFrame(segment); size > 0; frame, size = nextFrame(segment) {
		if e, ok := parseEntry(frame, s.base.logID); ok && e.kind == entryMark {
			return true
		}
		segment = segment[size:]
	}
	return false
}
