package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/sheet"
)

// A Role is what a column is used for. It may be several things, as a fence's name is a field too.
type Role uint8

// The roles.
const (
	AsName Role = 1 << iota
	AsLongitude
	AsLatitude
	AsGeometry
	AsField
)

func (r Role) String() string {
	var words []string
	for i, word := range []string{"name", "longitude", "latitude", "geometry", "field"} {
		if r&(1<<i) != 0 {
			words = append(words, word)
		}
	}
	return cmp.Or(strings.Join(words, ", "), "empty")
}

// A pass reads the file once, and turns its rows into places.
type pass struct {
	*File
	notes     notes
	hashes    *nameHashes // only in the first pass
	firstUses firstUses
	observe   func(row, []Role) // if set, is told of each good row

	number        int // of the current row; bad rows count too, so that mending one does not rename the rest
	unnamed       [kinds]int
	nameColumn    [kinds]string // where the first name came from
	decimalCommas bool          // some coordinate had one

	layout layout
	titles []string // those that layout was found for
	roles  []Role   // of the current row's cells
	places []Place  // of the current row
}

func (f *File) newPass() *pass { return &pass{File: f, firstUses: newFirstUses(f.repeated)} }

func (p *pass) run(yield func(Place) bool) error {
	if err := p.source.unchanged(); err != nil {
		return err
	}
	err := p.rows(&p.notes, func(r row) bool {
		p.number++
		if err := p.convert(r); err != nil {
			if r.item != 0 {
				err = fmt.Errorf("item %d: %w", r.item, err)
			}
			return yield(Place{Line: r.line, Err: err})
		}
		if p.observe != nil {
			p.observe(r, p.roles)
		}
		return !slices.ContainsFunc(p.places, func(place Place) bool { return !yield(place) })
	})
	return cmp.Or(p.source.unchanged(), err)
}

// convert sets p.places: a fence, a member, or a member for each point of a MultiPoint.
func (p *pass) convert(r row) error {
	if r.err != nil {
		return r.err
	}
	if p.number == p.totalsRow {
		return errors.New("it holds the totals of the rows above")
	}
	p.places, p.roles = p.places[:0], append(p.roles[:0], make([]Role, len(r.cells))...)
	g, err := p.locate(r)
	if err != nil {
		return err
	}
	kind := member
	if g.shape != "" {
		kind, p.places = fence, append(p.places, Place{Line: r.line, Shape: g.shape})
	}
	for _, point := range g.points {
		lon, lat, err := point.degrees()
		if err != nil {
			return err
		}
		p.places = append(p.places, Place{Line: r.line, Lon: lon, Lat: lat})
		p.decimalCommas = p.decimalCommas || strings.Contains(point.lon, ",") || strings.Contains(point.lat, ",")
	}
	if err := p.name(r, kind); err != nil {
		return err
	}
	fields := p.fields(r, kind)
	for i := range p.places {
		p.places[i].Fields = fields
		if kind == member && g.points[i].altitude != "" {
			p.places[i].Fields = addField(slices.Clip(fields), sheet.Altitude, g.points[i].altitude)
		}
	}
	for _, what := range g.leftOut {
		p.notes.leaveOut(r.line, what)
	}
	return nil
}

// locate returns a row's geometry. Columns of degrees come before one of WKT if their titles leave no doubt.
func (p *pass) locate(r row) (geometry, error) {
	if r.geometry != nil {
		return *r.geometry, nil
	}
	sameTitles := slices.EqualFunc(p.titles, r.cells, func(title string, c cell) bool { return title == c.name })
	if p.titles == nil || !sameTitles {
		p.layout, p.titles = findLayout(r.cells, p.options), make([]string, len(r.cells))
		for i, c := range r.cells {
			p.titles[i] = c.name
		}
	}
	l := p.layout
	if l.err != nil {
		return geometry{}, l.err
	}
	hasPair := l.lon >= 0 && l.lat >= 0
	if l.geometry >= 0 {
		c := r.cells[l.geometry]
		pairFirst := hasPair && l.usual && r.cells[l.lon].value+r.cells[l.lat].value != ""
		if !hasPair || !pairFirst && looksLikeGeometry(c.value) {
			p.roles[l.geometry] = AsGeometry
			return parseGeometryText(c.value)
		}
		if looksLikeGeometry(c.value) {
			p.notes.add(r.line, fmt.Sprintf("%q stays a field, as the row has a longitude and a latitude; "+
				"--geometry %[1]q uses it instead", c.name))
		}
	}
	p.roles[l.lon], p.roles[l.lat] = AsLongitude, AsLatitude
	return geometry{points: []point{{lon: r.cells[l.lon].value, lat: r.cells[l.lat].value}}}, nil
}

