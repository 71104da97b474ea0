package members

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// A plainMember is what the model knows of a member.
type plainMember struct {
	pos          uint64
	deadline, ts int64
	hasTS        bool
	fields       map[string]string
}

func (m plainMember) equal(other plainMember) bool {
	return m.pos == other.pos && m.deadline == other.deadline && m.ts == other.ts && m.hasTS == other.hasTS &&
		maps.Equal(m.fields, other.fields)
}

// A model is a store, a plain map that says the same, and the handles that an owner of the store would keep.
type model struct {
	*rand.Rand
	t       *testing.T
	store   *Store
	members map[string]plainMember
	handles map[uint64]Handle // by position, which is unique
	nextPos uint64
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{Rand: rand.New(rand.NewPCG(seed, 1)), t: t, store: new(Store)}
	m.members, m.handles = map[string]plainMember{}, map[uint64]Handle{}
	m.store.Init()
	return m
}

func uuidOf(id int) string {
	n := uint64(id+1) * 0x9E3779B97F4A7C15
	return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", n>>32, n>>16&0xFFFF, n&0xFFFF, id%0xFFFF, n>>13&(1<<48-1))
}

// nameOf gives names of every form, and some that only look like UUIDs.
func nameOf(id int) string {
	uuid := uuidOf(id / 8)
	return [...]string{
		strconv.Itoa(id), "driver:" + strconv.Itoa(id), uuid, strings.ToUpper(uuid) + strings.Repeat("!", oneIn(uuid)),
		"A" + uuid[1:35] + "f", strings.Replace(uuid, "-", "_", 1), uuid[:35] + "g",
		strings.Repeat("é", id%97*id%1100) + strconv.Itoa(-id),
	}[id%8]
}

// oneIn is 1 for the rare UUID without letters, whose upper case is no other name.
func oneIn(uuid string) int {
	if strings.ToUpper(uuid) == uuid {
		return 1
	}
	return 0
}

func (m *model) read(s *Store, h Handle, pos uint64) (name string, member plainMember) {
	var buf NameBuffer
	x := s.Extras(h)
	member = plainMember{pos, x.Deadline, x.TS, x.HasTS, map[string]string{}}
	for field, value := range x.Fields.All() {
		member.fields[string(field)] = string(value)
	}
	if s.Deadline(h) != x.Deadline || !s.Fields(h).Equal(x.Fields) || !h.Signed(x.Fields.signature()) {
		m.t.Fatalf("the handle %x disagrees with its record", h)
	}
	return string(s.Name(h, &buf)), member
}

func (m *model) moved(old, moved Handle, pos uint64) {
	if m.handles[pos] != old {
		m.t.Fatalf("%x was moved from %x, but its handle is %x", pos, old, m.handles[pos])
	}
	m.handles[pos] = moved
}

func (m *model) rebuild() {
	if m.store.NeedsRebuild() {
		m.store.Rebuild(func(h Handle, pos uint64) { m.handles[pos] = h })
	}
}

// change sets some fields of a member and removes others, and gives it the times of next.
func (m *model) change(name string, next plainMember, set, remove []Field) {
	m.rebuild()
	var r Ref
	m.store.Lock(&r, []byte(name))
	defer r.Unlock()
	old, existed := m.members[name]
	if existed != (r.Handle != 0) {
		m.t.Fatalf("%q exists: %v, but its handle is %x", name, existed, r.Handle)
	}
	next.pos, next.fields = old.pos, map[string]string{}
	if !existed {
		m.nextPos++
		next.pos = m.nextPos
	}
	maps.Copy(next.fields, old.fields)
	for _, f := range set {
		next.fields[string(f.Name)] = string(f.Value)
	}
	for _, f := range remove {
		delete(next.fields, string(f.Name))
	}
	x := Extras{Deadline: next.deadline, TS: next.ts, HasTS: next.hasTS, Fields: m.store.Fields(r.Handle)}
	if len(set)+len(remove) > 0 {
		x.Fields, _ = r.Merge(x.Fields, Normalize(append(set, remove...)), len(remove) > 0)
	}
	h := r.Prepare(&x)
	if r.Unchanged(h) != (existed && old.equal(next)) {
		m.t.Fatalf("from %v to %v: Unchanged is %v", old, next, r.Unchanged(h))
	}
	r.Commit(h, next.pos)
	m.members[name], m.handles[next.pos] = next, h
	r.Compact(m.moved)
}

