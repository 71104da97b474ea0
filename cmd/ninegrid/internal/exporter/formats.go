package exporter

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"maps"
	"slices"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/sheet"
)

// writeCSV holds all rows, because the header needs the columns of each. Those that vary are in order of name.
// Errors in writing are left for w's Flush, here and below.
func writeCSV(w *bufio.Writer, t table) error {
	var rows [][]cell
	place := map[string]int{}
	if err := t.rows(func(row []cell) error {
		for _, c := range row[len(t.fixed):] {
			place[c.column] = 0
		}
		rows = append(rows, row)
		return nil
	}); err != nil {
		return err
	}
	record := append(slices.Clone(t.fixed), slices.Sorted(maps.Keys(place))...)
	for i, column := range record {
		place[column], record[i] = i, sheet.Guard(column)
	}
	out := csv.NewWriter(w)
	defer out.Flush()
	_ = out.Write(record)
	for _, row := range rows {
		clear(record)
		for _, c := range row {
			record[place[c.column]] = sheet.Guard(c.text)
		}
		_ = out.Write(record)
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
		if c.number {
			b = append(b, c.text...)
		} else {
			b = appendText(b, c.text)
		}
	}
	return append(b, '}')
}

func writeJSONLines(w *bufio.Writer, t table) error {
	return t.rows(func(row []cell) error {
		_, err := w.Write(append(appendObject(w.AvailableBuffer(), row), '\n'))
		return err
	})
}

// writeGeoJSON takes the table of a geo key.
func writeGeoJSON(w *bufio.Writer, t table) error {
	_, _ = w.WriteString(`{"type":"FeatureCollection","features":[`)
	separator := "\n"
	if err := t.rows(func(row []cell) error {
		name, lon, lat, fields := row[0].text, row[1].text, row[2].text, row[3:]
		b := appendText(append(w.AvailableBuffer(), separator+`{"type":"Feature","id":`...), name)
		b = append(b, `,"geometry":{"type":"Point","coordinates":[`+lon+","+lat+`]},"properties":`...)
		separator = ",\n"
		_, err := w.Write(append(appendObject(b, fields), '}'))
		return err
	}); err != nil {
		return err
	}
	_, err := w.WriteString("\n]}\n")
	return err
}