// nameCell returns the index of the best cell that has a name for the row, or -1.
func (p *pass) nameCell(r row, kind kind) int {
	titles := []string{"id", p.layout.idTitle, "member", "name"}
	switch {
	case p.options.NumberRows:
		return -1
	case p.options.ID != "":
		titles = []string{p.options.ID}
	case kind == fence && !r.byID: // events show the name, and files of areas often lack some ids
		titles = []string{"name", "id", "member"}
	}
	for _, title := range titles {
		for i, c := range r.cells {
			if title != "" && c.value != "" && strings.EqualFold(c.name, title) {
				return i
			}
		}
	}
	return -1
}

// name names the places of a row, and fails if a name is missing or taken.
func (p *pass) name(r row, kind kind) error {
	name, column := strconv.Itoa(p.number), ""
	switch at := p.nameCell(r, kind); {
	case at >= 0:
		name, column = r.cells[at].value, r.cells[at].name
		p.roles[at] |= AsName
		p.nameColumn[kind] = cmp.Or(p.nameColumn[kind], strings.Clone(column))
		if !strings.EqualFold(column, p.nameColumn[kind]) {
			p.notes.add(r.line, fmt.Sprintf("a row is named by its %.40q, where the first is named by its %.40q",
				column, p.nameColumn[kind]))
		}
	case p.options.NumberRows:
	case r.fallback != "" && p.options.ID == "":
		name, column = r.fallback, "name"
	case p.requiredName[kind] != "":
		return fmt.Errorf("the %s is missing; name another column with --id, or use --number-rows",
			p.requiredName[kind])
	default:
		p.unnamed[kind]++
	}
	for i := range p.places {
		place := &p.places[i]
		place.Name = name
		if len(p.places) > 1 {
			place.Name += ":" + strconv.Itoa(i+1)
		}
		if column == "" {
			continue // numbers do not repeat
		}
		if p.hashes != nil {
			p.hashes.add(kind, place.Name)
		}
		if line := p.firstUses.claim(kind, place.Name, r.line); line != 0 {
			return fmt.Errorf("%s %.40q is already on line %d; name a column of unique values with --id, "+
				"or use --number-rows", column, place.Name, line)
		}
	}
	return nil
}

// fields returns the cells that have no other use. A fence also keeps the property that names it, unless that is its
// id, so that export can give back all its properties.
func (p *pass) fields(r row, kind kind) (fields []string) {
	fields = make([]string, 0, 2*len(r.cells))
	for i, c := range r.cells {
		if c.value == "" || p.roles[i] != 0 && (p.roles[i] != AsName || kind == member || c.name == "id") {
			continue
		}
		p.roles[i] |= AsField
		name := sheet.Field(c.name)
		if p.commaColumns[name] {
			c.value = withDecimalPoint(c.value)
		}
		fields = append(fields, name, c.value)
	}
	return withoutRepeats(fields)
}

func addField(fields []string, name, value string) []string {
	return withoutRepeats(append(fields, name, value))
}

// withoutRepeats renames a field that repeats an earlier one's name, as tag:2, or drops it if it repeats the value too.
func withoutRepeats(fields []string) []string {
	values, repeats := make(map[string]string), make(map[string]int)
	kept := fields[:0]
	for i := 0; i < len(fields); i += 2 {
		name, value := fields[i], fields[i+1]
		if values[name] == value {
			continue
		}
		for values[name] != "" {
			repeats[fields[i]]++
			name = fields[i] + ":" + strconv.Itoa(repeats[fields[i]]+1)
		}
		values[name], kept = value, append(kept, name, value)
	}
	return kept
}
