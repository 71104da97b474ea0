package stream

import (
	"iter"
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
)

// A Definition is one version of a rule. It never changes, so its address identifies the version.
type Definition struct {
	// User is whose rights the rule has.
	User string
	// The rest are empty where they were not given.
	Condition string
	Commands  [][]string
	URL       string
	Failed    string
}

// A Status is what a rule has done, over all its versions.
type Status struct {
	Version int64
	// Place is the ID up to which the rule has passed the entries.
	Place ID
	// Trimmed counts the entries that were deleted before the rule had passed or posted them.
	Matched, Failed, Trimmed int64
	LastError                string
	// URL is that of the latest version that had one. The outbox goes there.
	URL string
}

// A Rule is a consumer that the server runs itself. The stream keeps only its progress. Its place is the last entry
// that it has processed, or passed; it passes each entry once. Entries to be posted to its URL wait in an outbox, which
// drains at the receiver's pace. Every ID in the outbox is of an entry that the stream still has, and is no later than
// the place.
type Rule struct {
	stream     *Stream
	name       string
	definition *Definition
	status     Status
	passed     int // the stream's entries up to the place
	outbox     tree.Tree[ID]
	wake       func()
}

// A ruleSet is a stream's rules, by name, and what only they need to know of its entries.
type ruleSet struct {
	all    []*Rule
	depths tree.Tree[chainDepth]
	asleep bool // some rule has a wake
	// held counts the entries, up to lastHeld, that have been trimmed and that a rule may still need.
	held     int
	lastHeld ID
}

// A chainDepth says how many rules, each set off by the last, led to an entry. It is kept only for entries that rules
// added.
type chainDepth struct {
	id    ID
	depth int
}

func (c chainDepth) Compare(other chainDepth) int { return c.id.Compare(other.id) }

// Rules returns the rules by name. The slice is the stream's own.
func (s *Stream) Rules() []*Rule {
	if s.rules == nil {
		return nil
	}
	return s.rules.all
}

func (s *Stream) findRule(name string) (int, bool) {
	return slices.BinarySearchFunc(s.Rules(), name, func(r *Rule, name string) int {
		return strings.Compare(r.name, name)
	})
}

// Rule returns the rule of a name, or nil.
func (s *Stream) Rule(name string) *Rule {
	if i, found := s.findRule(name); found {
		return s.rules.all[i]
	}
	return nil
}

// SetRule adds a rule at the stream's end, or gives one a new version in its place.
func (s *Stream) SetRule(fx *engine.Effects, name string, d *Definition) (added bool) {
	writeDefinition(fx.Op(opSetRule).String(name), d)
	i, found := s.findRule(name)
	if s.rules == nil {
		s.rules = new(ruleSet)
	}
	if !found {
		r := &Rule{stream: s, name: name, status: Status{Place: s.marks.LastID}, passed: s.length}
		s.rules.all = slices.Insert(s.rules.all, i, r)
	}
	r := s.rules.all[i]
	r.definition = d
	r.status.Version++
	if d.URL != "" {
		r.status.URL = d.URL
	}
	s.alarm.Advance(1)
	return !found
}

// Delete removes the rule from its stream.
func (r *Rule) Delete(fx *engine.Effects) {
	fx.Op(opDeleteRule).String(r.name)
	s := r.stream
	i, _ := s.findRule(r.name)
	s.rules.all = slices.Delete(s.rules.all, i, i+1)
	s.release()
	if len(s.rules.all) == 0 {
		s.rules = nil
	}
}

// Name is the rule's name.
func (r *Rule) Name() string { return r.name }

// Definition returns the current version.
func (r *Rule) Definition() *Definition { return r.definition }

// Status returns what the rule has done.
func (r *Rule) Status() Status { return r.status }

// Unseen is the number of entries after the rule's place.
func (r *Rule) Unseen() int { return r.stream.length - r.passed }

// Unposted is the number of entries in the outbox.
func (r *Rule) Unposted() int { return r.outbox.Len() }

