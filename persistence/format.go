package persistence

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// docs/file-formats.md draws these layouts. Both kinds of file are a run of frames, each a uvarint length and that
// many bytes, which is how tidwall/wal stores entries. The first frame is a header and the rest are entries.
const (
	formatVersion = 1
	magic         = "ninegrid"

	segmentFile  = 'L'
	snapshotFile = 'S'

	// headerSize counts the length byte, magic, kind of file, version, log id, number and checksum.
	headerSize = 1 + len(magic) + 1 + 2 + 8 + 8 + 8
	// entryPrefix counts the checksum, kind and position that precede an entry's payload.
	entryPrefix = 8 + 1 + 8
)

// ErrNewerFormat is wrapped by the error for a file that only a later version can read.
var ErrNewerFormat = errors.New("written by a newer ninegrid")

// A header starts a file. Its layout is the same in every version, so that any version can name a newer one.
type header struct {
	kind   byte
	logID  uint64
	number uint64
}

// frame returns the header with its length byte.
func (h header) frame() []byte {
	b := append([]byte{byte(headerSize - 1)}, magic...)
	b = binary.LittleEndian.AppendUint16(append(b, h.kind), formatVersion)
	b = binary.LittleEndian.AppendUint64(b, h.logID)
	b = binary.LittleEndian.AppendUint64(b, h.number)
	return binary.LittleEndian.AppendUint64(b, xxhash.Sum64(b))
}

func parseHeader(b []byte, kind byte) (header, error) {
	if len(b) < headerSize || string(b[1:9]) != magic || b[9] != kind {
		return header{}, errors.New("the file does not start with ninegrid's header")
	}
	version := binary.LittleEndian.Uint16(b[10:])
	intact := xxhash.Sum64(b[:28]) == binary.LittleEndian.Uint64(b[28:])
	switch {
	case !intact && version > formatVersion:
		return header{}, fmt.Errorf("the header is damaged, or has the newer format version %d", version)
	case !intact:
		return header{}, errors.New("the header's checksum is wrong")
	case version > formatVersion:
		return header{}, fmt.Errorf("%w: the file has format version %d, and this program reads up to version %d",
			ErrNewerFormat, version, formatVersion)
	}
	return header{kind, binary.LittleEndian.Uint64(b[12:]), binary.LittleEndian.Uint64(b[20:])}, nil
}

type entryKind byte

const (
	// entryRecords holds whole records.
	entryRecords entryKind = 'R'
	// entryMark holds a mark, and proves that every earlier segment is on the disk.
	entryMark entryKind = 'M'
	// entryEnd closes a file. In a segment it proves that the next one exists; in a snapshot it holds the trailer.
	entryEnd entryKind = 'E'
)

// An entry is a parsed frame. Its payload aliases the input.
type entry struct {
	kind entryKind
	// position counts the bytes of records before this entry: in the stream for the log, in the file for a snapshot.
	position int64
	payload  []byte
}

// end is the position of the next entry.
func (e entry) end() int64 {
	if e.kind == entryRecords {
		return e.position + int64(len(e.payload))
	}
	return e.position
}

// A mark is an entry without records. It gives the log's history, and says how many bytes of its segment were on the
// disk when it was written.
type mark struct {
	history History
	synced  int64
}

func (m mark) entry() []byte {
	return m.history.write(&codec.Writer{Buf: newEntry()}).Fixed64(uint64(m.synced)).Buf
}

// parseMark reads the payload of a mark at an offset of its segment. A mark without a count of synced bytes means that
// everything before it was synced.
func parseMark(payload []byte, offset int) (mark, error) {
	var r codec.Reader
	r.Reset(payload)
	m := mark{readHistory(&r), int64(offset)}
	if r.Len() > 0 {
		m.synced = int64(min(r.Fixed64(), uint64(offset)))
	}
	return m, r.Err()
}

// syncedBytes returns how many bytes of its segment an entry at that offset shows to have been synced.
func (e entry) syncedBytes(offset int) int64 {
	if e.kind != entryMark {
		return 0
	}
	m, _ := parseMark(e.payload, offset)
	return m.synced
}

// newEntry returns room for an entry's prefix, to which the payload is appended.
func newEntry() []byte { return make([]byte, entryPrefix) }

// sealEntry fills in the prefix. The salt keeps a user's value from passing for an entry of this log.
func sealEntry(b []byte, kind entryKind, position int64, salt uint64) []byte {
	b[8] = byte(kind)
	binary.LittleEndian.PutUint64(b[9:], uint64(position))
	binary.LittleEndian.PutUint64(b, xxhash.Sum64(b[8:])^salt)
	return b
}

// peekEntry reads a frame's bytes without checking them.
func peekEntry(b []byte) (entry, bool) {
	if len(b) < entryPrefix {
		return entry{}, false
	}
	return entry{entryKind(b[8]), int64(binary.LittleEndian.Uint64(b[9:])), b[entryPrefix:]}, true
}

func parseEntry(b []byte, salt uint64) (entry, bool) {
	e, ok := peekEntry(b)
	return e, ok && xxhash.Sum64(b[8:])^salt == binary.LittleEndian.Uint64(b)
}

// nextFrame returns the bytes of the first frame and its size with the length, or 0 if it is not whole.
func nextFrame(data []byte) (frame []byte, size int) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return nil, 0
	}
	size = n + int(length)
	return data[n:size], size
}

func appendFrame(dst, frame []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(frame))), frame...)
}

func frameSize(frame []byte) int64 {
	var room [binary.MaxVarintLen64]byte
	return int64(binary.PutUvarint(room[:], uint64(len(frame))) + len(frame))
}

// A FileError says where a file cannot be used, and why.
type FileError struct {
	Path   string
	Offset int64
	Err    error
	// Repairable says that Repair can cut the log here.
	Repairable bool

	segment uint64
}

func (e *FileError) Error() string { return fmt.Sprintf("%s, offset %d: %v", e.Path, e.Offset, e.Err) }
func (e *FileError) Unwrap() error { return e.Err }
