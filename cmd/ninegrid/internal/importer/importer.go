// Package importer reads places from CSV, TSV, JSON Lines and GeoJSON, and stores them in a geo key. A whole file is
// read and checked before anything is sent.
package importer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Options says how to read a file. The zero value suits most.
type Options struct {
	ID, Lon, Lat string // column names, in place of the usual ones
	NumberRows   bool   // name members 1, 2, 3 and so on
	Encoding     string // empty for UTF-8
}

// Member is a good row.
type Member struct {
	Line     int
	Name     string
	Lon, Lat float64
	Fields   []string // names and values in turn
}

// Fence is a good row that holds a polygon.
type Fence struct {
	Line     int
	Name     string
	Geometry string // GeoJSON
}

// BadRow is a row that cannot be imported.
type BadRow struct {
	Line  int
	Cause error
}

// File is what a file holds.
type File struct {
	Members  []Member
	Fences   []Fence
	Bad      []BadRow
	Notes    []string // of what is imported, but perhaps not as meant
	IDColumn string   // where the members' names came from; empty if the rows were numbered
}

// row is a record of any format. Its cells are valid only until the next row.
type row struct {
	line  int
	item  int // its number in an array, if it shares its line with the one before
	cells []cell
	point *[2]string // longitude and latitude, if the format keeps them apart from the cells
	area  string     // a polygon's GeoJSON, in place of a position
	err   error
}

type cell struct{ name, value string }

// Read reads a file, telling its format by its content. The error is for a fault of the whole file.
func Read(r io.Reader, options Options) (*File, error) {
	text, err := decode(r, options.Encoding)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the file is empty")
	}
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n") // lines as Excel for Mac ends them
	}
	columns := newColumns(options)
	var rows iter.Seq[row]
	if looksLikeJSON(text) {
		rows, err = jsonRows(text)
	} else {
		rows, err = delimitedRows(text, columns)
	}
	if err != nil {
		return nil, err
	}
	id, err := chooseID(rows, options)
	if err != nil {
		return nil, err
	}
	return collect(rows, columns, id, options.ID != "" || options.NumberRows), nil
}

func decode(r io.Reader, name string) (string, error) {
	from := encoding.Nop
	if name != "" {
		var err error
		from, err = htmlindex.Get(name)
		if err != nil {
			return "", fmt.Errorf("unknown encoding %q; some known ones are windows-1252, utf-16le and gbk", name)
		}
	}
	if from == unicode.UTF8 {
		from = encoding.Nop // the decoder would replace bad bytes in silence
	}
	data, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(from.NewDecoder())))
	if err != nil {
		return "", err
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if bytes.IndexByte(line, 0) >= 0 {
			return "", fmt.Errorf("line %d has a NUL byte; if the file is UTF-16, say --encoding utf-16le", number)
		} else if !utf8.Valid(line) {
			return "", fmt.Errorf("line %d is not UTF-8 text; name the file's encoding, as in --encoding windows-1252",
				number)
		}
	}
	return string(data), nil
}
