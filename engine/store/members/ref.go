package members

import (
	"bytes"

	"github.com/ninegrid/ninegrid/engine/internal/cow"
)

// maxScratch bounds the memory for fields that a stripe keeps between changes.
const maxScratch = 1024

// A Ref is a name's place in its stripe, from Lock to Unlock. To change the member, call Prepare, Rewrite, Commit and
// Compact in that order.
type Ref struct {
	// Handle is 0 if there is no such member. One that has expired is still there.
	Handle Handle
	Pos    uint64

	store  *Store
	stripe *stripe
	slot   *slot
	name   []byte
	hash   uint64
	short  Handle
	index  int32

	// These are set by Extras.
	current Extras
	record  record

	// These are set by Prepare. rewrite says that next is yet to be written over the member's record.
	rewrite     bool
	flags, list byte
	next        Extras
}

// Lock takes the stripe of a name and finds the name there.
func (s *Store) Lock(r *Ref, name []byte) {
	r.setName(s, name)
	r.stripe.mu.Lock()
	r.find()
}

// Unlock releases the stripe.
func (r *Ref) Unlock() { r.stripe.mu.Unlock() }

func (r *Ref) setName(s *Store, name []byte) {
	r.store, r.name, r.Handle, r.Pos, r.rewrite, r.record = s, name, 0, 0, false, nil
	r.hash, r.short = s.hash(name)
	r.stripe = &s.stripes[s.stripeOf(r.hash)]
}

// tagMask picks the bits of a record's handle that come from the hash of its name.
const tagMask = recordBit | homeMask<<placeBits

func tagOf(hash uint64) Handle { return recordBit | Handle(hash&homeMask)<<placeBits }

func (r *Ref) find() {
	p, tag := r.stripe.piece(r.hash), tagOf(r.hash)
	for i := p.start(r.hash); ; i = p.next(i) {
		member := p.at(i)
		h := member.load()
		if h == 0 {
			return
		}
		if h == r.short || h&tagMask == tag && r.names(h) {
			r.Handle, r.Pos, r.index, r.slot = h, member.pos, i, member
			return
		}
	}
}

func (r *Ref) names(h Handle) bool {
	var buf NameBuffer
	return bytes.Equal(r.store.record(h).name(&buf), r.name)
}

// Extras returns the member's extras, which are valid until it is changed.
func (r *Ref) Extras() *Extras {
	if r.record == nil {
		r.current, r.list = Extras{}, 0
		if r.Handle.HasRecord() {
			r.record = r.store.record(r.Handle)
			r.list = r.store.read(r.record, &r.current)
		}
	}
	return &r.current
}

// Merge returns fields with the changes set, or removed, and counts the changes that named an existing field. The
// changes have been through Normalize. The result is valid until the next Merge, Decode or Unlock.
func (r *Ref) Merge(fields Fields, changes []Field, remove bool) (merged Fields, existing int) {
	spare := r.stripe.spareFields()
	if !remove && fields.isNamed(changes) { // as when a device sends the same fields in every report
		spare.values = spare.values[:0]
		for i := range changes {
			spare.values = appendText(spare.values, changes[i].Value)
		}
		r.stripe.keepScratch(spare)
		return Fields{fields.names, spare.values}, len(changes)
	}
	merged, existing = fields.merge(spare, changes, remove)
	r.stripe.keepScratch(merged)
	return merged, existing
}

// Decode decodes fields that are Valid. The result lasts as long as that of Merge.
func (r *Ref) Decode(encoded EncodedFields) Fields {
	if len(encoded) == 0 {
		return Fields{}
	}
	fields := encoded.decode(r.stripe.spareFields())
	r.stripe.keepScratch(fields)
	return fields
}

func (st *stripe) spareFields() Fields {
	if st.scratch == nil {
		st.scratch = new(Fields)
	}
	return *st.scratch
}

func (st *stripe) keepScratch(f Fields) {
	size := cap(f.names) + cap(f.values)
	if size > cap(st.scratch.names)+cap(st.scratch.values) && size <= maxScratch {
		*st.scratch = f
	}
}

