// Package tiles has GEOTILE, which draws a geo key as a Mapbox Vector Tile.
package tiles

import (
	"slices"
	"strings"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/encoding/mvt"
	"github.com/paulmach/orb/geojson"
	"github.com/paulmach/orb/maptile"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/commands/internal/zsets"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/engine/zset"
)

// The properties that a tile gives of itself.
const memberProperty, fenceProperty, countProperty = "member", "fence", "count"

// maxFields bounds the properties of a feature.
const maxFields = 64

// Family returns the family's rows.
func Family() call.Family {
	return call.Family{Group: "geo", Specs: []call.Spec{
		{Name: "geotile", Arity: -5, Flags: call.FlagReadOnly, Keys: call.FirstKey(call.Reads), MoreKeys: query.Keys(5),
			Run: runGeoTile, Syntax: "key z x y" + query.FilterSyntax + " [FIELDS count field [field ...]]",
			Summary: "Draws the members and fences of a map tile as a Mapbox Vector Tile."},
	}}
}

// A drawing is the query of GEOTILE. A connection has one, which keeps its memory.
type drawing struct {
	tile    tile
	fields  [][]byte
	filters query.Filters
	search  geo.Search
}

func (d *drawing) parse(c *call.Call) error {
	z := c.Whole("z", 0, maxZoom)
	x, y := c.Whole("x", 0, 1<<z-1), c.Whole("y", 0, 1<<z-1)
	d.tile = tile{maptile.New(uint32(x), uint32(y), maptile.Zoom(z))}
	for hasFields := false; c.More(); {
		if keyword := c.Keyword(); keyword == "FIELDS" {
			c.Once(hasFields, "FIELDS")
			d.fields, hasFields = c.Counted("FIELDS", 1), true
		} else if !d.filters.Parse(c, keyword) {
			c.FailUnknown()
		}
	}
	if len(d.fields) > maxFields {
		c.Fail(call.Errorf("a tile can carry at most %d fields", maxFields))
	}
	for _, field := range d.fields {
		if slices.Contains([]string{memberProperty, fenceProperty, countProperty}, string(field)) {
			c.Fail(call.Errorf("FIELDS cannot have '%s', which is a property of the tile's own", field))
		}
	}
	return c.Done()
}

func runGeoTile(c *call.Call) error {
	key, d := c.Bytes(), call.Scratch[drawing](c)
	defer func() {
		d.fields = nil
		d.filters.Reset()
	}()
	if err := d.parse(c); err != nil {
		return err
	}
	if err := d.filters.Open(c); err != nil {
		return err
	}
	index, err := openIndex(c, key)
	if err != nil {
		return err
	}
	// Fences are listed first, since a long search lets go of the key.
	fences := d.tile.listFences(index, c.Tx)
	detach := func() { c.Detach(key, d.filters.Keys()...) }
	points, err := d.drawMembers(c, index, detach)
	if err != nil {
		return err
	}
	encoded, err := mvt.Marshal(mvt.Layers{layerOf("members", points), layerOf("fences", d.drawFences(fences))})
	c.Out.Bulk(encoded)
	return err
}

// openIndex reads a missing key as an empty one, and a plain sorted set as positions.
func openIndex(c *call.Call, key []byte) (*geo.Index, error) {
	value, err := c.Tx.ReadLive(key)
	switch value := value.(type) {
	case nil:
		return geo.New(), err
	case *geo.Index:
		return value, nil
	case *zset.Set:
		return zsets.IndexedCopy(c, value)
	}
	return nil, engine.ErrWrongType
}

func layerOf(name string, features []*geojson.Feature) *mvt.Layer {
	return &mvt.Layer{Name: name, Version: 2, Extent: extent, Features: features}
}

func (d *drawing) drawMembers(c *call.Call, index *geo.Index, detach func()) (features []*geojson.Feature, err error) {
	picture, s := d.tile.picture(), &d.search
	q := geo.Query{Shape: shapeOf(picture.Area), Filter: &d.filters.Filter, Detach: detach}
	err = s.Draw(index, &q, picture, c.Tx, func(clusters []geo.Cluster) {
		for _, cluster := range clusters {
			features = append(features, countAt(d.tile.place(cluster.Point), cluster.Count))
		}
		for i := range s.Len() {
			properties := geojson.Properties{memberProperty: textOf(s.Name(i))}
			if len(d.fields) > 0 {
				d.addFields(properties, s.Fields(i))
			}
			features = append(features, &geojson.Feature{Geometry: d.tile.place(s.Point(i)), Properties: properties})
		}
	})
	return features, err
}

func countAt(at orb.Point, count int) *geojson.Feature {
	return &geojson.Feature{Geometry: at, Properties: geojson.Properties{countProperty: count}}
}

func (d *drawing) addFields(properties geojson.Properties, fields members.Fields) {
	for _, name := range d.fields {
		if value, found := fields.Get(name); found {
			properties[textOf(name)] = textOf(value)
		}
	}
}

// textOf makes bytes fit for the format, whose strings are UTF-8.
func textOf(bytes []byte) string { return strings.ToValidUTF8(string(bytes), "\uFFFD") }
