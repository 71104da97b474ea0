package commands

import (
	"bytes"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/decimal"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/sphere"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	// minForeseen is the fewest commands whose waits for memory are worth overlapping.
	minForeseen = 3
	// foreseenSize is the size of a value below which it is in the cache anyway.
	foreseenSize = 1 << 20
)

// A foresight is what a session keeps from one look ahead to the next.
type foresight struct {
	// awaitsKey says that the run's value is to be warmed once a command has locked it.
	awaitsKey bool
	names     [][]byte
	geo       geo.Foresight
}

// Foresee is called before each command of a run, and warms the cache for those to come. It takes each one's first
// argument for a key. It changes nothing, so a wrong guess costs only time.
func (s *Session) Foresee(run []resp.Command, next int) {
	if len(run) < minForeseen || len(run[next].Args) < 2 || !s.Authenticated() {
		return
	}
	if s.foresight == nil {
		s.foresight = new(foresight)
	}
	f, key := s.foresight, run[next].Args[1]
	if next == 0 {
		f.warmKeys(s.tx, run)
		f.awaitsKey = !f.warmValue(s.tx.Held(key), key, run)
	} else if f.awaitsKey {
		f.awaitsKey = false
		f.warmValue(s.tx.Held(key), key, run[next:])
	}
}

func (f *foresight) warmKeys(tx *engine.Tx, run []resp.Command) {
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

// warmValue reports whether there is a value.
func (f *foresight) warmValue(value engine.Value, key []byte, run []resp.Command) bool {
	if value != nil && value.Size() >= foreseenSize {
		switch value := value.(type) {
		case *geo.Index:
			f.warmPlaces(value, key, run)
		case engine.Warmer:
			f.warmElements(value, key, run)
		}
	}
	return value != nil
}

// warmElements takes the argument after the key for an element's name, or for ZADD the one after that.
func (f *foresight) warmElements(warmer engine.Warmer, key []byte, run []resp.Command) {
	f.names = f.names[:0]
	for _, command := range run {
		switch args := command.Args; {
		case len(args) < 3 || !bytes.Equal(args[1], key):
		case len(args) > 3 && isWord(args[0], "ZADD"):
			f.names = append(f.names, args[3])
		default:
			f.names = append(f.names, args[2])
		}
	}
	warmer.Warm(f.names)
	clear(f.names)
}

func (f *foresight) warmPlaces(index *geo.Index, key []byte, run []resp.Command) {
	for _, command := range run {
		args := command.Args
		if len(args) < 4 || !bytes.Equal(args[1], key) {
			continue
		}
		lon, lonOK := decimal.ParseDouble(args[2])
		lat, latOK := decimal.ParseDouble(args[3])
		switch onEarth := max(lon, -lon) <= 180 && max(lat, -lat) <= 90; {
		case !lonOK || !latOK || !onEarth:
		case isWord(args[0], "NEARBY"):
			f.geo.Search(sphere.At(lon, lat))
		case len(args) > 4:
			f.geo.Move(args[4], sphere.At(lon, lat))
		}
	}
	f.geo.Fetch(index)
}
