package importer

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/sheet"
	"github.com/ninegrid/ninegrid/internal/geometry/polygon"
)

// axis is the longitude or the latitude.
type axis struct {
	what, flag string
	names      []string
	limit      float64
}

type columns struct{ lon, lat axis }

func newColumns(options Options) columns {
	c := columns{
		lon: axis{"longitude", "--lon", []string{"lon", "lng", "long", "longitude"}, 180},
		lat: axis{"latitude", "--lat", []string{"lat", "latitude"}, 90},
	}
	if options.Lon != "" {
		c.lon.names = []string{options.Lon}
	}
	if options.Lat != "" {
		c.lat.names = []string{options.Lat}
	}
	return c
}

func (a axis) matches(c cell) bool {
	return slices.ContainsFunc(a.names, func(name string) bool { return strings.EqualFold(name, c.name) })
}

// find returns the index of the axis's cell.
func (a axis) find(cells []cell) (int, error) {
	at := slices.IndexFunc(cells, a.matches)
	if at < 0 {
		return 0, fmt.Errorf("no %s (%s); name its column with %s", a.what, strings.Join(a.names, ", "), a.flag)
	}
	if next := slices.IndexFunc(cells[at+1:], a.matches); next >= 0 {
		return 0, fmt.Errorf("both %q and %q could be the %s; choose with %s",
			cells[at].name, cells[at+1+next].name, a.what, a.flag)
	}
	return at, nil
}

// parse reads degrees. A comma can only be a decimal mark, as no coordinate reaches a thousand.
func (a axis) parse(text string) (float64, error) {
	if text == "" {
		return 0, fmt.Errorf("the %s is empty", a.what)
	}
	plain := strings.Replace(strings.Replace(strings.TrimSuffix(text, "°"), ",", ".", 1), "−", "-", 1)
	degrees, err := strconv.ParseFloat(plain, 64)
	if err != nil || math.IsNaN(degrees) || strings.ContainsAny(plain, "_xX") {
		return 0, fmt.Errorf("%s %.40q is not a number of degrees", a.what, text)
	}
	if math.Abs(degrees) > a.limit {
		return 0, fmt.Errorf("%s %.40s is outside -%v..%[3]v", a.what, text, a.limit)
	}
	return degrees, nil
}

func named(name string) func(cell) bool {
	return func(c cell) bool { return strings.EqualFold(c.name, name) }
}

// chooseID returns the best column for members' names that any row has, or nothing if rows are to be numbered.
func chooseID(rows iter.Seq[row], options Options) (string, error) {
	if options.NumberRows {
		return "", nil
	}
	candidates := []string{"id", "member", "name"}
	if options.ID != "" {
		candidates = []string{options.ID}
	}
	chosen := ""
	for r := range rows {
		for i, name := range candidates {
			if slices.ContainsFunc(r.cells, named(name)) {
				chosen, candidates = name, candidates[:i]
				break
			}
		}
		if len(candidates) == 0 {
			break
		}
	}
	if chosen == "" && options.ID != "" {
		return "", fmt.Errorf("no row has the column %q that --id names", options.ID)
	}
	return chosen, nil
}

// collector turns rows into members.
type collector struct {
	columns
	File
	memberLines, fenceLines map[string]int // by name
	idGiven                 bool           // an option chose the IDColumn
	decimalCommas           bool           // some coordinate had one
}

func collect(rows iter.Seq[row], columns columns, id string, idGiven bool) *File {
	c := collector{columns: columns, File: File{IDColumn: id}, idGiven: idGiven,
		memberLines: make(map[string]int), fenceLines: make(map[string]int)}
	for r := range rows {
		if err := c.add(r); err != nil {
			if r.item != 0 {
				err = fmt.Errorf("item %d: %w", r.item, err)
			}
			c.Bad = append(c.Bad, BadRow{r.line, err})
		}
	}
	if c.decimalCommas {
		useDecimalPoints(c.Members)
	}
	c.dropTotals()
	c.Notes = noteSpelledNumbers(c.Members)
	return &c.File
}

func (c *collector) add(r row) error {
	if r.err != nil {
		return r.err
	}
	if r.area != "" {
		return c.addFence(r)
	}
	m := Member{Line: r.line}
	lonAt, latAt, err := c.locate(r, &m)
	if err != nil {
		return err
	}
	var idAt int
	m.Name, idAt, err = c.name(r, c.IDColumn, c.memberLines)
	if err != nil {
		return err
	}
	for i, field := range r.cells {
		if i != idAt && i != lonAt && i != latAt && field.value != "" {
			m.Fields = append(m.Fields, sheet.Field(field.name), field.value)
		}
	}
	c.Members = append(c.Members, m)
	return nil
}

func (c *collector) addFence(r row) error {
	// The limit on vertices is a setting of the server.
	if _, err := polygon.ParseGeoJSON([]byte(r.area), math.MaxInt32); err != nil {
		return err
	}
	column := c.IDColumn
	if at := slices.IndexFunc(r.cells, named("name")); !c.idGiven && at >= 0 && r.cells[at].value != "" {
		column = "name" // events show it, and files of areas often lack some ids
	}
	name, _, err := c.name(r, column, c.fenceLines)
	if err == nil {
		c.Fences = append(c.Fences, Fence{r.line, name, r.area})
	}
	return err
}

// locate sets a member's position, and returns the cells that it came from, or -1.
func (c *collector) locate(r row, m *Member) (lonAt, latAt int, err error) {
	lonAt, latAt = -1, -1
	point := r.point
	if point == nil {
		lonAt, err = c.lon.find(r.cells)
		if err != nil {
			return 0, 0, err
		}
		latAt, err = c.lat.find(r.cells)
		if err != nil {
			return 0, 0, err
		}
		point = &[2]string{r.cells[lonAt].value, r.cells[latAt].value}
	}
	m.Lon, err = c.lon.parse(point[0])
	if err != nil {
		return 0, 0, err
	}
	m.Lat, err = c.lat.parse(point[1])
	if err != nil {
		if _, asLon := c.lon.parse(point[1]); asLon == nil && math.Abs(m.Lon) <= c.lat.limit {
			err = fmt.Errorf("%w; are longitude and latitude swapped?", err)
		}
		return 0, 0, err
	}
	c.decimalCommas = c.decimalCommas || strings.Contains(point[0], ",") || strings.Contains(point[1], ",")
	return lonAt, latAt, nil
}

// name returns a row's name and the cell that it came from, or -1. Bad rows use up a number too, so that mending one
// does not rename the rest.
func (c *collector) name(r row, column string, taken map[string]int) (name string, at int, err error) {
	if column == "" {
		return strconv.Itoa(len(c.Members) + len(c.Fences) + len(c.Bad) + 1), -1, nil
	}
	at = slices.IndexFunc(r.cells, named(column))
	if at < 0 || r.cells[at].value == "" {
		return "", 0, errors.New("the " + column + " is missing; name another column with --id, or use --number-rows")
	}
	name = r.cells[at].value
	if line, seen := taken[name]; seen {
		return "", 0, fmt.Errorf("%s %.40q is already on line %d; name a column of unique values with --id, "+
			"or use --number-rows", column, name, line)
	}
	taken[name] = r.line
	return name, at, nil
}
