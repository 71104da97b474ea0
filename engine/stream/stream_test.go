package stream

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
)

type modelEntry struct {
	id     ID
	fields [][]byte
}

// A model is a stream with one group and perhaps rules, in the plainest form.
type model struct {
	*testing.T
	r       *rand.Rand
	entries []modelEntry
	read    ID
	pending map[ID]string
	// unseen and unposted are what each rule has yet to get.
	unseen, unposted map[string][]ID
	hasRules         bool
}

func (m *model) randomID(s *Stream) ID {
	if len(m.entries) > 0 && m.r.IntN(4) > 0 {
		return m.entries[m.r.IntN(len(m.entries))].id
	}
	return ID{Ms: m.r.Uint64N(s.marks.LastID.Ms + 2), Seq: m.r.Uint64N(3)}
}

func (m *model) add(s *Stream, fx *engine.Effects) {
	var fields [][]byte
	for range 1 + m.r.IntN(5)/4 {
		length := []int{0, 3, 10, 200, 2 * pageBytes}[m.r.IntN(3)+m.r.IntN(20)/19+m.r.IntN(20)/19]
		fields = append(fields, []byte{byte(m.r.IntN(9) / 8)}, bytes.Repeat([]byte{byte(m.r.Int())}, length))
	}
	id, _ := s.NextID(int64(s.marks.LastID.Ms) + []int64{-1, 0, 1, 300}[m.r.IntN(4)])
	s.Add(fx, id, fields)
	m.entries = append(m.entries, modelEntry{id, fields})
	for name := range m.unseen {
		m.unseen[name] = append(m.unseen[name], id)
	}
}

func (m *model) forget(id ID) {
	for _, needs := range []map[string][]ID{m.unseen, m.unposted} {
		for name := range needs {
			needs[name] = slices.DeleteFunc(needs[name], func(other ID) bool { return other == id })
		}
	}
}

// runRule lets one of two slow rules get on a little, or sets or deletes it.
func (m *model) runRule(s *Stream, fx *engine.Effects) {
	name := string(rune('a' + m.r.IntN(2)))
	switch r, unseen := s.Rule(name), m.unseen[name]; {
	case r == nil:
		s.SetRule(fx, name, new(Definition))
		m.unseen[name] = nil
	case m.r.IntN(60) == 0:
		r.Delete(fx)
		delete(m.unseen, name)
		delete(m.unposted, name)
	case len(m.unposted[name]) > 0 && m.r.IntN(2) == 0:
		r.FinishPost(fx, m.unposted[name][0])
		m.unposted[name] = m.unposted[name][1:]
	case len(unseen) > 0:
		n := 1 + m.r.IntN(min(len(unseen), 30))
		r.QueuePost(fx, unseen[0])
		r.Pass(fx, unseen[n-1], n, 1)
		m.unseen[name], m.unposted[name] = unseen[n:], append(m.unposted[name], unseen[0])
	}
}

// checkRules requires that each rule sees all that it needs, and that nothing older is held.
func (m *model) checkRules(s *Stream) {
	idsOf := func(entries iter.Seq2[Entry, int]) (ids []ID) {
		for e := range entries {
			ids = append(ids, e.ID)
		}
		return ids
	}
	var needed []ID
	for _, r := range s.Rules() {
		unseen, unposted := m.unseen[r.name], m.unposted[r.name]
		if !slices.Equal(idsOf(r.Ahead()), unseen) || !slices.Equal(idsOf(r.Outbox()), unposted) ||
			r.Unseen() != len(unseen) {
			m.Fatalf("rule %s has other entries to run or post than the model's", r.name)
		}
		needed = slices.Concat(needed, unseen, unposted)
	}
	stored := slices.Collect(s.ascendAll(ID{}, MaxID()))
	if len(stored) != s.Len()+s.Held() || s.Held() > 0 && !slices.Contains(needed, stored[0].ID) {
		m.Fatalf("%d entries are stored, and the oldest of the %d held is not needed", len(stored), s.Held())
	}
}

func (m *model) trim(s *Stream, fx *engine.Effects) {
	t, due := Trim{MaxLen: math.MaxInt64, WholePages: m.r.IntN(2) == 0}, m.r.IntN(len(m.entries)/3+1)
	if m.r.IntN(2) == 0 && due < len(m.entries) {
		t.MinID = m.entries[due].id
	} else {
		t.MaxLen = int64(len(m.entries) - due)
	}
	removed := s.Trim(fx, t)
	if removed > due || removed < due-pageEntries || removed < due && !t.WholePages {
		m.Fatalf("%+v removed %d entries, with %d due", t, removed, due)
	}
	m.entries = m.entries[removed:]
}

func (m *model) deliver(c *Consumer, fx *engine.Effects) {
	limit := 1 + m.r.IntN(20)
	var got, want []ID
	for _, e := range m.entries {
		if m.read.Less(e.id) && len(want) < limit {
			want, m.read, m.pending[e.id] = append(want, e.id), e.id, c.name
		}
	}
	c.Deliver(fx, 5, int64(limit), true, func(e Entry) { got = append(got, e.ID) })
	if !slices.Equal(got, want) {
		m.Fatalf("delivered %v, want %v", got, want)
	}
}

