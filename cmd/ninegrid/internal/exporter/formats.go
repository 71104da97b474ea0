package exporter

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/sheet"
)

// writeCSV holds all rows, because the header needs the columns of each. Those that vary are in order of name.
// Errors in writing are left for w's Flush, here and below.
func writeCSV(w *bufio.Writer, t table) error {
	var rows [][]cell
	place := map[string]int{}
	if err := t.rows(func(row record) error {
		for _, c := range row.cells[len(t.fixed):] {
			place[c.column] = 0
		}
		rows = append(rows, row.cells)
		return nil
	}); err != nil {
		return err
	}
	line := append(slices.Clone(t.fixed), slices.Sorted(maps.Keys(place))...)
	for i, column := range line {
		place[column], line[i] = i, sheet.Guard(column)
	}
	out := csv.NewWriter(w)
	defer out.Flush()
	_ = out.Write(line)
	for _, row := range rows {
		clear(line)
		for _, c := range row {
			line[place[c.column]] = sheet.Guard(c.text)
		}
		_ = out.Write(line)
	}
	return nil
}

func appendText(b []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return append(b, quoted...)
}

// appendObject keeps the order of the cells, which a map would lose.
func appendObject(b []byte, cells []cell) []byte {
	b = append(b, '{')
	for i, c := range cells {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(appendText(b, c.column), ':')
		if c.isJSON {
			b = append(b, c.text...)
		} else {
			b = appendText(b, c.text)
		}
	}
	return append(b, '}')
}

// writeJSONLines writes a fence as a GeoJSON feature.
func writeJSONLines(w *bufio.Writer, t table) error {
	return t.rows(func(row record) error {
		b := w.AvailableBuffer()
		if row.fence != nil {
			b = row.fence.appendFeature(b)
		} else {
			b = appendObject(b, row.cells)
		}
		_, err := w.Write(append(b, '\n'))
		return err
	})
}

// writeGeoJSON takes the table of a geo key.
func writeGeoJSON(w *bufio.Writer, t table) error {
	_, _ = w.WriteString(`{"type":"FeatureCollection","features":[`)
	separator := "\n"
	if err := t.rows(func(row record) error {
		b := append(w.AvailableBuffer(), separator...)
		if row.fence != nil {
			b = row.fence.appendFeature(b)
		} else {
			b = appendPoint(b, row.cells)
		}
		separator = ",\n"
		_, err := w.Write(b)
		return err
	}); err != nil {
		return err
	}
	_, err := w.WriteString("\n]}\n")
	return err
}

// appendPoint writes a member's row as a feature. An altitude is its third coordinate.
func appendPoint(b []byte, row []cell) []byte {
	name, position, fields := row[0].text, row[1].text+","+row[2].text, row[3:]
	altitude := slices.IndexFunc(fields, func(c cell) bool { return c.column == sheet.Altitude && isNumber(c.text) })
	if altitude >= 0 {
		position += "," + fields[altitude].text
		fields = slices.Delete(fields, altitude, altitude+1)
	}
	b = appendText(append(b, `{"type":"Feature","id":`...), name)
	b = append(b, `,"geometry":{"type":"Point","coordinates":[`+position+`]},"properties":`...)
	return append(appendProperties(b, fields), '}')
}

// appendProperties writes a field as a JSON value other than a string if import would read that back as the same text.
func appendProperties(b []byte, fields []cell) []byte {
	for i, c := range fields {
		isNested := strings.IndexAny(c.text, "[{") == 0 && json.Valid([]byte(c.text)) &&
			gjson.Get(c.text, "@ugly").Raw == c.text
		fields[i].isJSON = isNested || c.text == "true" || c.text == "false" || isNumber(c.text)
	}
	return appendObject(b, fields)
}

// isNumber reports whether a program that reads text as a double would write the same text again. That leaves 007,
// 7.50 and most 19-digit ids as text.
func isNumber(text string) bool {
	n, err := strconv.ParseFloat(text, 64)
	return err == nil && !math.IsNaN(n) && !math.IsInf(n, 0) && text != "-0" &&
		strconv.FormatFloat(n, 'f', -1, 64) == text
}
