package commands

import (
	"bytes"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// In a large database or value, a command mostly waits for memory. A pipeline is therefore taken in groups, and what the
// commands of a group will read is loaded into the processor's cache together, which overlaps the waits. That is done
// for their keys, and for the lookups that their rows declare inside the value of the group's first key. Prefetching
// changes nothing, so a wrong guess costs only time.

const (
	// minPrefetched is the fewest commands whose waits for memory are worth overlapping.
	minPrefetched = 3
	// minPrefetchedSize is the size of a value below which it is in the cache anyway.
	minPrefetchedSize = 1 << 20
)

// prefetchState is what a session keeps from one command of a pipeline to the next.
type prefetchState struct {
	// awaitsLock says that the group's value is to be prefetched once a command has locked it.
	awaitsLock bool
	// While started is not nil, steps is under way in that value, for the group that begins at startedFor in the run.
	// Otherwise steps is kept only for its memory.
	started    engine.Prefetcher
	startedFor int
	steps      engine.PrefetchSteps

	keys    [engine.PrefetchGroup][]byte
	lookups [engine.PrefetchGroup]engine.Lookup
}

// prefetch comes before the command at next in a run, and prefetches for it and those that follow.
func (s *Session) prefetch(run []resp.Command, next int) {
	if len(run[next].Args) < 2 || !s.Authenticated() {
		return
	}
	if s.prefetching == nil {
		s.prefetching = new(prefetchState)
	}
	p, beginsGroup := s.prefetching, next%engine.PrefetchGroup == 0
	if next == 0 {
		p.drop()
	}
	if beginsGroup {
		p.prefetchKeys(s.tx, groupFrom(run, next))
	} else if !p.awaitsLock {
		if p.started != nil {
			p.steps.Step()
		}
		return
	}
	value := s.tx.Held(run[next].Args[1])
	p.awaitsLock = beginsGroup && value == nil
	if prefetcher, ok := value.(engine.Prefetcher); ok && value.Size() >= minPrefetchedSize {
		p.prefetchValue(s.inst.table, prefetcher, run, next)
	}
}

// groupFrom returns the commands from next to the end of its group.
func groupFrom(run []resp.Command, next int) []resp.Command {
	return run[next:min(next-next%engine.PrefetchGroup+engine.PrefetchGroup, len(run))]
}

// drop abandons the steps that are under way. p may be nil.
func (p *prefetchState) drop() {
	if p != nil && p.started != nil {
		p.started = nil
		p.steps.Drop()
	}
}

// likelyKey takes a command's first argument for its key, or else a script's first key. That is nearly always right, and
// spares the quickest commands a second search for their row.
func likelyKey(args [][]byte) []byte {
	if len(args) > 3 && len(args[0]) == len("evalsha") && call.IsWord(args[0], "evalsha") {
		return args[3]
	}
	return args[1]
}

func (p *prefetchState) prefetchKeys(tx *engine.Tx, group []resp.Command) {
	keys := p.keys[:0]
	for _, command := range group {
		if args := command.Args; len(args) > 1 {
			if key := likelyKey(args); len(keys) == 0 || !bytes.Equal(key, keys[0]) {
				keys = append(keys, key)
			}
		}
	}
	if len(keys) >= minPrefetched {
		tx.PrefetchKeys(keys)
	}
	clear(keys)
}

// prefetchValue prefetches for the rest of a group. If the value works in steps, it also starts on the following group,
// whose waits then pass while this one runs.
func (p *prefetchState) prefetchValue(table *call.Table, value engine.Prefetcher, run []resp.Command, next int) {
	key, group := run[next].Args[1], groupFrom(run, next)
	if p.started != value || p.startedFor != next {
		p.finish()
		p.start(table, value, key, group)
	}
	inSteps := p.started != nil
	p.finish()
	if following := next + len(group); inSteps && following < len(run) {
		p.startedFor = following
		p.start(table, value, key, groupFrom(run, following))
	}
}

// start gives a value the lookups of those commands of a group that are on its key.
func (p *prefetchState) start(table *call.Table, value engine.Prefetcher, key []byte, group []resp.Command) {
	lookups := p.lookups[:0]
	var sp *call.Spec
	var name []byte // of the command whose row is sp
	for _, command := range group {
		args := command.Args
		if len(args) < 2 || !bytes.Equal(args[1], key) {
			continue
		}
		if !bytes.Equal(args[0], name) {
			name, sp = args[0], table.Named(args[0])
		}
		if sp != nil {
			lookups = append(lookups, sp.Prefetch.Lookup(args))
		}
	}
	if steps := value.Prefetch(lookups, p.steps); steps != nil {
		p.started, p.steps = value, steps
	}
	clear(lookups)
}

func (p *prefetchState) finish() {
	if p.started != nil {
		p.steps.Finish()
		p.started = nil
	}
}
