package node

import (
	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/internal/quota"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	// firstInputSize is all that an idle connection holds.
	firstInputSize = 512
	// steadyInputSize is what a pipeline grows the buffer to. Only commands that cannot run yet grow it further.
	steadyInputSize = 64 << 10
	// maxKeptBuffer is the largest buffer, of input or output, that is kept without being needed.
	maxKeptBuffer = 1 << 20
)

// input holds what a client has sent and the server has not yet run. It grows as bytes arrive, never from a length
// that the client declares.
type input struct {
	framer resp.Framer
	buf    []byte
	start  int // of the pending bytes
	charge quota.Charge
}

func (in *input) pending() []byte { return in.buf[in.start:] }

func (in *input) consume(n int) { in.start += n }

// extend takes in n bytes that were read into room.
func (in *input) extend(n int) { in.buf = in.buf[:len(in.buf)+n] }

// room returns the space for the next read, which is empty once limit bytes are pending or client memory allows no
// more. Pending bytes move only when as many have been consumed or read since they last did, so the cost is linear.
func (in *input) room(limit int) []byte {
	size, pending := cap(in.buf), len(in.pending())
	full := len(in.buf) == size
	switch {
	case pending >= limit:
		return nil
	case full && size < steadyInputSize:
		in.resize(min(max(4*size, firstInputSize), steadyInputSize))
	case full && pending > size/2:
		if !in.grow(min(2*pending, limit)) && !in.grow(min(pending+pending/8, limit)) {
			return nil
		}
	case size > maxKeptBuffer && pending < size/4:
		in.resize(max(2*pending, steadyInputSize))
	case pending <= in.start:
		in.buf, in.start = append(in.buf[:0], in.pending()...), 0
	}
	in.account()
	free := in.buf[len(in.buf):cap(in.buf)]
	return free[:min(len(free), limit-pending)]
}

func (in *input) grow(size int) bool {
	granted := in.charge.Request(int64(size))
	if granted {
		in.resize(size)
	}
	return granted
}

// account counts the buffer against maxmemory-clients when much input is pending. A large buffer that is idle is kept
// only while there is memory to spare.
func (in *input) account() {
	switch size := int64(cap(in.buf)); {
	case len(in.pending()) > commands.FreeBacklog:
		in.charge.Set(size)
	case size <= steadyInputSize:
		in.charge.Set(0)
	case !in.charge.Keep(size):
		in.resize(steadyInputSize)
	}
}

func (in *input) resize(size int) {
	in.buf, in.start = append(make([]byte, 0, size), in.pending()...), 0
	in.framer.Release()
}

// shrink gives up the space that an idle connection does not need.
func (in *input) shrink() {
	if size := len(in.pending()) + firstInputSize; 2*size < cap(in.buf) {
		in.resize(size)
	}
}
