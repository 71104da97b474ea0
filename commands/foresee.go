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
	// foreseenCommands is about as many as the processor can wait for together.
	foreseenCommands = 16
	// foreseenSize is the size of a value below which it is in the cache anyway.
	foreseenSize = 1 << 20
)

// A foresight is the leading arguments of the commands that wait in a pipeline.
type foresight struct {
	commands [foreseenCommands][5][]byte
	names    [][]byte
	geo      geo.Foresight
}

// Foresee warms the cache for the commands at the start of input, on the guess that they are like the one that has
// just run. It changes nothing, and returns the number of bytes after which it is worth calling again.
func (s *Session) Foresee(input []byte) (covered int) {
	c := &s.call
	if c.args == nil {
		return 0
	}
	if len(c.keys) == 0 || c.keys[0].index != 1 || len(c.args) < 2 {
		return len(input)
	}
	key := c.args[1]
	value := c.tx.Held(key)
	large, cold := value != nil && value.Size() >= foreseenSize, c.tx.Cold(key)
	if !large && !cold {
		return len(input)
	}
	f, count := scratch[foresight](c), 0
	for ; count < foreseenCommands; count++ {
		size := resp.Peek(input[covered:], f.commands[count][:])
		if covered += size; size == 0 {
			break
		}
	}
	if count < 2 {
		return len(input)
	}
	if cold {
		f.warmKeys(c.tx, key, count)
	}
	if index, isGeo := value.(*geo.Index); isGeo && large {
		f.warmPlaces(index, key, count)
	} else if warmer, can := value.(engine.Warmer); can && large {
		f.warmElements(warmer, key, count)
	}
	return covered
}

func (f *foresight) warmKeys(tx *engine.Tx, except []byte, count int) {
	f.names = f.names[:0]
	for i := range count {
		if key := f.commands[i][1]; key != nil && !bytes.Equal(key, except) {
			f.names = append(f.names, key)
		}
	}
	tx.Warm(f.names)
}

// warmElements takes the argument after the key for an element's name, or for ZADD the one after that.
func (f *foresight) warmElements(warmer engine.Warmer, key []byte, count int) {
	f.names = f.names[:0]
	for i := range count {
		switch args := &f.commands[i]; {
		case !bytes.Equal(args[1], key):
		case isWord(args[0], "ZADD"):
			f.names = append(f.names, args[3])
		default:
			f.names = append(f.names, args[2])
		}
	}
	warmer.Warm(f.names)
}

func (f *foresight) warmPlaces(index *geo.Index, key []byte, count int) {
	for i := range count {
		args := &f.commands[i]
		lon, lonOK := decimal.ParseDouble(args[2])
		lat, latOK := decimal.ParseDouble(args[3])
		switch onEarth := max(lon, -lon) <= 180 && max(lat, -lat) <= 90; {
		case !lonOK || !latOK || !onEarth || !bytes.Equal(args[1], key):
		case isWord(args[0], "GEOUPDATE"), isWord(args[0], "GEOADD"):
			f.geo.Move(args[4], sphere.At(lon, lat))
		case isWord(args[0], "NEARBY"):
			f.geo.Search(sphere.At(lon, lat))
		}
	}
	f.geo.Fetch(index)
}
