package web

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/mmcloughlin/geohash"
	"golang.org/x/text/unicode/norm"

	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	maxMatches = 50
	// searchBatch is about how many members one request reads.
	searchBatch = 20_000
	// A search of a geo key goes through the globe in the order of geohashes of searchBits bits.
	searchBits = 46
	// maxSearchedEntities bounds the search of a grid, which cannot be read in parts.
	maxSearchedEntities = 200_000
)

// A match is a member that has the text in its name or in a field.
type match struct {
	point
	// Rank is 0 if the text is the whole of that, 1 if it is the start, and otherwise 2.
	Rank int `json:"rank"`
}

// A finding is the best matches in a part of a key.
type finding struct {
	Matches  []match `json:"matches"`
	Total    int     `json:"total"`
	Searched int     `json:"searched"`
	// Next is the cursor of the following part, and empty after the last.
	Next string `json:"next"`
}

// fold drops case and accents, so that "sao" finds São Paulo.
func fold(text string) string {
	return strings.Map(func(c rune) rune {
		if c > unicode.MaxASCII && unicode.Is(unicode.Mn, c) {
			return -1
		}
		return unicode.ToLower(c)
	}, norm.NFD.String(text))
}

const noMatch = 3

func rankOf(text, folded string) int {
	switch at := strings.Index(fold(text), folded); {
	case at < 0:
		return noMatch
	case at > 0:
		return 2
	case fold(text) != folded:
		return 1
	}
	return 0
}

// search takes rows with WITHCOORD and WITHFIELDS.
func (f *finding) search(r *request, rows []resp.Value) {
	folded := fold(r.query.Get("text"))
	f.Searched += len(rows)
	for _, row := range rows {
		rank, fields, best := rankOf(row.Elems[0].Text, folded), row.Elems[2], 0
		for i := 1; i < len(fields.Elems); i += 2 {
			if own := rankOf(fields.Elems[i].Text, folded); own < rank {
				rank, best = own, i/2
			}
		}
		if rank < noMatch {
			p := r.pointOf(row.Elems[0].Text, row.Elems[1].Elems, fields)
			p.Fields = pairsOf(fields)
			if best > 0 { // a list shows only the first few fields
				p.Fields[0], p.Fields[best] = p.Fields[best], p.Fields[0]
			}
			f.Matches, f.Total = append(f.Matches, match{p, rank}), f.Total+1
		}
	}
	slices.SortFunc(f.Matches, func(a, b match) int { return cmp.Or(a.Rank-b.Rank, cmp.Compare(a.Name.Text, b.Name.Text)) })
	f.Matches = f.Matches[:min(len(f.Matches), maxMatches)]
}

// geoFind reads about a batch of members, in the cells from the cursor on.
func geoFind(r *request) finding {
	const end = 1 << searchBits
	f, at := finding{Matches: []match{}}, uint64(r.offset())
	for at < end && f.Searched < searchBatch/2 && r.err == nil {
		// The cell is the largest that starts there and holds no more than a batch.
		span := min(bits.TrailingZeros64(at), searchBits)
		for span > 0 && r.do(append([]string{"GEOCOUNT", r.key()}, searchCell(at, span).words()...)...).Int > searchBatch {
			span--
		}
		cell := searchCell(at, span)
		rows := r.do(append([]string{"NEARBY", r.key(), "UNSORTED", "WITHCOORD", "WITHFIELDS"}, cell.words()...)...).Elems
		f.search(r, slices.DeleteFunc(rows, func(row resp.Value) bool { return !cell.owns(row) }))
		at += 1 << span
	}
	if at < end {
		f.Next = strconv.FormatUint(at, 10)
	}
	return f
}

// searchCell returns the area of the geohashes that differ from first only in their last span bits.
func searchCell(first uint64, span int) bounds {
	box := geohash.BoundingBoxIntWithPrecision(first>>span, uint(searchBits-span))
	return bounds{box.MinLng, box.MinLat, box.MaxLng, box.MaxLat}
}

// owns tells which of the cells that share an edge has a member on it. The row is one with WITHCOORD.
func (b bounds) owns(row resp.Value) bool {
	lon, lat := numberOf(row.Elems[1].Elems[0]), numberOf(row.Elems[1].Elems[1])
	return b[0] <= lon && (lon < b[2] || b[2] == 180) && b[1] <= lat && (lat < b[3] || b[3] == 90)
}

func gridFind(r *request) finding {
	f, near := finding{Matches: []match{}}, position{r.number("x"), r.number("y")}
	f.search(r, openGrid(r).view(near, everywhere, "COUNT", strconv.Itoa(maxSearchedEntities), "WITHCOORD", "WITHFIELDS"))
	return f
}
