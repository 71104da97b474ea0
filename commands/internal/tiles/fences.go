package tiles

import (
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/geojson"

	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/geo/fence"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

const (
	// maxFences is the most that a tile draws.
	maxFences = 1000
	// The others are counted in a grid with so many cells on a side.
	countCells = 16
)

// A listedFence has what is drawn of a fence, and stays valid when the key changes.
type listedFence struct {
	name   string
	shape  sphere.Shape
	fields members.Fields
	bounds sphere.Rect
}

// A fenceCount stands for the fences in one cell that are not drawn. It sums the middles of their bounds.
type fenceCount struct{ count, x, y uint64 }

type fenceList struct {
	drawn   []listedFence
	counted [countCells * countCells]fenceCount
}

// sizeClass is the same for rectangles whose longer sides are within a factor of two. A step of latitude is half one of
// longitude.
func sizeClass(r sphere.Rect) int { return bits.Len32(max(r.MaxX-r.MinX, (r.MaxY-r.MinY)/2)) }

func middleOf(r sphere.Rect) sphere.Point {
	return sphere.Point{X: r.MinX + (r.MaxX-r.MinX)/2, Y: r.MinY + (r.MaxY-r.MinY)/2}
}

// listFences chooses whole classes of size, from the largest down, so that like fences are treated alike. A fence that is
// not drawn is counted by the tile that has its middle.
func (t tile) listFences(index *geo.Index, clock members.Clock) *fenceList {
	picture, window := t.picture(), t.window()
	var inClass [34]int
	index.VisitFenceBounds(window, clock, func(_ *fence.Fence, bounds sphere.Rect) { inClass[sizeClass(bounds)]++ })
	least := len(inClass)
	for room := maxFences; least > 0 && inClass[least-1] <= room; least-- {
		room -= inClass[least-1]
	}
	list := new(fenceList)
	index.VisitFenceBounds(window, clock, func(f *fence.Fence, bounds sphere.Rect) {
		if sizeClass(bounds) >= least {
			list.drawn = append(list.drawn, listedFence{f.Name, f.Shape(), f.Fields, bounds})
		} else if middle := middleOf(bounds); sphere.Holds(picture.Area, middle) {
			frame := picture.Frame
			cell := &list.counted[cellOf(middle.Y, frame.MinY, frame.MaxY)*countCells+cellOf(middle.X, frame.MinX, frame.MaxX)]
			*cell = fenceCount{cell.count + 1, cell.x + uint64(middle.X), cell.y + uint64(middle.Y)}
		}
	})
	return list
}

func cellOf(at, low, high uint32) uint64 {
	return uint64(min(max(at, low), high)-low) * countCells / (uint64(high-low) + 1)
}

// window is the tile's share of the positions, with the margin.
func (t tile) window() sphere.Rect {
	r, pad := t.picture().Area, uint32(math.Ldexp(2*margin, 32-int(t.Z)))
	return sphere.Rect{
		MinX: r.MinX - min(pad, r.MinX), MaxX: r.MaxX + min(pad, math.MaxUint32-r.MaxX),
		MinY: r.MinY - min(pad, r.MinY), MaxY: r.MaxY + min(pad, math.MaxUint32-r.MaxY),
	}
}

func (d *drawing) drawFences(list *fenceList) (features []*geojson.Feature) {
	slices.SortFunc(list.drawn, func(a, b listedFence) int { return strings.Compare(a.name, b.name) })
	area := d.tile.picture().Area
	for _, f := range list.drawn {
		var geometries []orb.Geometry
		// A tile is 32-z bits wide, and a pixel nine fewer.
		if speck := sizeClass(f.bounds) <= 32-int(d.tile.Z)-9; !speck {
			geometries = d.tile.outline(&f.shape)
		} else if middle := middleOf(f.bounds); sphere.Holds(area, middle) {
			geometries = append(geometries, d.tile.place(middle))
		}
		for _, geometry := range geometries {
			properties := geojson.Properties{fenceProperty: textOf([]byte(f.name))}
			d.addFields(properties, f.fields)
			features = append(features, &geojson.Feature{Geometry: geometry, Properties: properties})
		}
	}
	for _, cell := range list.counted {
		if cell.count > 0 {
			mean := sphere.Point{X: uint32(cell.x / cell.count), Y: uint32(cell.y / cell.count)}
			features = append(features, countAt(d.tile.place(mean), int(cell.count)))
		}
	}
	return features
}
