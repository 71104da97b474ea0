package quadtree

import (
	"slices"
	"sort"

	"github.com/ninegrid/ninegrid/engine/store/members"
)

const maxRun = 256

// A coincidentSet is the members on one exact point, which no split can separate. They tie in every query, so they are
// kept in order of name, in short runs, and a query reads only as many as it returns.
type coincidentSet struct {
	runs [][]Entry // none is empty
}

// seek returns the place of the first entry that is wanted, or the end of the last run. The set is not empty, and every
// entry after a wanted one is wanted.
func (p *coincidentSet) seek(wanted func(members.Handle) bool) (run, i int) {
	run = sort.Search(len(p.runs)-1, func(run int) bool { return wanted(p.runs[run][len(p.runs[run])-1].Handle) })
	return run, sort.Search(len(p.runs[run]), func(i int) bool { return wanted(p.runs[run][i].Handle) })
}

func (p *coincidentSet) find(store *members.Store, h members.Handle) (run, i int) {
	return p.seek(func(other members.Handle) bool { return store.Compare(other, h) >= 0 })
}

func (p *coincidentSet) insert(store *members.Store, e Entry) {
	if len(p.runs) == 0 {
		p.runs = append(p.runs, []Entry{e})
		return
	}
	run, i := p.find(store, e.Handle)
	entries := slices.Insert(p.runs[run], i, e)
	if len(entries) == maxRun {
		p.runs = slices.Insert(p.runs, run+1, slices.Clone(entries[maxRun/2:]))
		entries = entries[:maxRun/2]
	}
	p.runs[run] = entries
}

func (p *coincidentSet) remove(store *members.Store, h members.Handle) {
	run, i := p.find(store, h)
	switch entries := slices.Delete(p.runs[run], i, i+1); {
	case len(entries) == 0:
		p.runs = slices.Delete(p.runs, run, run+1)
	case len(entries) < cap(entries)/8:
		p.runs[run] = slices.Clone(entries)
	default:
		p.runs[run] = entries
	}
}

func (p *coincidentSet) clone() *coincidentSet {
	runs := make([][]Entry, len(p.runs))
	for i, run := range p.runs {
		runs[i] = slices.Clone(run)
	}
	return &coincidentSet{runs}
}

// appendRanks appends the entries from one rank up to, but without, another.
func (p *coincidentSet) appendRanks(entries []Entry, from, to int) []Entry {
	for _, run := range p.runs {
		if to <= 0 {
			break
		}
		if from < len(run) {
			entries = append(entries, run[max(from, 0):min(to, len(run))]...)
		}
		from, to = from-len(run), to-len(run)
	}
	return entries
}
