package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/sheet"
)

const (
	separators = ",;\t|"
	// headerLines is how far down the header may start.
	headerLines = 100
	// leftOutTitle, in Options.Columns, leaves a column out.
	leftOutTitle = "-"
)

// table is a CSV or TSV file, or a file with WKT on each line.
type table struct {
	source       *source
	separator    rune
	titles       []string // as the header has them
	header       []cell   // without values
	layout       layout
	least        int   // the cells that a row must have
	leftOut      []int // the indexes of columns that the user does not want
	above        []int // the lines above the header that are not blank
	quotedHeader bool
	bodyLine     int
	literal      bool // quotes are text like any other
}

func findTable(s *source, head string, options Options) (t *table, err error) {
	firstLine, _, _ := strings.Cut(strings.TrimSpace(head), "\n")
	endsWithGeometry := strings.HasSuffix(strings.TrimSpace(firstLine), ")") || len(firstLine) > headBytes/2
	if len(options.Columns) > 0 {
		t, err = tableWithoutHeader(head, options)
	} else if looksLikeWKT(firstLine) && endsWithGeometry {
		t = newTable('\t', []string{"wkt"}, options)
	} else {
		t, err = findHeader(head, options)
	}
	if err != nil {
		return nil, err
	}
	t.source = s
	if err := t.checkHeader(); err != nil {
		return nil, err
	}
	if t.separator == '\t' && !t.quotedHeader {
		t.literal, err = t.quotesAreText()
	}
	return t, err
}

// newTable names a column without a title by its position.
func newTable(separator rune, titles []string, options Options) *table {
	t := &table{separator: separator, titles: titles, least: filled(titles), bodyLine: 1}
	t.header = make([]cell, len(titles))
	for i, title := range titles {
		t.header[i].name = cmp.Or(cellValue(title), "column"+strconv.Itoa(i+1))
	}
	t.layout = findLayout(t.header, options)
	return t
}

// tableWithoutHeader takes the separator that gives the most of the first rows a position. Columns beyond those that
// the user has named are kept.
func tableWithoutHeader(head string, options Options) (*table, error) {
	titles := slices.Clone(options.Columns)
	var leftOut []int
	for i, title := range titles {
		if title == leftOutTitle {
			titles[i], leftOut = "", append(leftOut, i)
		}
	}
	lines := strings.SplitN(head, "\n", headerLines+1)
	lines = lines[:min(len(lines), headerLines)]
	var best *table
	mostRows := -1
	for _, separator := range separators {
		unnamed := make([]string, max(0, usualWidth(lines, separator)-len(titles)))
		t := newTable(separator, slices.Concat(titles, unnamed), options)
		if t.layout.err != nil {
			return nil, fmt.Errorf("in --columns: %w", t.layout.err)
		}
		t.leftOut = leftOut
		rows := len(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !t.isWholeRow(line) }))
		if rows > mostRows || rows == mostRows && len(t.header) > len(best.header) {
			best, mostRows = t, rows
		}
	}
	return best, nil
}

// usualWidth returns the number of cells that the most lines have.
func usualWidth(lines []string, separator rune) (width int) {
	counts := make(map[int]int)
	for _, line := range lines {
		record, _ := firstRecord(line, separator)
		if separator == '\t' {
			record = strings.Split(line, "\t") // its quotes may be text
		}
		if len(record) > 1 {
			counts[len(record)]++
		}
		if counts[len(record)] > counts[width] {
			width = len(record)
		}
	}
	return width
}

// findHeader looks for the first line that some separator splits into columns that place a row.
func findHeader(head string, options Options) (*table, error) {
	var nearMiss, alone *table // with one axis; with a geometry and nothing else, which may be a title
	var above []int
	text := head
	for line := 1; line <= headerLines && text != ""; line++ {
		first, rest, _ := strings.Cut(text, "\n")
		for _, separator := range separators {
			if isBlank(first) {
				break
			}
			titles, length := firstRecord(text, separator)
			t := newTable(separator, titles, options)
			t.above, t.bodyLine = above, line+1+strings.Count(strings.TrimSuffix(text[:length], "\n"), "\n")
			t.quotedHeader = strings.Contains(first, `"`) && !strings.Contains(strings.Join(titles, ""), `"`)
			switch l := t.layout; {
			case l.placed() && len(titles) > 1:
				return t, nil
			case l.placed() && separator == '\t': // the commas in WKT separate no cells
				alone = cmp.Or(alone, t)
			case l.lon >= 0 || l.lat >= 0:
				nearMiss = cmp.Or(nearMiss, t)
			}
		}
		if !isBlank(strings.Trim(first, separators+"\r")) && !strings.HasPrefix(first, "sep=") {
			above = append(above, line)
		}
		text = rest
	}
	if t := cmp.Or(alone, nearMiss); t != nil {
		return t, nil
	}
	return nil, missingHeader(head, options)
}

