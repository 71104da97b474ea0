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
	// foreseenSize is the size of a key below which it is in the cache anyway.
	foreseenSize = 1 << 20
)

// Foresee looks at the input that follows a geo command, and warms the cache for the commands on the same key. It
// changes nothing, and returns the number of bytes after which it is worth calling again.
func (s *Session) Foresee(input []byte) (covered int) {
	c := &s.call
	if c.foreseeable == nil {
		return 0
	}
	index, key := c.foreseeable, c.args[1]
	if c.foreseeable = nil; index.Size() < foreseenSize || !c.tx.Holds(key, engine.Shared) {
		return len(input)
	}
	ahead := scratch[geo.Foresight](c)
	var args [5][]byte
	for range foreseenCommands {
		size := resp.Peek(input[covered:], args[:])
		if covered += size; size == 0 {
			break
		}
		lon, lonOK := decimal.ParseDouble(args[2])
		lat, latOK := decimal.ParseDouble(args[3])
		switch {
		case !lonOK || !latOK || !(max(lon, -lon) <= 180 && max(lat, -lat) <= 90) || !bytes.Equal(args[1], key):
		case isWord(args[0], "GEOUPDATE"):
			ahead.Move(args[4], sphere.At(lon, lat))
		case isWord(args[0], "NEARBY"):
			ahead.Search(sphere.At(lon, lat))
		}
	}
	ahead.Fetch(index)
	return covered
}