// Ahead yields the entries after the rule's place, each with the number of rules that led to it.
func (r *Rule) Ahead() iter.Seq2[Entry, int] {
	return func(yield func(Entry, int) bool) {
		if from, ok := r.status.Place.Next(); ok {
			for e := range r.stream.ascendAll(from, MaxID()) {
				if !yield(e, r.stream.rules.depthOf(e.ID)) {
					return
				}
			}
		}
	}
}

// Outbox yields the entries that wait to be posted, as Ahead does.
func (r *Rule) Outbox() iter.Seq2[Entry, int] {
	return func(yield func(Entry, int) bool) {
		for id := range tree.Ascend(&r.outbox, 0) {
			if e, _ := r.stream.getAny(id); !yield(e, r.stream.rules.depthOf(id)) {
				return
			}
		}
	}
}

// Pass moves the place over the next n entries, of which the last has that ID. Those to be posted have been queued.
func (r *Rule) Pass(fx *engine.Effects, last ID, n, matched int) {
	writeID(fx.Op(opPassEntries).String(r.name), last).Uint(uint64(n)).Uint(uint64(matched))
	r.status.Place = last
	r.status.Matched += int64(matched)
	r.passed += n
	r.stream.release()
}

// QueuePost puts an entry that is about to be passed in the outbox.
func (r *Rule) QueuePost(fx *engine.Effects, id ID) {
	writeID(fx.Op(opQueuePost).String(r.name), id)
	tree.Insert(&r.outbox, id)
}

// FinishPost takes an entry out of the outbox, if it is there.
func (r *Rule) FinishPost(fx *engine.Effects, id ID) {
	if tree.Delete(&r.outbox, id) {
		writeID(fx.Op(opFinishPost).String(r.name), id)
		r.stream.release()
	}
}

// Fail counts a failed entry.
func (r *Rule) Fail(fx *engine.Effects, reason string) {
	fx.Op(opRuleFailed).String(r.name).String(reason)
	r.status.Failed++
	r.status.LastError = reason
}

// Sleep arranges for wake to be called once, under the key's lock, when the next entry is added. The key is held
// exclusively.
func (r *Rule) Sleep(wake func()) { r.wake, r.stream.rules.asleep = wake, true }

func (rs *ruleSet) depthOf(id ID) int {
	c, _ := tree.Get(&rs.depths, chainDepth{id: id})
	return c.depth
}

func (rs *ruleSet) added(fx *engine.Effects, id ID) {
	if fx != nil && fx.Tx().Depth > 0 {
		depth := fx.Tx().Depth
		writeID(fx.Op(opDepth), id).Uint(uint64(depth))
		tree.Insert(&rs.depths, chainDepth{id, depth})
	}
	if !rs.asleep {
		return
	}
	rs.asleep = false
	for _, r := range rs.all {
		if r.wake != nil {
			r.wake()
			r.wake = nil
		}
	}
}

func (rs *ruleSet) removed(id ID) {
	if rs.held > 0 && !rs.lastHeld.Less(id) {
		rs.held--
	}
	tree.Delete(&rs.depths, chainDepth{id: id})
	for _, r := range rs.all {
		passed := !r.status.Place.Less(id)
		if passed {
			r.passed--
		}
		if !passed || tree.Delete(&r.outbox, id) {
			r.status.Trimmed++
		}
	}
}

func (rs *ruleSet) size() (bytes int) {
	if rs == nil {
		return 0
	}
	const ruleBytes, idBytes, depthBytes = 512, 24, 32
	for _, r := range rs.all {
		bytes += ruleBytes + idBytes*r.outbox.Len()
	}
	return bytes + depthBytes*rs.depths.Len()
}

// HasDefinitions implements engine.Defining.
func (s *Stream) HasDefinitions() bool { return s.rules != nil }

// Alarm implements engine.Timed.
func (s *Stream) Alarm() *engine.Alarm { return &s.alarm }

// Tick implements engine.Timed. Each second, a stream with rules reminds the server that they need a worker.
func (s *Stream) Tick(tx *engine.Tx, fx *engine.Effects) error {
	s.alarm.Reset(0)
	if s.rules != nil {
		s.alarm.Reset(tx.Now() + 1000)
		fx.NotifyWorker()
	}
	return nil
}

// Lapsed implements engine.Timed.
func (s *Stream) Lapsed(int64) bool { return false }