// missingHeader tells a file without a header, whose first line has numbers, from one with unknown titles.
func missingHeader(head string, options Options) error {
	first, rest, _ := strings.Cut(strings.TrimSpace(head), "\n")
	if looksLikeJSON(rest) {
		return fmt.Errorf("the first line, %.60q, is not JSON, but the next is; remove it", strings.TrimSpace(first))
	}
	var cells []string
	for _, separator := range separators {
		if record, _ := firstRecord(first, separator); len(record) > len(cells) {
			cells = record
		}
	}
	isData := func(text string) bool {
		return isNumber(strings.Replace(strings.TrimSpace(text), ",", ".", 1)) || looksLikeWKT(text)
	}
	if slices.ContainsFunc(cells, isData) {
		return fmt.Errorf("found no header: the first line, %.60q, is data; give titles to its %d columns in order, "+
			"as in --columns id,name,lat,lon", strings.TrimSpace(first), len(cells))
	}
	if options.Geometry != "" {
		return fmt.Errorf("found no header with the column %q that --geometry names", options.Geometry)
	}
	return fmt.Errorf("found no header with a longitude column (%s) and a latitude column (%s), separated by commas, "+
		"semicolons, tabs or bars; the first line is %.60q; "+
		"name the columns with --lon and --lat, or one of WKT with --geometry",
		strings.Join(longitude.titles(options.Lon), ", "), strings.Join(latitude.titles(options.Lat), ", "),
		strings.TrimSpace(first))
}

func (t *table) checkHeader() error {
	seen := make(map[string]bool)
	for _, c := range t.header {
		if seen[c.name] {
			return fmt.Errorf("the header has two columns named %.40q", c.name)
		}
		seen[c.name] = true
	}
	if t.layout.err != nil {
		return fmt.Errorf("in the header: %w", t.layout.err)
	}
	return nil
}

func (t *table) describe() string {
	if len(t.header) == 1 {
		return "WKT"
	}
	format := map[rune]string{',': "CSV", ';': "CSV with semicolons", '\t': "TSV", '|': "CSV with bars"}[t.separator]
	if t.literal {
		format += " whose quotes are text"
	}
	return format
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

func (t *table) fits(record []string) bool {
	return len(record) >= t.least && filled(record) <= len(t.header)
}

// isWholeRow reports whether a line by itself has the header's cells and a position, with its quotes as text or not.
func (t *table) isWholeRow(line string) bool {
	quoted, _ := firstRecord(line, t.separator)
	return slices.ContainsFunc([][]string{t.split(line), quoted}, func(record []string) bool {
		value := func(at int) string {
			if at < 0 || at >= len(record) {
				return ""
			}
			return strings.Trim(record[at], "\" \r\n")
		}
		_, _, err := point{lon: value(t.layout.lon), lat: value(t.layout.lat)}.degrees()
		return t.fits(record) && (err == nil || looksLikeGeometry(value(t.layout.geometry)))
	})
}

// rows skips empty rows, and repeats of the header as joined files have them.
func (t *table) rows(notes *notes, yield func(row) bool) error {
	for _, line := range t.above {
		notes.leaveOut(line, "text above the header")
	}
	cells := slices.Clone(t.header)
	return t.records(func(r record) bool {
		if r.err != nil {
			return yield(row{line: r.line, err: r.err})
		}
		width := filled(r.cells)
		if width == 0 || slices.Equal(r.cells, t.titles) {
			return true
		}
		if !t.fits(r.cells) {
			err := fmt.Errorf("it has %d cells, but the header has %d", len(r.cells), len(cells))
			return yield(row{line: r.line, err: err})
		}
		for i := range cells {
			cells[i].value = ""
			if i < width {
				cells[i].value = cellValue(r.cells[i])
			}
		}
		for _, i := range t.leftOut {
			if cells[i].value != "" {
				cells[i].value = ""
				notes.leaveOut(r.line, "cells that --columns marks with -")
			}
		}
		return yield(row{line: r.line, cells: cells})
	})
}