// Prepare returns the handle that the member will have with these extras, which must be passed to Commit. The member
// keeps its record if they fit there, so the handle may be the same although they differ: see Unchanged.
func (r *Ref) Prepare(x *Extras) Handle {
	if r.short != 0 && x.None() {
		return r.short
	}
	s, old, signature := r.store, r.Extras(), r.Handle&signatureMask
	sameNames := old.Fields.HasNamesOf(x.Fields)
	if r.record == nil || !sameNames || !bytes.Equal(old.Fields.values, x.Fields.values) || !bytes.Equal(old.Holds, x.Holds) {
		signature = x.Fields.signature()
		if len(x.Holds) > 0 { // a query sees the fallbacks as soon as a lease ends
			signature |= x.Holds.Fallbacks().signature()
		}
	} else if old.Deadline == x.Deadline && old.HasTS == x.HasTS && old.TS == x.TS && old.Ahead == x.Ahead {
		return r.Handle
	}
	r.next = *x
	// A small store would spend more on sharing names than it saves. A record with a page of its own keeps its names
	// too, so that the page can outlive the lists.
	switch {
	case !s.Striped() || x.Fields.Empty() || len(r.name)+len(x.Fields.values)+len(x.Holds) > maxPooled/2:
		r.list = 0
	case !sameNames || r.list == 0:
		r.list = s.large.lists.number(x.Fields.names)
	}
	h := tagOf(r.hash) | signature
	if x.Deadline != 0 {
		h |= timedBit
	}
	var size int
	r.flags, size = extrasFlags(x, r.list)
	if r.record != nil && r.mayRewrite(size) {
		r.rewrite = true
		return h.movedTo(r.Handle.place())
	}
	return h.movedTo(r.newRecord(size))
}

// mayRewrite reports whether extras of that size can take the place of those in the member's record.
func (r *Ref) mayRewrite(size int) bool {
	old := r.record
	rest := old.afterName()
	if old[0]&r.flags&hasFields != 0 && (rest[0] == 0) != (r.list == 0) || old[0]&r.flags&hasHolds != 0 {
		return false // values or holds, which may be the record's own, would shift
	}
	return !r.store.pinned() && fits(len(old)-len(rest)+size, r.store.arena.entry(r.Handle.place()).slotSize)
}

func (r *Ref) newRecord(extrasSize int) (place uint64) {
	id, form := parseUUID(r.name)
	nameSize := uuidSize
	if form == textName {
		nameSize = textSize(r.name)
	}
	place = r.stripe.pool.take(&r.store.arena, 1+nameSize+extrasSize)
	fresh := record(r.store.arena.at(place))
	fresh[0] = byte(form)
	if form == textName {
		appendText(fresh[:1], r.name)
	} else {
		*fresh.uuid() = id
	}
	fresh.writeExtras(&r.next, r.flags, r.list)
	return place
}

// Unchanged reports that committing a prepared handle would leave the extras as they are.
func (r *Ref) Unchanged(h Handle) bool { return h == r.Handle && !r.rewrite }

// Rewrite writes the prepared extras over the member's record, if the member keeps that record. Nobody may be reading
// the record, and fields that were read from it become invalid. Commit calls Rewrite if the caller has not.
func (r *Ref) Rewrite() {
	if r.stripe.frozen && r.Handle != 0 {
		r.store.preserve(r.stripe, r.slot)
	}
	if r.rewrite {
		r.record.writeExtras(&r.next, r.flags, r.list)
		r.rewrite = false
	}
}

// Commit gives the member a prepared handle and a position, or removes it if the handle is 0. No reader without a pin
// may still have the old handle. Only Compact and Unlock may follow.
func (r *Ref) Commit(h Handle, pos uint64) {
	r.Rewrite()
	s, st, old := r.store, r.stripe, r.Handle
	p, member := st.piece(r.hash), slot{h | cow.NowBit(st.snapshots, markBit), pos}
	switch {
	case old == 0:
		p = s.insert(st, r.hash, member)
		count := s.count.Add(1)
		if !s.Striped() && int32(count) > s.peak.Load() {
			s.peak.Store(int32(count))
		}
	case h == 0:
		s.removeSlot(p, r.index)
		s.shrink(st, r.hash)
		s.count.Add(-1)
	default:
		*r.slot = member
	}
	if (h | old).Timed() || len(r.next.Holds) > 0 {
		s.updateDeadlines(p, old, h, timesOf(&r.next))
	}
	if old.HasRecord() && (!h.HasRecord() || h.place() != old.place()) {
		s.discard(st, old.place())
	}
}
