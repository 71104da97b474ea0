package grid

import "github.com/ninegrid/ninegrid/engine/store/members"

// A Group is observers whose views are polled together. It remembers what each was last told, and nothing of what has
// happened since, so it does not grow between polls. It holds no pointer for each observer or entity, which would make
// every garbage collection as costly as a poll. It serves one caller at a time. The zero value is empty.
type Group struct {
	// Budget, if set, is asked during a poll whether the group may grow to a size. Calls come one at a time.
	Budget func(size int64) bool

	observers []observer
	byName    *members.Store // each name's index in observers
	rules     []Rule
	// homes lists the observers by cell, whatever their phase.
	homes     blocks
	span      uint32 // no observer's is greater
	measuring bool   // some observer's rule may measure distances
	uniform   bool   // every observer sees a ring of span

	knownSet
	// views has a range of indexes of knowns for each observer. It only grows, until pack drops what is no longer used.
	views []int32
	pairs int // the sum of the lengths of the views

	// These describe the last poll.
	versions   []phaseVersion
	now        instant
	dim        int
	compact    bool
	consistent bool // it ended well, so views and known entities agree
	current    bool // no observer has changed since
	metHidden  bool // see searcher

	// unwatched is the changes, in the compact form, that empty the views of observers removed since the last poll.
	unwatched section
	frame     frame
	// shrunk says that frame was made for far more than the group now holds.
	shrunk bool
}

type observer struct {
	view        int   // where its view starts
	count, room int32 // the length and capacity of that
	known       int32 // its own entity, or 0 if the world has none
	home        Cell
	span        uint32 // as its rule says
	measures    bool   // the same
	housed      bool   // homes has it
	watched     bool   // since the last poll

	rule  int32
	reach float32 // where its last search by Count suggests starting
	name  members.Handle
	_     [8]byte // so that it fills one cache line
}

func (g *Group) viewOf(o *observer) []int32 { return g.views[o.view : o.view+int(o.count)] }

// Len is the number of observers.
func (g *Group) Len() int { return len(g.observers) }

// Watch adds observers, or changes their rule.
func (g *Group) Watch(rule Rule, names ...[]byte) {
	if g.byName == nil {
		g.byName = newNameIndex()
	}
	if len(g.rules) > 2*len(g.observers) {
		g.packRules()
	}
	if len(g.rules) == 0 || g.rules[len(g.rules)-1] != rule {
		g.rules = append(g.rules, rule)
	}
	g.current = false
	for _, name := range names {
		h, place := g.byName.Peek(name)
		if h == 0 {
			place = uint64(len(g.observers))
			g.observers = append(g.observers, observer{name: g.setIndex(name, int(place))})
		}
		g.observers[place].rule, g.observers[place].watched = int32(len(g.rules)-1), true
	}
}

// packRules keeps one copy of each rule that is in use.
func (g *Group) packRules() {
	var rules []Rule
	numbers := map[Rule]int32{}
	for i := range g.observers {
		o := &g.observers[i]
		rule := g.rules[o.rule]
		if _, kept := numbers[rule]; !kept {
			numbers[rule], rules = int32(len(rules)), append(rules, rule)
		}
		o.rule = numbers[rule]
	}
	g.rules = rules
}

// setIndex notes the index of an observer, or with -1 that it has gone.
func (g *Group) setIndex(name []byte, index int) (h members.Handle) {
	var ref members.Ref
	g.byName.Lock(&ref, name)
	defer ref.Unlock()
	if index >= 0 {
		h = ref.Prepare(&members.Extras{})
	}
	ref.Commit(h, uint64(index))
	if index < 0 {
		ref.Compact(func(_, moved members.Handle, index uint64) { g.observers[index].name = moved })
	}
	return h
}

// Unwatch forgets an observer and its view, if there is one.
func (g *Group) Unwatch(name []byte) {
	if len(g.observers) == 0 {
		return
	}
	h, place := g.byName.Peek(name)
	if h == 0 {
		return
	}
	index, last := int32(place), int32(len(g.observers)-1)
	g.dismiss(index)
	if moved := g.observers[last]; index != last {
		var buf members.NameBuffer
		g.setIndex(g.byName.Name(moved.name, &buf), int(index))
		g.observers[index] = moved
		if moved.housed {
			g.homes.renumber(last, index, moved.home)
		}
		if moved.known != 0 {
			g.knowns[moved.known].observer = index
		}
	}
	g.observers, g.current = g.observers[:last], false
	g.setIndex(name, -1)
}

// dismiss takes an observer out of homes, and gives up its view and its own entity.
func (g *Group) dismiss(index int32) {
	o := &g.observers[index]
	if g.compact && o.count > 0 {
		g.writeViewChange(&g.unwatched, viewChange{own: o.known, left: g.viewOf(o)})
	}
	for _, k := range g.viewOf(o) {
		g.loseViewer(k)
	}
	g.pairs -= int(o.count)
	if o.known != 0 {
		g.knowns[o.known].observer, g.doubtful = noObserver, append(g.doubtful, o.known)
	}
	if o.housed {
		g.homes.remove(index, o.home)
	}
}

// clearViews forgets all that the observers were told.
func (g *Group) clearViews() {
	for i := range g.observers {
		o := &g.observers[i]
		*o = observer{name: o.name, rule: o.rule}
	}
	g.homes.init(g.dim)
	g.knownSet, g.views, g.pairs = newKnownSet(), nil, 0
	g.versions, g.unwatched, g.frame = nil, section{}, frame{}
}

// extendView adds known entities to an observer's view.
func (g *Group) extendView(o *observer, entered []int32) {
	if need := o.count + int32(len(entered)); need > o.room {
		from, room := len(g.views), need+need/4+stride
		g.views = resized(g.views, from+int(room))
		copy(g.views[from:], g.viewOf(o))
		o.view, o.room = from, room
	}
	o.count += int32(copy(g.views[o.view+int(o.count):], entered))
}
