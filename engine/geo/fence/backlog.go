package fence

import (
	"maps"
	"slices"
)

// Time cannot be refused, so an event that it causes must wait if its stream's key holds another type. Such events are
// few: while a stream cannot be written, nothing can begin a visit, so they only end or time the visits that were open.

// A WaitingEvent is an entry for a stream, and the length to which it then trims the stream.
type WaitingEvent struct {
	MaxLen int64
	Entry  [][]byte
}

func (e *WaitingEvent) size() (size int64) {
	for _, text := range e.Entry {
		size += int64(32 + len(text))
	}
	return size
}

// Defer keeps an event until its stream can be written. The key is held exclusively.
func (s *Set) Defer(stream string, e WaitingEvent) {
	if s.waiting == nil {
		s.waiting = map[string][]WaitingEvent{}
	}
	if len(s.waiting[stream]) == 0 {
		s.useStream(stream)
	}
	s.waiting[stream] = append(s.waiting[stream], e)
	s.bytes.Add(e.size())
}

// Waiting returns the events that a stream is owed, in order.
func (s *Set) Waiting(stream []byte) []WaitingEvent { return s.waiting[string(stream)] }

// OwedStreams returns the streams that are owed events, in order.
func (s *Set) OwedStreams() []string { return slices.Sorted(maps.Keys(s.waiting)) }

// ForgetWaiting follows the writing of a stream's events. The key is held exclusively.
func (s *Set) ForgetWaiting(stream string) {
	for _, e := range s.waiting[stream] {
		s.bytes.Add(-e.size())
	}
	if len(s.waiting[stream]) > 0 {
		s.releaseStream(stream)
		delete(s.waiting, stream)
	}
}
