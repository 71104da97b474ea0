package importer

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// useDecimalPoints rewrites the columns that hold nothing but numbers with decimal commas, so that WHERE can compare
// them.
func useDecimalPoints(members []Member) {
	isText := make(map[string]bool)
	for _, m := range members {
		for i := 0; i < len(m.Fields); i += 2 {
			if name := m.Fields[i]; !isText[name] {
				isText[name] = !isCommaNumber(m.Fields[i+1])
			}
		}
	}
	for _, m := range members {
		for i := 0; i < len(m.Fields); i += 2 {
			if !isText[m.Fields[i]] {
				m.Fields[i+1] = strings.Replace(m.Fields[i+1], ",", ".", 1)
			}
		}
	}
}

func isCommaNumber(text string) bool {
	_, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	return err == nil && !strings.Contains(text, ".")
}

// spelledNumber matches digits in groups, or with a decimal comma.
var spelledNumber = regexp.MustCompile(`^-?\d{1,3}(?:[,.'’\p{Zs}]\d{3})*(?:[,.]\d+)?$|^-?\d+,\d+$`)

// noteSpelledNumbers names each column that seems to hold numbers, but that WHERE could not compare. They are left as
// they are, since 1,234 has two readings.
func noteSpelledNumbers(members []Member) (notes []string) {
	type example struct {
		column, value string
		line          int
	}
	var examples []example
	noted, isText := map[string]bool{}, map[string]bool{}
	for _, m := range members {
		for i := 0; i < len(m.Fields); i += 2 {
			name, value := m.Fields[i], m.Fields[i+1]
			if isText[name] {
				continue
			} else if _, err := strconv.ParseFloat(value, 64); err == nil {
				continue
			}
			isText[name] = !spelledNumber.MatchString(value)
			if !noted[name] {
				examples, noted[name] = append(examples, example{name, value, m.Line}), true
			}
		}
	}
	for _, e := range examples {
		if !isText[e.column] {
			notes = append(notes, fmt.Sprintf("line %d: %s %.40q stays text, which WHERE cannot compare as a number; "+
				"write numbers like 1234.5 if it should", e.line, e.column, e.value))
		}
	}
	return notes
}

// dropTotals makes a bad row of a last member whose coordinates are the sums of the others', as a spreadsheet adds.
func (f *File) dropTotals() {
	if len(f.Members) < 3 {
		return
	}
	others, last := f.Members[:len(f.Members)-1], f.Members[len(f.Members)-1]
	lon, lat := last.Lon, last.Lat
	for _, m := range others {
		lon, lat = lon-m.Lon, lat-m.Lat
	}
	// Made-up places on round numbers can add up by chance.
	if math.Abs(lon)+math.Abs(lat) < 1e-9 && last.Lon*10 != math.Round(last.Lon*10) {
		f.Members, f.Bad = others, append(f.Bad, BadRow{last.Line, errors.New("it holds the totals of the rows above")})
	}
}
