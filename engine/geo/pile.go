package geo

import (
	"slices"
	"sort"

	"github.com/ninegrid/ninegrid/engine/store/members"
)

const maxRun = 256

// A pile is the members on one point, which no split can separate. They tie in every query, so they are kept in
// order of name, and a query reads only as many as it returns.
type pile struct {
	runs [][]entry // none is empty
}

// seek returns the place of the first entry that is wanted, or the end of the last run. The pile is not empty, and
// every entry after a wanted one is wanted.
func (p *pile) seek(wanted func(members.Handle) bool) (run, i int) {
	run = sort.Search(len(p.runs)-1, func(run int) bool { return wanted(p.runs[run][len(p.runs[run])-1].handle) })
	return run, sort.Search(len(p.runs[run]), func(i int) bool { return wanted(p.runs[run][i].handle) })
}

func (p *pile) find(store *members.Store, h members.Handle) (run, i int) {
	return p.seek(func(other members.Handle) bool { return store.Compare(other, h) >= 0 })
}

func (p *pile) insert(store *members.Store, e entry) {
	if len(p.runs) == 0 {
		p.runs = append(p.runs, []entry{e})
		return
	}
	run, i := p.find(store, e.handle)
	entries := slices.Insert(p.runs[run], i, e)
	if len(entries) == maxRun {
		p.runs = slices.Insert(p.runs, run+1, slices.Clone(entries[maxRun/2:]))
		entries = entries[:maxRun/2]
	}
	p.runs[run] = entries
}

func (p *pile) remove(store *members.Store, h members.Handle) {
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

func (p *pile) clone() *pile {
	runs := make([][]entry, len(p.runs))
	for i, run := range p.runs {
		runs[i] = slices.Clone(run)
	}
	return &pile{runs}
}

// appendRanks appends the entries from one rank up to, but without, another.
func (p *pile) appendRanks(entries []entry, from, to int) []entry {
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