func (m *model) remove(name string) {
	m.rebuild()
	var r Ref
	m.store.Lock(&r, []byte(name))
	defer r.Unlock()
	if r.Handle != 0 {
		delete(m.handles, r.Pos)
		r.Commit(0, 0)
		r.Compact(m.moved)
	}
	delete(m.members, name)
}

func (m *model) randomFields() (fields []Field) {
	for range m.IntN(4) {
		name := []string{"status", "speed", "", "heading", "rare" + strconv.Itoa(m.IntN(400))}[m.IntN(5)]
		size := []int{0, 3, 4, 5, 5, 30, 130, m.IntN(3000)}[m.IntN(8)]
		fields = append(fields, Field{[]byte(name), []byte(strings.Repeat(strconv.Itoa(m.IntN(3)), size))})
	}
	return fields
}

func (m *model) churn(steps, population, removalsInTen int) {
	for range steps {
		name := nameOf(m.IntN(population))
		times := []int64{0, 0, 1 + m.Int64N(2000), 1<<48 - 1, 1 << 48, 2e18}
		next := plainMember{deadline: times[m.IntN(len(times))]}
		if m.IntN(3) == 0 {
			next.ts, next.hasTS = times[m.IntN(len(times))]*int64(1-m.IntN(2)*2), true
		}
		switch {
		case m.IntN(10) < removalsInTen:
			m.remove(name)
		case m.IntN(4) == 0:
			m.change(name, next, nil, m.randomFields())
		default:
			m.change(name, next, m.randomFields(), nil)
		}
	}
}

func (m *model) compare(what string, got, want map[string]plainMember) {
	m.t.Helper()
	for name, member := range want {
		if !got[name].equal(member) {
			m.t.Fatalf("%s: %.50q is %.200v, want %.200v", what, name, got[name], member)
		}
	}
	if len(got) != len(want) {
		m.t.Fatalf("%s: %d members, want %d", what, len(got), len(want))
	}
}

func (m *model) readAll(s *Store, handles map[uint64]Handle) map[string]plainMember {
	all := map[string]plainMember{}
	for pos, h := range handles {
		name, member := m.read(s, h, pos)
		all[name] = member
	}
	return all
}

func (m *model) check() {
	m.t.Helper()
	inTable := map[uint64]Handle{}
	for h, pos := range m.store.All {
		inTable[pos] = h
	}
	if !maps.Equal(inTable, m.handles) || m.store.Count() != len(m.members) {
		m.t.Fatalf("the table has %d handles and counts %d; the owner has %d, or others",
			len(inTable), m.store.Count(), len(m.handles))
	}
	m.compare("the store", m.readAll(m.store, m.handles), m.members)
	const now = 1000
	live := 0
	for _, member := range m.members {
		if member.deadline == 0 || member.deadline >= now {
			live++
		}
	}
	if got := m.store.Len(Instant(now)); got != live || m.store.Lapsed(now) != (live == 0) {
		m.t.Fatalf("%d members are live, want %d; lapsed: %v", got, live, m.store.Lapsed(now))
	}
}

// maintain ticks the store for as long as it asks.
func (m *model) maintain(now int64) {
	for ticks := 0; m.store.Alarm().Due() != 0 && m.store.Alarm().Due() <= now; ticks++ {
		m.store.Reap(now, func(name []byte) { m.remove(string(name)) })
		m.rebuild()
		m.store.Maintain(now, m.moved)
		if ticks > 1e5 {
			m.t.Fatal("the alarm stays due")
		}
	}
}

func (m *model) pin() Pin {
	m.store.LockStripes(m.store.AllStripes())
	defer m.store.UnlockStripes(m.store.AllStripes())
	return m.store.Pin()
}

func TestStoreEqualsAPlainMap(t *testing.T) {
	for seed, population := range []int{3, 40, 900, 2500, 5000} {
		m := newModel(t, uint64(seed))
		for _, removalsInTen := range []int{1, 5, 10, 0, 9} {
			m.churn(2*population, population, removalsInTen)
			m.check()
		}
		m.maintain(1000)
		for name, member := range m.members {
			if member.deadline != 0 && member.deadline < 1000 {
				t.Fatalf("%q has expired and is still there", name)
			}
		}
		m.check()
	}
}

