package commands

import (
	"bytes"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	// minForeseen is the fewest commands whose waits for memory are worth overlapping.
	minForeseen = 3
	// foreseenGroup is how many commands are warmed together.
	foreseenGroup = engine.MaxWarmed
	// foreseenSize is the size of a value below which it is in the cache anyway.
	foreseenSize = 1 << 20
)

// A lookahead is what a session keeps from one look ahead to the next.
type lookahead struct {
	// awaitsKey says that the group's value is to be warmed once a command has locked it.
	awaitsKey bool
	// begun is where the group that geo is working on starts in the run, or 0.
	begun int
	names [][]byte
	geo   geo.Lookahead
}

// Prefetch is called before each command of a run, and warms the cache for those to come. It takes each one's first
// argument for a key. It changes nothing, so a wrong guess costs only time.
func (s *Session) Prefetch(run []resp.Command, next int) {
	if len(run) < minForeseen || len(run[next].Args) < 2 || !s.Authenticated() {
		return
	}
	if s.lookahead == nil {
		s.lookahead = new(lookahead)
	}
	f, key := s.lookahead, run[next].Args[1]
	if next == 0 {
		f.drop()
	}
	if first := next%foreseenGroup == 0; first || f.awaitsKey {
		if first {
			f.warmKeys(s.tx, groupFrom(run, next))
		}
		value := s.tx.Held(key)
		f.awaitsKey = first && value == nil
		if value != nil && value.Size() >= foreseenSize {
			f.warmValue(value, run, next)
		}
	} else if f.begun != 0 {
		f.geo.Step()
	}
}

// groupFrom returns the commands from next to the end of its group.
func groupFrom(run []resp.Command, next int) []resp.Command {
	return run[next:min(next-next%foreseenGroup+foreseenGroup, len(run))]
}

func (f *lookahead) drop() {
	if f != nil && f.begun != 0 {
		f.begun = 0
		f.geo.Drop()
	}
}

func (f *lookahead) warmKeys(tx *engine.Tx, run []resp.Command) {
	f.names = f.names[:0]
	for _, command := range run {
		if args := command.Args; len(args) > 1 && (len(f.names) == 0 || !bytes.Equal(args[1], f.names[0])) {
			f.names = append(f.names, args[1])
		}
	}
	if len(f.names) >= minForeseen {
		tx.Warm(f.names)
	}
	clear(f.names)
}

// warmValue warms the rest of a group. In a geo key it also begins on the following group, whose waits then pass while
// this one runs.
func (f *lookahead) warmValue(value engine.Value, run []resp.Command, next int) {
	key, group := run[next].Args[1], groupFrom(run, next)
	switch value := value.(type) {
	case *geo.Index:
		if f.begun == 0 || f.begun != next {
			f.notePlaces(value, key, group)
		}
		f.geo.Finish()
		f.begun = 0
		if next+len(group) < len(run) {
			f.begun = next + len(group)
			f.notePlaces(value, key, groupFrom(run, f.begun))
		}
	case engine.Warmer:
		f.warmElements(value, key, group)
	}
}

// warmElements takes the argument after the key for an element's name, or for ZADD the one after that.
func (f *lookahead) warmElements(warmer engine.Warmer, key []byte, run []resp.Command) {
	f.names = f.names[:0]
	for _, command := range run {
		switch args := command.Args; {
		case len(args) < 3 || !bytes.Equal(args[1], key):
		case len(args) > 3 && call.IsWord(args[0], "ZADD"):
			f.names = append(f.names, args[3])
		default:
			f.names = append(f.names, args[2])
		}
	}
	warmer.Warm(f.names)
	clear(f.names)
}

func (f *lookahead) notePlaces(index *geo.Index, key []byte, run []resp.Command) {
	f.geo.Begin(index)
	defer f.geo.End()
	for _, command := range run {
		args := command.Args
		if len(args) < 4 || !bytes.Equal(args[1], key) {
			continue
		}
		lon, lonOK := decimal.ParseDouble(args[2])
		lat, latOK := decimal.ParseDouble(args[3])
		switch onEarth := max(lon, -lon) <= 180 && max(lat, -lat) <= 90; {
		case !lonOK || !latOK || !onEarth:
		case call.IsWord(args[0], "NEARBY"):
			f.geo.Search(sphere.At(lon, lat))
		case len(args) > 4:
			f.geo.Move(args[4], sphere.At(lon, lat))
		}
	}
}
