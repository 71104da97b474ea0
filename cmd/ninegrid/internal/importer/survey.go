package importer

import (
	"math"
	"strings"
)

// maxColumns bounds the columns that are tracked, since each row of JSON can have new ones.
const maxColumns = 10_000

// A survey is what a whole pass has found.
type survey struct {
	members, fences, bad int
	longestShape         int
	columns              []Column
	commaColumns         map[string]bool
	notes                []string
	totals               totals
}

func (p *pass) survey() (*survey, error) {
	s, numbers, columnAt := new(survey), newNumberColumns(), make(map[string]int)
	p.observe = func(r row, roles []Role) {
		for i, c := range r.cells {
			at, known := columnAt[c.name]
			if known {
				s.columns[at].Role |= roles[i]
			} else if len(s.columns) < maxColumns {
				title := strings.Clone(c.name) // or it would keep its whole row in memory
				columnAt[title], s.columns = len(s.columns), append(s.columns, Column{title, roles[i]})
			}
		}
	}
	err := p.run(func(place Place) bool {
		switch {
		case place.Err != nil:
			s.bad++
		case place.Shape != "":
			s.fences++
			s.longestShape = max(s.longestShape, len(place.Shape))
		default:
			s.members++
			s.totals.add(p.number, place)
		}
		numbers.add(place)
		return true
	})
	s.commaColumns, s.notes = numbers.decide(p.decimalCommas)
	s.notes = append(p.notes.sentences(), s.notes...)
	switch {
	case p.unnamed == [kinds]int{}:
	case p.nameColumn[member] != "":
		s.notes = append(s.notes, "no line or polygon has an id or a name, so each is named by its row's number")
	case p.nameColumn[fence] != "":
		s.notes = append(s.notes, "no point has an id or a name, so each is named by its row's number")
	default:
		s.notes = append(s.notes,
			"no column is called id, member or name, so rows are numbered from 1; --id names another")
	}
	return s, err
}

// totals finds a last member whose coordinates are the sums of the others', as a spreadsheet adds.
type totals struct {
	lon, lat       float64 // the sums of all but the last
	last           Place
	lastRow, count int
}

func (t *totals) add(row int, member Place) {
	t.lon, t.lat = t.lon+t.last.Lon, t.lat+t.last.Lat
	t.last, t.lastRow, t.count = member, row, t.count+1
}

// row returns the number of that member's row, or 0.
func (t *totals) row() int {
	isRound := t.last.Lon*10 == math.Round(t.last.Lon*10) // made-up places on round numbers can add up by chance
	if t.count < 3 || isRound || math.Abs(t.lon-t.last.Lon)+math.Abs(t.lat-t.last.Lat) >= 1e-9 {
		return 0
	}
	return t.lastRow
}