func TestPinsSnapshotsAndClonesKeepWhatTheySaw(t *testing.T) {
	const population = 4000
	m := newModel(t, 1)
	for _, removalsInTen := range []int{0, 4, 10} {
		m.churn(2*population, population, 0)
		first, firstHandles, firstMembers := m.pin(), maps.Clone(m.handles), maps.Clone(m.members)
		saved := map[string]plainMember{}
		save := m.store.Freeze(func(_ *codec.Writer, h Handle, pos uint64) {
			name, member := m.read(m.store, h, pos)
			if _, twice := saved[name]; twice {
				t.Fatalf("%q was saved twice", name)
			}
			saved[name] = member
		})
		m.churn(population, population, removalsInTen)
		second, secondHandles, secondMembers := m.pin(), maps.Clone(m.handles), maps.Clone(m.members)
		clone := &model{m.Rand, t, new(Store), maps.Clone(m.members), maps.Clone(m.handles), m.nextPos}
		m.store.CloneTo(clone.store)
		m.churn(population, population, removalsInTen)
		m.compare("the first pin", m.readAll(m.store, firstHandles), firstMembers)
		m.store.Unpin(first)
		m.churn(2*population, population, removalsInTen)
		m.compare("the second pin", m.readAll(m.store, secondHandles), secondMembers)
		m.store.Unpin(second)
		m.churn(population, population, removalsInTen)
		save(new(engine.Encoder))
		m.compare("the snapshot", saved, firstMembers)
		m.check()
		clone.check()
		clone.churn(population, population, 5)
		clone.check()
	}
}

func (m *model) report(id, valueSize int) {
	m.change(uuidOf(id), plainMember{deadline: 5000}, []Field{{[]byte("note"), make([]byte, valueSize)}}, nil)
}

func (m *model) wantNearAFreshCopy(when string) {
	m.t.Helper()
	fresh := newModel(m.t, 1)
	for name, member := range m.members {
		fresh.change(name, member, []Field{{[]byte("note"), []byte(member.fields["note"])}}, nil)
	}
	slots := func(s *Store) (n int) {
		for i := range s.stripes {
			for p := range s.stripes[i].pieces {
				n += int(p.slots) + 8 // the piece itself
			}
		}
		return n
	}
	if got, want := m.store.Size(), fresh.store.Size(); got >= 2*want || slots(m.store) >= 2*slots(fresh.store) {
		m.t.Errorf("%s: %d bytes and %d slots; a fresh copy has %d and %d", when, got, slots(m.store), want, slots(fresh.store))
	}
	m.check()
}

func TestMemoryFollowsTheMembers(t *testing.T) {
	const population = 50_000 // enough for pieces to split
	m := newModel(t, 1)
	for id := range population {
		m.report(id, 10)
	}
	order := m.Perm(population)
	for _, left := range []int{population / 2, population / 20, 200, 1} {
		// What a pin holds back must go without another write.
		pinned := left == population/20
		var pin Pin
		if pinned {
			pin = m.pin()
		}
		for len(order) > left {
			m.remove(uuidOf(order[0]))
			order = order[1:]
		}
		if pinned {
			m.maintain(1000)
			m.store.Unpin(pin)
		}
		m.maintain(1000 + maintainPause)
		m.wantNearAFreshCopy(fmt.Sprint(left, " left"))
	}
	for size := 0; size < 1000; size += 70 {
		for id := range 1500 {
			m.report(id, size)
		}
	}
	m.wantNearAFreshCopy("after growing")
}

func TestAReportKeepsARecordThatFits(t *testing.T) {
	m := newModel(t, 1)
	m.report(1, 12)
	place := m.handles[1].place()
	for _, size := range []int{12, 11, 9, 12} {
		m.report(1, size)
		if m.handles[1].place() != place {
			t.Errorf("a value of %d bytes took a new record", size)
		}
	}
}

