package engine

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/cespare/xxhash/v2"
)

// A payload is dumpHeader, whose last byte is the version, the value as Marshal writes it, and the xxhash of both,
// least significant byte first.
const (
	dumpHeader       = "NGD\x01"
	dumpChecksumSize = 8
)

// ErrBadPayload says that bytes are not what Dump wrote. The text is Redis's.
var ErrBadPayload = errors.New("DUMP payload version or checksum are wrong")

// Dump returns the payload of DUMP, or nil if the value holds nothing but definitions. Nobody may change it meanwhile.
func Dump(v Value) []byte {
	payload := Marshal([]byte(dumpHeader), v)
	if _, defining := v.(Defining); defining && len(payload) == len(dumpHeader)+1 {
		return nil
	}
	return binary.LittleEndian.AppendUint64(payload, xxhash.Sum64(payload))
}

// Undump builds a value from a payload, which need not be trusted.
func (ks *Keyspace) Undump(payload []byte) (Value, error) {
	end := len(payload) - dumpChecksumSize
	if end < len(dumpHeader) || !bytes.HasPrefix(payload, []byte(dumpHeader)) ||
		binary.LittleEndian.Uint64(payload[end:]) != xxhash.Sum64(payload[:end]) {
		return nil, ErrBadPayload
	}
	return ks.Unmarshal(payload[len(dumpHeader):end])
}
