package geo

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/stream"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// An eventWriter writes events to streams that are locked, and keeps dwell timers and marks in step with them.
type eventWriter struct {
	ix *Index
	tx *engine.Tx
	fx *engine.Effects // nil once the key has gone
	// With hasTS, the events are caused by a report of that time.
	hasTS bool
	ts    int64
	// The stream last opened, which is nil if its key holds another type.
	key      []byte
	stream   *stream.Stream
	streamFx *engine.Effects
	// Room for the numbers of the event that is being written.
	lonText, latText decimal.Text
	tsText           [20]byte
}

// fire writes an event. A dwell event that was due, but that no tick has reached, comes before an exit.
func (w *eventWriter) fire(e *event) {
	if e.marked != e.wasMarked {
		w.mark(e.fence, e.member.name, e.marked)
	}
	switch e.kind {
	case silent:
		return
	case enter:
		w.startDwell(e.fence, e.member.name)
	case exit:
		w.finishDwell(e.fence, e.member)
	}
	w.write(e.fence, e.kind.String(), e.member, e.reason)
}

func (w *eventWriter) mark(f *fence.Fence, member []byte, marked bool) {
	w.fx.Op(opMark).String(f.Name).Bytes(member).Bool(marked)
	w.ix.fences.Mark(fence.Visit{Fence: f.Name, Member: string(member)}, marked)
}

func (w *eventWriter) startDwell(f *fence.Fence, member []byte) {
	if f.Dwell != 0 {
		timer := fence.DwellTimer{Visit: fence.Visit{Fence: f.Name, Member: string(member)}, Due: w.tx.Now() + f.Dwell}
		writeDwell(w.fx.Op(opStartDwell), timer)
		w.ix.startDwell(timer)
	}
}

// finishDwell stops a member's timer, if it has one, and fires it if it fell due while the member and the fence lived.
func (w *eventWriter) finishDwell(f *fence.Fence, member *sighting) {
	if f.Dwell == 0 {
		return
	}
	due, found := w.stopDwell(fence.Visit{Fence: f.Name, Member: string(member.name)})
	if found && due <= w.tx.Now() && (member.deadline == 0 || due <= member.deadline) && f.Active(instant(due)) {
		dweller := *member
		dweller.at = member.was
		w.write(f, "dwell", &dweller, byTime)
	}
}

func (w *eventWriter) stopDwell(v fence.Visit) (due int64, found bool) {
	due, found = w.ix.fences.StopDwell(v)
	if found {
		w.fx.Op(opStopDwell).String(v.Fence).String(v.Member)
	}
	return due, found
}

func (w *eventWriter) write(f *fence.Fence, kind string, member *sighting, why reason) {
	lon, lat := member.at.Decimals()
	entry := appendEntry(make([][]byte, 0, 14), f, kind, member.name,
		w.lonText[:w.lonText.SpellScaled(lon, sphere.DecimalPlaces)], w.latText[:w.latText.SpellScaled(lat, sphere.DecimalPlaces)], why)
	if w.hasTS && why != byTime {
		entry = append(entry, raw.Bytes("ts"), strconv.AppendInt(w.tsText[:0], w.ts, 10))
	}
	if f.WithFields {
		for _, field := range member.fields.List() {
			entry = append(entry, slices.Concat(raw.Bytes("field."), field.Name), field.Value)
		}
	}
	if !w.open(f.Stream) || !w.add(entry, f.MaxLen) {
		w.postpone(f, entry)
	}
}

func appendEntry(entry [][]byte, f *fence.Fence, kind string, member, lon, lat []byte, why reason) [][]byte {
	return append(entry, raw.Bytes("event"), raw.Bytes(kind), raw.Bytes("fence"), raw.Bytes(f.Name), raw.Bytes("member"), member,
		raw.Bytes("lon"), lon, raw.Bytes("lat"), lat, raw.Bytes("reason"), raw.Bytes(why))
}

// open reports whether a key can take events, and first gives it those that have been waiting.
func (w *eventWriter) open(key []byte) bool {
	if w.stream != nil && bytes.Equal(w.key, key) {
		return true
	}
	w.key = key
	w.stream, w.streamFx, _ = engine.Create[*stream.Stream](w.tx, key, stream.Type)
	waiting := w.ix.fences.Waiting(key)
	if w.stream == nil || len(waiting) == 0 {
		return w.stream != nil
	}
	if w.stream.Marks().LastID == stream.MaxID() {
		return false
	}
	for _, e := range waiting {
		w.add(e.Entry, e.MaxLen)
	}
	if w.fx != nil {
		w.fx.Op(opForgetWaiting).Bytes(key)
	}
	w.ix.fences.ForgetWaiting(string(key))
	return true
}

// add reports whether the open stream had an ID left.
func (w *eventWriter) add(entry [][]byte, maxLen int64) bool {
	id, found := w.stream.NextID(w.tx.Now())
	if !found {
		return false
	}
	w.stream.Add(w.streamFx, id, entry)
	if int64(w.stream.Len()) > maxLen {
		w.stream.Trim(w.streamFx, stream.Trim{MaxLen: maxLen})
	}
	return true
}

// postpone keeps an event until its stream can be written. Under a shared key that can only be a stream which has just
// used its last ID, and the event is then as lost as all later ones are refused.
func (w *eventWriter) postpone(f *fence.Fence, entry [][]byte) {
	if w.fx.Shared() {
		return
	}
	e := fence.WaitingEvent{MaxLen: f.MaxLen, Entry: make([][]byte, len(entry))}
	for i, text := range entry {
		e.Entry[i] = bytes.Clone(text)
	}
	writeWaiting(w.fx.Op(opDefer), string(f.Stream), e)
	w.ix.fences.Defer(string(f.Stream), e)
	w.ix.Alarm().Advance(w.tx.Now() + retryDelay)
}

// End implements engine.Linked.
func (ix *Index) End(tx *engine.Tx, expired bool, skip func(link []byte) bool) {
	w, why := eventWriter{ix: ix, tx: tx}, byDeletion
	if expired {
		why = byExpiry
	}
	for _, key := range ix.fences.OwedStreams() {
		if !skip([]byte(key)) {
			w.open([]byte(key))
		}
	}
	for f := range ix.fences.All() {
		if f.HasStream && !skip(f.Stream) && w.open(f.Stream) {
			w.add(appendEntry(nil, f, "end", nil, nil, nil, why), f.MaxLen)
		}
	}
}
