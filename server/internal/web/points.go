package web

import (
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// maxMembers bounds the points in one picture.
const maxMembers = 3000

// A point is a member of a geo key, or an entity of a grid.
type point struct {
	Name     name    `json:"name"`
	X        float64 `json:"x"`
	Y        float64 `json:"y"`
	Distance float64 `json:"distance,omitempty"`
	// Label and Colour are the values of the fields that the request names so.
	Label  string      `json:"label,omitempty"`
	Colour *string     `json:"colour,omitempty"`
	Fields [][2]string `json:"fields,omitempty"`
}

// A detail is all that is known of one point.
type detail struct {
	point
	Position []string `json:"position"`
	// Reported is in Unix milliseconds, or 0. TTL is in milliseconds, and negative for none.
	Reported int64 `json:"reported"`
	TTL      int64 `json:"ttl"`
}

func (r *request) pointOf(member string, place []resp.Value, fields resp.Value) point {
	p := point{Name: nameOf(member), X: numberOf(place[0]), Y: numberOf(place[1])}
	label, colour := r.query.Get("label"), r.query.Get("colour")
	for pair := range slices.Chunk(fields.Elems, 2) {
		if label != "" && pair[0].Text == label {
			p.Label = shown(pair[1].Text)
		}
		if colour != "" && pair[0].Text == colour {
			p.Colour = new(shown(pair[1].Text))
		}
	}
	return p
}

// detailOf reads what GEOGET and GRID.GET have in common.
func (r *request) detailOf(member string, place []resp.Value, found map[string]resp.Value) *detail {
	d := &detail{point: r.pointOf(member, place, found["fields"]), Position: textsOf(place), TTL: found["pttl"].Int}
	d.Fields = pairsOf(found["fields"])
	return d
}

// drawnColumns asks for what drawnPoints reads.
func (r *request) drawnColumns() []string {
	if r.query.Get("label")+r.query.Get("colour") == "" {
		return []string{"WITHCOORD"}
	}
	return []string{"WITHCOORD", "WITHFIELDS"}
}

func (r *request) drawnPoints(rows []resp.Value) []point {
	points := make([]point, len(rows))
	for i, row := range rows {
		var fields resp.Value
		if len(row.Elems) > 2 {
			fields = row.Elems[2]
		}
		points[i] = r.pointOf(row.Elems[0].Text, row.Elems[1].Elems, fields)
	}
	return points
}

// listedPoints reads rows with WITHDIST, WITHCOORD and WITHFIELDS.
func (r *request) listedPoints(rows []resp.Value) []point {
	points := make([]point, len(rows))
	for i, row := range rows {
		points[i] = r.pointOf(row.Elems[0].Text, row.Elems[2].Elems, row.Elems[3])
		points[i].Distance, points[i].Fields = numberOf(row.Elems[1]), pairsOf(row.Elems[3])
	}
	return points
}

// fieldNames returns the names of the fields in rows with WITHFIELDS alone.
func fieldNames(rows []resp.Value) []name {
	seen := map[string]bool{}
	for _, row := range rows {
		for pair := range slices.Chunk(row.Elems[1].Elems, 2) {
			seen[pair[0].Text] = true
		}
	}
	names := []name{}
	for _, field := range slices.Sorted(maps.Keys(seen)) {
		names = append(names, nameOf(field))
	}
	return names
}

var (
	// clause matches one test at the start of a filter. A name or a value with spaces is in double quotes.
	clause = regexp.MustCompile(`^\s*(?i:(?:(?:and|where)\s+)*)(?:"([^"]*)"|([^\s"<>=!]+))\s*(!=|<=|>=|=|<|>)=?\s*` +
		`(?:"([^"]*)"|([^\s"]+))\s*`)
	errFilter = errors.New(`a filter reads like: seats >= 4 AND city = "New York"`)
)

// filters turns the request's filter into WHERE clauses.
func (r *request) filters() (words []string) {
	for text := r.query.Get("where"); text != ""; {
		match := clause.FindStringSubmatch(text)
		if match == nil {
			r.fail(errFilter)
			return nil
		}
		words, text = append(words, "WHERE", match[1]+match[2], match[3], match[4]+match[5]), text[len(match[0]):]
	}
	return words
}
