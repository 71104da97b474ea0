package importer

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/sheet"
)

const (
	separators = ",;\t|"
	// The header must start within this many lines, and be no longer than this many bytes.
	headerLines = 100
	headerBytes = 1 << 20
)

// table is a delimited file from its header on.
type table struct {
	separator rune
	header    []cell // without values
	titles    []string
	body      string
	bodyLine  int
}

func delimitedRows(text string, columns columns) (iter.Seq[row], error) {
	t, err := findHeader(text, columns)
	if err != nil {
		return nil, err
	}
	return t.rows, nil
}

func newReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = separator, -1, true
	r.TrimLeadingSpace = separator != '\t' // for a space before an opening quote; it would eat tabs too
	return r
}

// firstRecord takes stray quotes as text. It returns nothing if there is no record.
func firstRecord(text string, separator rune) (record []string, length int) {
	r := newReader(text, separator)
	r.LazyQuotes = true
	record, _ = r.Read()
	return record, int(r.InputOffset())
}

// findHeader looks for the first line that some separator splits into a longitude and a latitude column.
func findHeader(text string, columns columns) (*table, error) {
	var nearMiss error
	for line := 1; line <= headerLines && text != ""; line++ {
		for _, separator := range separators {
			titles, length := firstRecord(text[:min(len(text), headerBytes)], separator)
			t := &table{separator: separator, titles: titles, header: headerCells(titles)}
			hasLon := slices.ContainsFunc(t.header, columns.lon.matches)
			hasLat := slices.ContainsFunc(t.header, columns.lat.matches)
			if hasLon && hasLat {
				t.body, t.bodyLine = text[length:], line+strings.Count(text[:length], "\n")
				return t, t.checkHeader(columns)
			}
			if (hasLon || hasLat) && nearMiss == nil {
				nearMiss = t.checkHeader(columns)
			}
		}
		_, text, _ = strings.Cut(text, "\n")
	}
	if nearMiss != nil {
		return nil, nearMiss
	}
	return nil, fmt.Errorf("found no header with a longitude column (%s) and a latitude column (%s), "+
		"separated by commas, semicolons, tabs or bars; name the columns with --lon and --lat",
		strings.Join(columns.lon.names, ", "), strings.Join(columns.lat.names, ", "))
}

// headerCells names a column without a title by its position.
func headerCells(titles []string) []cell {
	cells := make([]cell, len(titles))
	for i, title := range titles {
		cells[i].name = cellValue(title)
		if cells[i].name == "" {
			cells[i].name = "column" + strconv.Itoa(i+1)
		}
	}
	return cells
}

func (t *table) checkHeader(columns columns) error {
	seen := make(map[string]bool)
	for _, c := range t.header {
		if seen[c.name] {
			return fmt.Errorf("the header has two columns named %.40q", c.name)
		}
		seen[c.name] = true
	}
	for _, a := range []axis{columns.lon, columns.lat} {
		if _, err := a.find(t.header); err != nil {
			return fmt.Errorf("in the header: %w", err)
		}
	}
	return nil
}

func cellValue(text string) string { return sheet.Unguard(strings.TrimSpace(text)) }

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// filled returns the length of a record without its empty cells at the end.
func filled(record []string) int {
	n := len(record)
	for n > 0 && isBlank(record[n-1]) {
		n--
	}
	return n
}

// rows skips empty rows, and repeats of the header as joined files have them.
func (t *table) rows(yield func(row) bool) {
	cells, least := slices.Clone(t.header), filled(t.titles)
	t.records(func(line int, record []string, err error) bool {
		if err != nil {
			return yield(row{line: line, err: err})
		}
		width := filled(record)
		if width == 0 || slices.Equal(record, t.titles) {
			return true
		}
		for i := range cells {
			cells[i].value = ""
			if i < width {
				cells[i].value = cellValue(record[i])
			}
		}
		if len(record) < least || width > len(cells) {
			err = fmt.Errorf("it has %d cells, but the header has %d", len(record), len(cells))
		}
		return yield(row{line: line, cells: cells, err: err})
	})
}

// records reads strictly, because a lenient reader lets one unclosed quote swallow the rows after it.
func (t *table) records(yield func(line int, record []string, err error) bool) {
	text, firstLine := t.body, t.bodyLine
	for r := newReader(text, t.separator); ; {
		start := r.InputOffset()
		record, err := r.Read()
		if errors.Is(err, io.EOF) {
			return
		}
		fault, malformed := errors.AsType[*csv.ParseError](err)
		var line int
		switch {
		case !malformed:
			line, _ = r.FieldPos(0)
			line += firstLine - 1
		case errors.Is(fault.Err, csv.ErrBareQuote): // as in 6" pipe
			line, err = firstLine+fault.StartLine-1, nil
			record, _ = firstRecord(text[start:r.InputOffset()], t.separator)
		default:
			line = firstLine + fault.StartLine - 1
			err = errors.New("a quoted cell is not closed, or has text after its end")
			for range fault.StartLine {
				_, text, _ = strings.Cut(text, "\n")
			}
			r, firstLine = newReader(text, t.separator), line+1
		}
		if !yield(line, record, err) {
			return
		}
	}
}
