package importer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// axis is the longitude or the latitude.
type axis struct {
	what, flag string
	names      []string // the usual titles
	planar     []string // the titles that GIS tools give, which count only if there is no usual one
	limit      float64
}

var (
	longitude = axis{"longitude", "--lon", []string{"lon", "lng", "long", "longitude"}, []string{"x", "point_x"}, 180}
	latitude  = axis{"latitude", "--lat", []string{"lat", "latitude"}, []string{"y", "point_y"}, 90}

	// geometryTitles are the usual titles of a column of WKT, best first.
	geometryTitles = []string{
		"geometry", "wkt", "geom", "the_geom", "wkt_geom", "geom_wkt", "geometry_wkt", "wkt_geometry", "st_astext",
		"geography", "shape",
	}
)

// projectedAdvice is for coordinates that are not degrees.
const projectedAdvice = "convert the file to WGS 84 degrees, as with GDAL's ogr2ogr -t_srs EPSG:4326"

// A layout says which cells of a row place it. An index is -1 if there is no such cell.
type layout struct {
	lon, lat, geometry int
	usual              bool   // lon and lat have the usual titles, or those that the user gave
	idTitle            string // the title of the names that goes with theirs, as stop_id does with stop_lat
	err                error  // why the row has no position
}

func (l layout) placed() bool { return l.lon >= 0 && l.lat >= 0 || l.geometry >= 0 }

func named(name string) func(cell) bool {
	return func(c cell) bool { return strings.EqualFold(c.name, name) }
}

func findLayout(cells []cell, options Options) layout {
	l := layout{lon: -1, lat: -1, geometry: -1}
	if options.Geometry != "" {
		l.geometry = slices.IndexFunc(cells, named(options.Geometry))
		if l.geometry < 0 {
			l.err = fmt.Errorf("no column %q, which --geometry names", options.Geometry)
		}
		return l
	}
	var lonErr, latErr error
	l.lon, lonErr = longitude.find(cells, options.Lon)
	l.lat, latErr = latitude.find(cells, options.Lat)
	l.usual, l.err = l.lon >= 0 && l.lat >= 0, cmp.Or(lonErr, latErr)
	if l.err != nil {
		return l
	}
	if options.Lon == "" && options.Lat == "" {
		if !l.usual {
			l.findPair(cells)
		}
		for i := 0; i < len(geometryTitles) && l.geometry < 0; i++ {
			l.geometry = slices.IndexFunc(cells, named(geometryTitles[i]))
		}
	}
	if l.err == nil && !l.placed() {
		l.err = latitude.missing(options.Lat)
		if l.lon < 0 {
			l.err = longitude.missing(options.Lon)
		}
	}
	return l
}

// findPair looks for two titles that differ only in the axis, such as stop_lat and stop_lon, and then for X and Y.
func (l *layout) findPair(cells []cell) {
	lon, lat, byTitle := -1, -1, make(map[string]int)
	for i, c := range cells {
		byTitle[strings.ToLower(c.name)] = i
	}
	for i, c := range cells {
		prefix, partner := longitudeFor(c.name, byTitle)
		if partner < 0 {
			continue
		}
		if lat >= 0 {
			l.err = fmt.Errorf("both %q and %q could be the latitude; choose with --lon and --lat",
				cells[lat].name, c.name)
			break
		}
		lon, lat, l.idTitle = partner, i, prefix+"id"
	}
	for i := 0; i < len(latitude.planar) && (lon < 0 || lat < 0); i++ {
		lon = slices.IndexFunc(cells, named(longitude.planar[i]))
		lat = slices.IndexFunc(cells, named(latitude.planar[i]))
	}
	if lon >= 0 && lat >= 0 {
		l.lon, l.lat = lon, lat
	}
}

// longitudeFor returns the index of the longitude that goes with a title, or -1 if the title is no latitude's.
func longitudeFor(title string, byTitle map[string]int) (prefix string, at int) {
	title = strings.ToLower(title)
	for _, lat := range latitude.names {
		start := strings.LastIndex(title, lat)
		for i := 0; i < len(longitude.names) && start >= 0; i++ {
			if at, found := byTitle[title[:start]+longitude.names[i]+title[start+len(lat):]]; found {
				return title[:start], at
			}
		}
	}
	return "", -1
}

func (a axis) titles(given string) []string {
	if given != "" {
		return []string{given}
	}
	return a.names
}

// find returns the index of the axis's cell, or -1. It fails if there are two.
func (a axis) find(cells []cell, given string) (int, error) {
	at := -1
	for i, c := range cells {
		if !slices.ContainsFunc(a.titles(given), func(title string) bool { return strings.EqualFold(title, c.name) }) {
			continue
		}
		if at >= 0 {
			return at, fmt.Errorf("both %q and %q could be the %s; choose with %s",
				cells[at].name, c.name, a.what, a.flag)
		}
		at = i
	}
	return at, nil
}

func (a axis) missing(given string) error {
	return fmt.Errorf("no %s (%s); name its column with %s", a.what, strings.Join(a.titles(given), ", "), a.flag)
}

// parse reads degrees. A comma can only be a decimal mark, as no coordinate reaches a thousand.
func (a axis) parse(text string) (float64, error) {
	if text == "" {
		return 0, fmt.Errorf("the %s is empty", a.what)
	}
	plain := strings.Replace(strings.Replace(strings.TrimSuffix(text, "°"), ",", ".", 1), "−", "-", 1)
	degrees, err := strconv.ParseFloat(plain, 64)
	switch {
	case err != nil || math.IsNaN(degrees) || math.IsInf(degrees, 0) || strings.ContainsAny(plain, "_xX"):
		return 0, fmt.Errorf("%s %.40q is not a number of degrees, such as -12.5", a.what, text)
	case math.Abs(degrees) >= 1000:
		return 0, fmt.Errorf("%s %.40s is outside -%v..%[3]v; if it is projected, %s",
			a.what, text, a.limit, projectedAdvice)
	case math.Abs(degrees) > a.limit:
		return 0, fmt.Errorf("%s %.40s is outside -%v..%[3]v", a.what, text, a.limit)
	}
	return degrees, nil
}

// degrees reads a point's position.
func (p point) degrees() (lon, lat float64, err error) {
	lon, err = longitude.parse(p.lon)
	if err != nil {
		return 0, 0, err
	}
	lat, err = latitude.parse(p.lat)
	if err != nil {
		if _, asLon := longitude.parse(p.lat); asLon == nil && math.Abs(lon) <= latitude.limit {
			err = fmt.Errorf("%w; are longitude and latitude swapped?", err)
		}
	}
	return lon, lat, err
}