func TestScanVisitsThoseWhoStayOnceWhileTheStoreShrinks(t *testing.T) {
	for _, stay := range []int{100, 3000} {
		const population = 60_000
		m := newModel(t, 1)
		for id := range population {
			m.change(strconv.Itoa(id), plainMember{}, nil, nil)
		}
		visits, next := make([]int, population+1), stay
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			cursor = m.store.Scan(cursor, 10, func(_ Handle, pos uint64) { visits[pos]++ })
			for end := min(next+1500, population); next < end; next++ {
				m.remove(strconv.Itoa(next))
			}
		}
		if i := slices.IndexFunc(visits[1:stay+1], func(n int) bool { return n != 1 }); i >= 0 {
			t.Errorf("member %d of %d was visited %d times", i, stay, visits[i+1])
		}
	}
}

func TestNamesCompareAsTheirText(t *testing.T) {
	m := newModel(t, 1)
	for id := range 400 {
		m.change(nameOf(id), plainMember{deadline: int64(id % 2)}, nil, nil)
	}
	for a, first := range m.members {
		for b, second := range m.members {
			g, h := m.handles[first.pos], m.handles[second.pos]
			want, prefixG, prefixH := strings.Compare(a, b), m.store.NamePrefix(g), m.store.NamePrefix(h)
			if m.store.Compare(g, h) != want || prefixG != prefixH && (prefixG < prefixH) != (want < 0) {
				t.Fatalf("%q and %q are out of order", a, b)
			}
		}
	}
}

func TestASieveNeverExcludesAMatch(t *testing.T) {
	m := newModel(t, 1)
	values := []string{"", "0", "-0", "1", "1.0", "-1", "7", "1e400", "inf", "-inf", "free", "busy", "a longer value"}
	pick := func() []byte { return []byte(values[m.IntN(len(values))]) }
	excluded := 0
	for range 5000 {
		var filter Filter
		if comparison := Comparison(m.IntN(6)); comparison <= NotEqual {
			filter.WhereBytes([]byte("a"), comparison, pick(), pick())
		} else {
			filter.WhereNumber([]byte("a"), comparison, []float64{-1, 0, 1, 7, 8}[m.IntN(5)])
		}
		summarised := (*Summarised)(nil).Including(&filter)
		summary, matches := summarised.NewSummary(), false
		for range m.IntN(4) {
			var fields Fields
			var marks Marks
			fields.add([]byte{"aab"[m.IntN(3)]}, pick())
			summarised.Mark(&marks, fields)
			summary.Widen(&marks)
			matches = matches || filter.KeepsFields(fields)
		}
		var summaryFilter SummaryFilter
		summaryFilter.Prepare(summarised, &filter)
		if summaryFilter.Excludes(summary) {
			excluded++
			if matches {
				t.Fatalf("%+v excludes a match", filter)
			}
		}
	}
	if excluded < 2500 {
		t.Errorf("only %d summaries were excluded", excluded)
	}
}

// With the pages gone, reading any record would panic.
func TestALapsedStoreIsKnownWithoutReadingIt(t *testing.T) {
	m := newModel(t, 1)
	for id := range 3000 {
		m.report(id, 1)
	}
	m.change(uuidOf(0), plainMember{deadline: 9000}, nil, nil)
	m.remove(uuidOf(0))
	if m.store.Lapsed(5000) || !m.store.Lapsed(5001) {
		t.Fatal("the store does not lapse after its last deadline")
	}
	m.store.arena.pages.Store(nil)
	if !m.store.Lapsed(5002) {
		t.Error("the store has come back")
	}
}

// Deadlines fall due a few at a time while others are renewed, as in a fleet.
func TestTheExpiredAreFoundWithoutReadingTheRest(t *testing.T) {
	const population = 20_000
	m := newModel(t, 1)
	renew := func(id int, now int64) {
		m.change(uuidOf(id), plainMember{deadline: now + m.Int64N(100_000)}, nil, nil)
	}
	for id := range population {
		renew(id, 1000)
	}
	m.store.Len(Instant(2000))
	quick := 0
	for now := int64(2000); now < 12_000; now += 100 {
		for range 100 {
			renew(m.IntN(population), now)
		}
		if now%300 == 0 {
			m.maintain(now)
		}
		live := 0
		for _, member := range m.members {
			if member.deadline >= now {
				live++
			}
		}
		if _, ok := m.store.LenWithin(Instant(now), population/10); ok {
			quick++
		}
		if got := m.store.Len(Instant(now)); got != live {
			t.Fatalf("at %d, %d are live, want %d", now, got, live)
		}
	}
	if quick < 80 {
		t.Errorf("only %d of 100 counts read under a tenth of the members", quick)
	}
}
