package call

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// A Prefetch says what a command will look up inside the value of its first key, so that a pipeline can load that into
// the processor's cache ahead of time. Its fields are indexes of arguments, or 0 for none. They describe the command's
// usual form; another form only makes the prefetch useless.
type Prefetch struct {
	// Element is the name of a field or member.
	Element int
	// Position is a longitude, which a latitude follows.
	Position int
}

// ElementAt declares a command that looks up the field or member named by that argument.
func ElementAt(index int) Prefetch { return Prefetch{Element: index} }

// Lookup reads the lookup from arguments that have not been checked. It leaves out what is missing or malformed.
func (p Prefetch) Lookup(args [][]byte) (lookup engine.Lookup) {
	if 0 < p.Element && p.Element < len(args) {
		lookup.Element = args[p.Element]
	}
	if 0 < p.Position && p.Position+1 < len(args) {
		lon, lonOK := decimal.ParseDouble(args[p.Position])
		lat, latOK := decimal.ParseDouble(args[p.Position+1])
		if lonOK && latOK && max(lon, -lon) <= 180 && max(lat, -lat) <= 90 {
			lookup.Position, lookup.HasPosition = sphere.At(lon, lat).Pack(), true
		}
	}
	return lookup
}
