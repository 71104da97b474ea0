package tiles

import (
	"math"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/encoding/mvt"
	"github.com/paulmach/orb/maptile"

	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	// maxZoom is where a tile is about two metres wide.
	maxZoom = 24
	// extent is the side of a tile in its own units, and pixel is how many of them make a pixel at the usual size of 512.
	extent = mvt.DefaultExtent
	pixel  = extent / 512
	// fewMembers is the most that a tile draws one by one.
	fewMembers = 512
)

// A tile is a square of the Web Mercator map.
type tile struct{ maptile.Tile }

// picture returns the tile's share of the positions. The tiles of a zoom share out all of them: an edge belongs to the
// tile east or north of it, and the polar caps, which the map leaves out, to its top and bottom rows.
func (t tile) picture() geo.Picture {
	b, last := t.Bound(), uint32(1)<<t.Z-1
	frame := sphere.Rect{
		MinX: polygon.X(b.Left()), MaxX: polygon.X(b.Right()) - 1,
		MinY: polygon.Y(b.Bottom()), MaxY: polygon.Y(b.Top()) - 1,
	}
	area := frame
	if t.X == last {
		area.MaxX = math.MaxUint32
	}
	if t.Y == 0 {
		area.MaxY = math.MaxUint32
	}
	if t.Y == last {
		area.MinY = 0
	}
	return geo.Picture{Area: area, Frame: frame, Few: fewMembers}
}

func shapeOf(r sphere.Rect) sphere.Shape {
	return sphere.Bounds(sphere.Point{X: r.MinX, Y: r.MinY}, sphere.Point{X: r.MaxX, Y: r.MaxY})
}

// project takes degrees to the tile's units, whose y points down. It does not round.
func (t tile) project(p orb.Point) orb.Point {
	across := math.Ldexp(1, int(t.Z))
	height := math.Asinh(math.Tan(p.Lat()*math.Pi/180)) / math.Pi
	return orb.Point{((p.Lon()/360+0.5)*across - float64(t.X)) * extent, ((1-height)/2*across - float64(t.Y)) * extent}
}

// place returns where a position of the tile's share is drawn.
func (t tile) place(p sphere.Point) orb.Point {
	lon, lat := p.Centre()
	at := t.project(orb.Point{lon, lat})
	return orb.Point{max(0, min(math.Floor(at.X()), extent-1)), max(0, min(math.Floor(at.Y()), extent-1))}
}
