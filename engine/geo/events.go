package geo

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/engine/stream"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// A reason is why an event fired, as the event spells it.
type reason string

const (
	byMove     reason = "move"
	byFields   reason = "fields"
	byExpiry   reason = "expired"
	byDeletion reason = "deleted"
	byFence    reason = "fence"
	byTime     reason = "time"
)

// A crossing is a member's entry to a fence, or its exit.
type crossing struct {
	fence  *fence.Fence
	enters bool
	byTime bool // caused by a deadline or the end of a lease, which cannot be refused
	reason reason
	at     sphere.Point
}

// compare puts exits before entries, and each in order of fence.
func (c crossing) compare(other crossing) int {
	switch {
	case c.enters == other.enters:
		return c.fence.Compare(other.fence)
	case c.enters:
		return 1
	}
	return -1
}

// crossings appends the events of a change. What time has done comes first: a member that has expired leaves all its
// fences before it comes back, and a lease ends before the next begins.
func (ix *Index) crossings(found []crossing, ed *edit, to sphere.Point, next *members.Extras) []crossing {
	from, stored := sphere.Unpack(ed.Pos), &ed.Extras().Fields
	var before, after *members.Fields
	if ed.live {
		before = &ed.extras.Fields
	}
	if next != nil {
		after = &next.Fields
	}
	if ed.Handle != 0 && (!ed.live || ed.leaseEnded) {
		found = ix.step(found, from, stored, from, before)
		for i := range found {
			found[i].byTime = true
			if !ed.live {
				found[i].reason = byExpiry
			}
		}
	}
	return ix.step(found, from, before, to, after)
}

// step appends the events between two states of a member. Its fields are nil while it does not exist.
func (ix *Index) step(found []crossing, from sphere.Point, before *members.Fields, to sphere.Point, after *members.Fields) []crossing {
	had := len(found)
	var buf [8]*fence.Fence
	if before != nil {
		for _, f := range ix.fences.AppendAround(buf[:0], from) {
			switch {
			case !f.Holds(from, *before):
			case after == nil:
				found = append(found, crossing{fence: f, reason: byDeletion, at: from})
			case !f.Shape.Contains(to):
				found = append(found, crossing{fence: f, reason: byMove, at: to})
			case !f.Filter.KeepsFields(*after):
				found = append(found, crossing{fence: f, reason: byFields, at: to})
			}
		}
	}
	if after != nil {
		for _, f := range ix.fences.AppendAround(buf[:0], to) {
			switch {
			case !f.Holds(to, *after):
			case before == nil || !f.Shape.Contains(from):
				found = append(found, crossing{fence: f, enters: true, reason: byMove, at: to})
			case !f.Filter.KeepsFields(*before):
				found = append(found, crossing{fence: f, enters: true, reason: byFields, at: to})
			}
		}
	}
	if len(found) > had+1 {
		slices.SortFunc(found[had:], crossing.compare)
	}
	return found
}

// checkStreamsWritable makes sure that the events can be written, before anything changes. It asks for all the locks that
// are missing at once.
func checkStreamsWritable(tx *engine.Tx, crossings []crossing) (err error) {
	for _, c := range crossings {
		err = cmp.Or(err, tx.Need(c.fence.Stream, engine.Exclusive))
	}
	for i := 0; i < len(crossings) && err == nil; i++ {
		err = CheckStream(tx, crossings[i].fence)
		if _, unwritable := errors.AsType[unwritableStream](err); unwritable && crossings[i].byTime {
			err = nil // time cannot be refused, so its event is dropped
		}
	}
	return err
}

type unwritableStream struct {
	fence *fence.Fence
	cause string
}

func (e unwritableStream) Error() string {
	return fmt.Sprintf("fence %.64q cannot write its events: the key %.64q %s", e.fence.Name, e.fence.Stream, e.cause)
}

// CheckStream checks that a fence's events could be written now, and returns the reason if not.
func CheckStream(tx *engine.Tx, f *fence.Fence) error {
	s, _, err := engine.Write[*stream.Stream](tx, f.Stream)
	switch {
	case errors.Is(err, engine.ErrWrongType):
		return unwritableStream{f, "is not a stream"}
	case s != nil && s.Marks().LastID == stream.MaxID():
		return unwritableStream{f, "has used the last possible ID"}
	}
	return err
}

// An eventWriter writes events to streams that checkStreamsWritable has approved, and starts and stops the timers of
// dwell events.
type eventWriter struct {
	ix *Index
	fx *engine.Effects
	// The stream last opened.
	key      []byte
	stream   *stream.Stream
	streamFx *engine.Effects
}

// cross writes the event of a crossing. A dwell event that was due, but that no tick has reached, comes before the
// exit.
func (a *eventWriter) cross(c crossing, member []byte, deadline int64, was sphere.Point) {
	if c.enters {
		a.startDwell(c.fence, member)
		a.write(c.fence, "enter", member, c.at, c.reason)
		return
	}
	a.finishDwell(c.fence, member, deadline, was)
	a.write(c.fence, "exit", member, c.at, c.reason)
}

func (a *eventWriter) startDwell(f *fence.Fence, member []byte) {
	if f.Dwell != 0 {
		timer := fence.DwellTimer{Visit: fence.Visit{Fence: f.Name, Member: string(member)}, Due: a.fx.Tx().Now() + f.Dwell}
		writeDwell(a.fx.Op(opStartDwell), timer)
		a.ix.startDwell(timer)
	}
}

// finishDwell stops a member's timer, if it has one, and fires it if it fell due while the member lived.
func (a *eventWriter) finishDwell(f *fence.Fence, member []byte, deadline int64, at sphere.Point) {
	if f.Dwell == 0 {
		return
	}
	due, found := a.stopDwell(fence.Visit{Fence: f.Name, Member: string(member)})
	if found && due <= a.fx.Tx().Now() && (deadline == 0 || due <= deadline) {
		a.write(f, "dwell", member, at, byTime)
	}
}

func (a *eventWriter) stopDwell(v fence.Visit) (due int64, found bool) {
	due, found = a.ix.fences.StopDwell(v)
	if found {
		a.fx.Op(opStopDwell).String(v.Fence).String(v.Member)
	}
	return due, found
}

func (a *eventWriter) write(f *fence.Fence, event string, member []byte, at sphere.Point, why reason) {
	tx := a.fx.Tx()
	if a.stream == nil || !bytes.Equal(a.key, f.Stream) {
		a.key = f.Stream
		a.stream, a.streamFx, _ = engine.Create[*stream.Stream](tx, f.Stream, stream.Type) // nil if the key is not a stream
	}
	var id stream.ID
	writable := a.stream != nil
	if writable {
		id, writable = a.stream.NextID(tx.Now())
	}
	if !writable {
		a.fx.Op(opDropped).String(f.Name).Int(1)
		a.ix.fences.CountDropped(f, 1)
		return
	}
	var lonText, latText decimal.Text
	lon, lat := at.Decimals()
	a.stream.Add(a.streamFx, id, [][]byte{
		[]byte("event"), []byte(event), []byte("fence"), []byte(f.Name), []byte("member"), member,
		[]byte("lon"), lonText[:lonText.SpellScaled(lon, sphere.DecimalPlaces)],
		[]byte("lat"), latText[:latText.SpellScaled(lat, sphere.DecimalPlaces)],
		[]byte("reason"), []byte(why),
	})
	if int64(a.stream.Len()) > f.MaxLen {
		a.stream.Trim(a.streamFx, stream.Trim{MaxLen: f.MaxLen})
	}
}
