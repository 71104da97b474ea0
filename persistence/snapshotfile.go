package persistence

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// syncEvery bounds a snapshot's unsynced bytes. A file system may make the log's sync wait for the snapshot's.
const syncEvery = 4 << 20

// A trailer ends a snapshot, and says where the log continues it.
type trailer struct {
	Cut
	savedAt      int64 // Unix milliseconds
	logID        uint64
	firstSegment uint64
}

func (t trailer) payload() []byte {
	w := new(codec.Writer).Fixed64(uint64(t.Position)).Fixed64(uint64(t.savedAt))
	return t.History.write(w.Fixed64(t.logID).Fixed64(t.firstSegment)).Buf
}

func parseTrailer(payload []byte) (t trailer, err error) {
	var r codec.Reader
	r.Reset(payload)
	t.Position, t.savedAt, t.logID, t.firstSegment = int64(r.Fixed64()), int64(r.Fixed64()), r.Fixed64(), r.Fixed64()
	t.History = readHistory(&r)
	if t.Position < 0 || t.firstSegment == 0 {
		return t, r.Fail("the trailer names no place in a log")
	}
	return t, r.Err()
}

// A snapshotWriter frames a snapshot, for a file or a replica.
type snapshotWriter struct {
	out      io.Writer
	position int64
	size     int64
	buf      []byte
}

func (w *snapshotWriter) records(chunk []byte) error {
	err := w.write(entryRecords, chunk)
	w.position += int64(len(chunk))
	return err
}

func (w *snapshotWriter) finish(t trailer) error { return w.write(entryEnd, t.payload()) }

func (w *snapshotWriter) write(kind entryKind, payload []byte) error {
	w.buf = w.buf[:0]
	if w.size == 0 {
		w.buf = header{kind: snapshotFile}.frame()
	}
	w.buf = binary.AppendUvarint(w.buf, uint64(entryPrefix+len(payload)))
	start := len(w.buf)
	w.buf = append(append(w.buf, make([]byte, entryPrefix)...), payload...)
	sealEntry(w.buf[start:], kind, w.position, 0)
	w.size += int64(len(w.buf))
	_, err := w.out.Write(w.buf)
	return err
}

// readSnapshot gives each checked run of records to visit, with the bytes read so far, and reads nothing past the
// trailer. Its errors are FileErrors with that name.
func readSnapshot(name string, in *bufio.Reader, visit func(records []byte, read int64) error) (trailer, int64, error) {
	var offset, position int64
	fail := func(err error) (trailer, int64, error) {
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("the snapshot ends too soon")
		}
		return trailer{}, 0, &FileError{Path: name, Offset: offset, Err: err}
	}
	var head [headerSize]byte
	if _, err := io.ReadFull(in, head[:]); err != nil {
		return fail(err)
	}
	if _, err := parseHeader(head[:], snapshotFile); err != nil {
		return fail(err)
	}
	var frame bytes.Buffer
	for offset = int64(headerSize); ; offset += frameSize(frame.Bytes()) {
		e, err := readEntry(in, &frame, position)
		if err != nil {
			return fail(err)
		}
		read := offset + frameSize(frame.Bytes())
		if e.kind == entryEnd {
			t, err := parseTrailer(e.payload)
			if err != nil {
				return fail(err)
			}
			return t, read, nil
		}
		if err := visit(e.payload, read); err != nil {
			return fail(err)
		}
		position = e.end()
	}
}

// readEntry reads a snapshot's next entry into frame, which grows only as bytes arrive.
func readEntry(in *bufio.Reader, frame *bytes.Buffer, position int64) (entry, error) {
	length, err := binary.ReadUvarint(in)
	if err != nil {
		return entry{}, err
	}
	frame.Reset()
	if _, err := io.CopyN(frame, in, int64(min(length, math.MaxInt64))); err != nil {
		return entry{}, err
	}
	e, ok := parseEntry(frame.Bytes(), 0)
	switch {
	case !ok:
		return e, errChecksum
	case e.position != position:
		return e, errors.New("an entry is missing or out of order")
	case e.kind != entryRecords && e.kind != entryEnd:
		return e, fmt.Errorf("entries of kind %q are unknown to this version", e.kind)
	}
	return e, nil
}

var errChecksum = errors.New("the entry's checksum is wrong")

// A tempSnapshot is a snapshot file that is not yet part of the data.
type tempSnapshot struct {
	snapshotWriter
	disk   disk
	path   string
	file   file
	synced int64
}

func newTempSnapshot(disk disk, path string) (*tempSnapshot, error) {
	file, err := disk.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return nil, err
	}
	return &tempSnapshot{snapshotWriter: snapshotWriter{out: file}, disk: disk, path: path, file: file}, nil
}

func (d *tempSnapshot) records(chunk []byte) error {
	if err := d.snapshotWriter.records(chunk); err != nil || d.size-d.synced < syncEvery {
		return err
	}
	d.synced = d.size
	return d.file.Sync()
}

// publish makes the temporary file the folder's snapshot. The caller syncs the folder.
func (d *tempSnapshot) publish(f folder, t trailer) error {
	if err := d.finish(t); err != nil {
		return err
	}
	if err := errors.Join(d.file.Sync(), d.file.Close()); err != nil {
		return err
	}
	return d.disk.Rename(d.path, f.snapshot())
}

// discard removes the file unless it has been published. If that fails, the next snapshot or start removes it.
func (d *tempSnapshot) discard() {
	_ = d.file.Close()
	_ = d.disk.RemoveAll(d.path)
}
