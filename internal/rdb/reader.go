// Package rdb reads the format in which Redis and Valkey write dump.rdb, send their data to a replica, and reply to
// DUMP. The input need not be trusted: nothing is allocated from a declared length.
package rdb

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// The versions of the format that are read.
const (
	oldestVersion = 8  // Redis 4
	newestVersion = 14 // Redis 8.8
	valkeyVersion = 80 // Valkey 9; earlier releases write Redis's 11
)

func knownVersion(version int) bool {
	return version >= oldestVersion && version <= newestVersion || version == valkeyVersion
}

// The bytes that start a record other than a key.
const (
	opKeyMetadata = 243 // in Valkey, a move of slots that is under way
	opSlotSizes   = 244
	opLibrary     = 245
	opModuleData  = 247
	opIdleTime    = 248
	opFrequency   = 249
	opProperty    = 250
	opTableSizes  = 251
	opDeadline    = 252
	opDatabase    = 254
	opEnd         = 255
)

// A Key is one key of a file. It stays valid while the Reader goes on.
type Key struct {
	Database int
	Name     []byte
	// Deadline is in Unix milliseconds, or 0 for none.
	Deadline int64
	// Offset is where the key starts in the file.
	Offset int64
	Value

	code    byte
	version int
	encoded []byte
}

// A Reader reads a file's keys in order. Only its end shows that the keys before were undamaged.
type Reader struct {
	// Libraries names the libraries of Lua functions that have been passed.
	Libraries []string
	// StreamDatabase is the database in which the writes start that follow the file on a replica's connection.
	StreamDatabase int

	d        decoder
	sum      uint64
	database int
}

// NewReader takes no byte from source beyond the file's end. It makes many small reads, so source should be buffered.
func NewReader(source io.Reader) *Reader { return &Reader{d: decoder{source: source}} }

// Offset counts the bytes that have been read.
func (r *Reader) Offset() int64 { return r.d.offset() }

// Next returns the next key, or io.EOF once the checksum has been verified. A fault of the data is an *Error.
func (r *Reader) Next() (*Key, error) {
	d := &r.d
	if d.version == 0 {
		r.readHeader()
	}
	key := new(Key)
	for d.err == nil {
		key.Offset = d.offset()
		code := d.byte()
		r.sum, d.start = checksum(r.sum, d.buf[d.start:d.next]), d.next
		if code >= opKeyMetadata {
			r.readRecord(code, key)
			continue
		}
		key.Database, key.Name, key.code, key.version = r.database, d.string(), code, d.version
		nameSize := d.next - d.start
		key.Value = d.value(code)
		if d.err == nil {
			key.encoded = d.buf[d.start+nameSize : d.next]
			return key, nil
		}
	}
	return nil, d.err
}

// CheckEnd follows io.EOF for a file on a disk. It fails if more follows, as in an append-only file of Redis 6.
func (r *Reader) CheckEnd() error {
	_, err := io.ReadFull(r.d.source, make([]byte, 1))
	if errors.Is(err, io.EOF) {
		return nil
	}
	return cmp.Or(err, error(&Error{Offset: r.Offset(), Reason: "more follows the snapshot, as in an append-only file"}))
}

func (r *Reader) readHeader() {
	header := string(r.d.take(9))
	number := strings.TrimPrefix(strings.TrimPrefix(header, "REDIS"), "VALKEY")
	version, err := strconv.Atoi(number)
	switch {
	case r.d.err != nil:
	case err != nil || number == header:
		r.d.err = &Error{Reason: "this is not an RDB file of Redis or Valkey"}
	case !knownVersion(version):
		r.d.err = &Error{Reason: fmt.Sprintf(
			"the format has version %d, and ninegrid reads those of Redis 4 to 8.8 and of Valkey up to 9.1", version)}
	}
	r.d.version = version
}

// readRecord reads something other than a key. It may say something of the next key.
func (r *Reader) readRecord(code byte, next *Key) {
	d := &r.d
	switch code {
	case opEnd:
		if stored := d.unsigned(8); stored != r.sum && stored != 0 { // 0 is written with rdbchecksum no
			d.fail("the checksum is wrong, so some byte before it is damaged")
		}
		if d.err == nil {
			d.err = io.EOF
		}
	case opDatabase:
		number := d.length()
		if number >= 1<<31 {
			d.fail("a database's number is out of range")
		}
		r.database = int(number)
	case opDeadline:
		next.Deadline = max(d.signed(8), 1)
	case opProperty:
		if name, value := d.string(), d.string(); string(name) == "repl-stream-db" {
			r.StreamDatabase = int(max(d.integer(value), 0))
		}
	case opLibrary:
		r.Libraries = append(r.Libraries, libraryName(d.string()))
	case opModuleData:
		d.skipModuleData()
	case opKeyMetadata:
		if d.version == valkeyVersion {
			d.fail("the node was receiving slots, and held only some of their keys; save again when the move has ended")
		}
		d.repeat(func() {
			d.take(4) // names the module
			d.skipModuleFields()
		})
	case opFrequency:
		d.byte()
	case opIdleTime:
		d.length()
	case opTableSizes:
		_, _ = d.length(), d.length()
	case opSlotSizes:
		_, _, _ = d.length(), d.length(), d.length()
	default:
		d.fail("record %d is unknown", code)
	}
}

// libraryName finds the name in a library's first line, "#!lua name=tools".
func libraryName(code []byte) string {
	line, _, _ := bytes.Cut(code, []byte("\n"))
	_, name, _ := bytes.Cut(line, []byte("name="))
	return string(bytes.TrimSpace(name))
}

// A payload of DUMP is a type's byte, the value, and a trailer: two bytes of version and eight of checksum.
const trailerSize = 2 + 8

// PayloadSize is the length of Payload.
func (k *Key) PayloadSize() int { return 1 + len(k.encoded) + trailerSize }

// Payload returns what DUMP would have replied for the key.
func (k *Key) Payload() []byte {
	payload := append(append(slices.Grow([]byte(nil), k.PayloadSize()), k.code), k.encoded...)
	payload = binary.LittleEndian.AppendUint16(payload, uint16(k.version))
	return binary.LittleEndian.AppendUint64(payload, checksum(0, payload))
}

// ErrNotPayload says that bytes do not end in a known version and their own checksum.
var ErrNotPayload = errors.New("the payload's version or checksum is wrong")

// ReadPayload reads a reply to DUMP, which the value then points into. A small payload can hold a large value, so
// afford is asked for more memory as the value grows, and may end the reading with an error.
func ReadPayload(payload []byte, afford func(bytes int) error) (Value, error) {
	end := len(payload) - trailerSize
	if end < 1 {
		return Value{}, ErrNotPayload
	}
	d := decoder{buf: payload[:end], version: int(binary.LittleEndian.Uint16(payload[end:])), afford: afford}
	if !knownVersion(d.version) || binary.LittleEndian.Uint64(payload[end+2:]) != checksum(0, payload[:end+2]) {
		return Value{}, ErrNotPayload
	}
	v := d.value(d.byte())
	if d.next != end {
		d.fail("bytes follow the value")
	}
	return v, d.err
}