func (m *model) change(s *Stream, fx *engine.Effects) {
	s.CreateGroup(fx, []byte("g"), Position{})
	g, id := s.Group([]byte("g")), m.randomID(s)
	c := g.Visit(fx, []byte{byte('a' + m.r.IntN(3))}, 1)
	if m.hasRules && m.r.IntN(20) == 0 {
		m.runRule(s, fx)
		m.trim(s, fx)
	}
	switch choice := m.r.IntN(200); {
	case choice < 130:
		m.add(s, fx)
	case choice < 160:
		before := len(m.entries)
		m.entries = slices.DeleteFunc(m.entries, func(e modelEntry) bool { return e.id == id })
		if s.Delete(fx, id) != (len(m.entries) < before) {
			m.Fatalf("Delete of %v gave the wrong answer", id)
		}
		if len(m.entries) < before {
			m.forget(id)
		}
	case choice < 170:
		m.deliver(c, fx)
	case choice < 188:
		if g.Ack(fx, id) != (m.pending[id] != "") {
			m.Fatalf("Ack of %v gave the wrong answer", id)
		}
		delete(m.pending, id)
	case choice < 198:
		c.Assign(fx, id, 7, 2)
		m.pending[id] = c.name
	case choice < 199:
		c.Delete(fx)
		maps.DeleteFunc(m.pending, func(_ ID, owner string) bool { return owner == c.name })
	default:
		m.trim(s, fx)
	}
}

func sameEntries(walk iter.Seq[Entry], want []modelEntry) bool {
	return slices.EqualFunc(slices.Collect(walk), want, func(got Entry, want modelEntry) bool {
		var fields [][]byte
		for name, value := range got.Fields() {
			fields = append(fields, name, value)
		}
		return got.ID == want.id && slices.EqualFunc(fields, want.fields, bytes.Equal)
	})
}

func (m *model) check(s *Stream) {
	m.checkRules(s)
	from, to := m.randomID(s), m.randomID(s)
	within := slices.DeleteFunc(slices.Clone(m.entries), func(e modelEntry) bool {
		return e.id.Less(from) || to.Less(e.id)
	})
	forward := sameEntries(s.Ascend(ID{}, MaxID()), m.entries) && sameEntries(s.Ascend(from, to), within)
	slices.Reverse(within)
	if !forward || !sameEntries(s.Descend(to, from), within) || s.Len() != len(m.entries) {
		m.Fatalf("the entries, or those from %v to %v, differ from the model's", from, to)
	}
	g, byGroup, byConsumer := s.Group([]byte("g")), map[ID]string{}, map[ID]string{}
	size := groupBytes + len(g.name) + pendingBytes*len(m.pending)
	for p := range g.PendingFrom(ID{}) {
		byGroup[p.ID] = p.Consumer.name
	}
	for c := range g.Consumers() {
		size += consumerBytes + len(c.name)
		for p := range c.PendingFrom(ID{}) {
			byConsumer[p.ID] += c.name
		}
	}
	for p := range tree.Ascend(&s.full, 0) {
		size += p.size()
	}
	if !maps.Equal(byGroup, m.pending) || !maps.Equal(byConsumer, m.pending) || size != s.bytes {
		m.Fatalf("the pending entries differ from the model's, or the size %d from %d", s.bytes, size)
	}
}

// replica applies each record as it is logged.
type replica struct {
	t *testing.T
	*engine.Applier
}

func (r replica) Append(record []byte) {
	if err := r.Apply(record); err != nil {
		r.t.Fatal(err)
	}
}

func TestAStreamItsLogAndItsSnapshotsMatchAModel(t *testing.T) {
	options, key := engine.Options{Types: []*engine.Type{Type}}, []byte("k")
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &model{T: t, r: rand.New(rand.NewPCG(seed, 0)), pending: map[ID]string{}, hasRules: seed >= 3,
				unseen: map[string][]ID{}, unposted: map[string][]ID{}}
			live, replayed := engine.New(options), engine.New(options)
			live.SetLog(replica{t, replayed.NewApplier()})
			tx := live.NewTx()
			changeSome := func() {
				tx.Want(key, engine.Exclusive)
				tx.Lock()
				defer tx.Release()
				s, fx, _ := engine.Create[*Stream](tx, key, Type)
				for range 40 {
					m.change(s, fx)
				}
				m.check(s)
				tx.Commit()
			}
			for range 50 {
				changeSome()
				atCut, restored := live.Digest(), engine.New(options)
				applier := restored.NewApplier()
				err := live.Snapshot(func() {}, func(chunk []byte) error {
					changeSome()
					return applier.Apply(chunk)
				})
				if err != nil || restored.Digest() != atCut || replayed.Digest() != live.Digest() {
					t.Fatalf("the snapshot or the replayed log differs from the stream: %v", err)
				}
			}
		})
	}
}

func TestACappedStreamAllocatesOnlyPages(t *testing.T) {
	s, fields := new(Stream), [][]byte{[]byte("event"), []byte("enter"), []byte("member"), []byte("12345")}
	if allocs := testing.AllocsPerRun(10, func() {
		for range 1000 {
			id, _ := s.NextID(1)
			s.Add(nil, id, fields)
			s.Trim(nil, Trim{MaxLen: 500})
		}
	}); allocs > 40 {
		t.Errorf("a thousand entries allocate %v times", allocs)
	}
}
