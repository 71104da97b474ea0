package persistence

import (
	"reflect"

	"github.com/tidwall/wal"
)

// tailBuffer returns the buffer in which the library keeps its last segment. Grown afresh for each segment, it makes
// five bytes of garbage for each byte logged, and the library offers no way to reuse it. The library's version is
// pinned, and TestSegmentsShareTheirBuffers holds this layout. Nobody else may be using the log.
func tailBuffer(log *wal.Log) *[]byte {
	segments := reflect.ValueOf(log).Elem().FieldByName("segments")
	return (*[]byte)(segments.Index(segments.Len() - 1).Elem().FieldByName("ebuf").Addr().UnsafePointer())
}

// inheritBuffer gives a new segment the buffer of one that has been closed. rotateMu is held.
func (j *journal) inheritBuffer(next *segment) {
	if spare := j.spare.Swap(nil); spare != nil {
		tail := tailBuffer(next.log)
		*tail = append((*spare)[:0], *tail...)
	}
}

// retire closes a segment and keeps its buffer, unless a large entry has grown that.
func (j *journal) retire(s *segment) {
	s.close()
	if tail := *tailBuffer(s.log); int64(cap(tail)) <= 2*j.limit.Load() {
		j.spare.Store(&tail)
	}
}
