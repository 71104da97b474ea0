package replication

import (
	"errors"
	"slices"
	"sort"
	"sync"

	"github.com/ninegrid/ninegrid/internal/base/wakeup"
	"github.com/ninegrid/ninegrid/persistence"
)

const blockSize = 64 << 10

// A block holds whole records. Bytes that it has never change while a reader may have them.
type block struct {
	start   int64
	records []byte
	lent    bool
}

func (b *block) end() int64 { return b.start + int64(len(b.records)) }

// A backlog is the end of the written log, in memory and shared by all replicas. It keeps limit bytes, and all that a
// reader has yet to take.
type backlog struct {
	limit func() int64

	mu      sync.Mutex
	history persistence.History
	blocks  []block
	end     int64
	spare   []byte // so that a node without replicas makes no garbage
	readers []*reader
}

// A reader is a place in the backlog.
type reader struct {
	position int64 // under the backlog's lock
	// wake is signalled when records arrive.
	wake chan struct{}
	// abort is called if the backlog drops the reader, as when the history changes. It must not wait.
	abort func(error)
}

var errNewHistory = errors.New("this node's history has changed")

// append adds records that have just been written to the log. It is the store's persistence.Tap.
func (b *backlog) append(position int64, records []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if position != b.end {
		b.clear(position)
	}
	if last := len(b.blocks) - 1; last >= 0 && len(b.blocks[last].records)+len(records) <= blockSize {
		b.blocks[last].records = append(b.blocks[last].records, records...)
	} else {
		b.blocks = append(b.blocks, block{start: position, records: append(b.room(len(records)), records...)})
	}
	b.end += int64(len(records))
	keepFrom := b.end - b.limit()
	for _, r := range b.readers {
		wakeup.Send(r.wake)
	}
	for len(b.blocks) > 0 && b.blocks[0].start < keepFrom && !b.needed(&b.blocks[0]) {
		if first := b.blocks[0]; !first.lent && cap(first.records) == blockSize {
			b.spare = first.records[:0]
		}
		b.blocks[0] = block{}
		b.blocks = b.blocks[1:]
	}
}

func (b *backlog) needed(oldest *block) bool {
	return slices.ContainsFunc(b.readers, func(r *reader) bool { return r.position < oldest.end() })
}

func (b *backlog) room(size int) (room []byte) {
	if size > blockSize || b.spare == nil {
		return make([]byte, 0, max(size, blockSize))
	}
	room, b.spare = b.spare, nil
	return room
}

func (b *backlog) clear(position int64) {
	b.blocks, b.end = nil, position
	b.dropReaders()
}

func (b *backlog) dropReaders() {
	for _, r := range b.readers {
		r.abort(errNewHistory)
	}
	b.readers = nil
}

// continueAt switches the backlog to the history of cut, and drops the readers. It keeps its records if they lead up to
// the cut's position.
func (b *backlog) continueAt(cut persistence.Cut) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.history = cut.History
	b.dropReaders()
	if cut.Position != b.end {
		b.clear(cut.Position)
	}
}

// restartAt is continueAt for data that has been replaced.
func (b *backlog) restartAt(cut persistence.Cut) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.history = cut.History
	b.clear(cut.Position)
}

func (b *backlog) start() int64 {
	if len(b.blocks) == 0 {
		return b.end
	}
	return b.blocks[0].start
}

func (b *backlog) bounds() (start, end int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.start(), b.end
}

// resume attaches a reader for a partial sync. That is possible if the replica's history and position are part of this
// node's history, and the backlog still has every later record.
func (b *backlog) resume(r *reader, id string, position int64) (_ persistence.History, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	h := b.history
	shared := id != "" && (id == h.ID || id == h.Former && position <= h.FormerEnd)
	if !shared || position < b.start() || position > b.end {
		return h, false
	}
	r.position, b.readers = position, append(b.readers, r)
	return h, true
}

// pin attaches a reader at a snapshot's cut, which may lie beyond what has been written.
func (b *backlog) pin(r *reader, cut persistence.Cut) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if cut.History.ID != b.history.ID {
		r.abort(errNewHistory)
		return
	}
	r.position, b.readers = cut.Position, append(b.readers, r)
}

func (b *backlog) release(r *reader) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.readers = slices.DeleteFunc(b.readers, func(other *reader) bool { return other == r })
}

// take returns the next records, if there are any, and their position.
func (b *backlog) take(r *reader) (position int64, records []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	position = r.position
	if position >= b.end || !slices.Contains(b.readers, r) {
		return position, nil
	}
	from := &b.blocks[sort.Search(len(b.blocks), func(i int) bool { return b.blocks[i].end() > position })]
	from.lent, r.position = true, from.end()
	return position, from.records[position-from.start:]
}
