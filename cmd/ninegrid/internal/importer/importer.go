// Package importer reads points, lines and polygons from CSV, TSV, JSON, GeoJSON, WKT and GPX, and stores them in a geo
// key. A file is read more than once: first to check it, and then to send it. Between the passes only a hash of each
// name stays in memory.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
)

// Options says how to read a file. The zero value suits most.
type Options struct {
	ID, Lon, Lat, Geometry string   // column names, in place of the usual ones
	Columns                []string // the titles for a table that has no header; "-" leaves a column out
	NumberRows             bool     // name rows 1, 2, 3 and so on
	Encoding               string   // empty for UTF-8
}

// A Place is a member or a fence, or else a bad row.
type Place struct {
	Line     int
	Name     string
	Lon, Lat float64
	Shape    string   // a fence's GeoJSON; empty for a member
	Fields   []string // names and values in turn
	Err      error    // why the row is bad; only Line is set with it
}

// A Column is a column or a property, and what import makes of it.
type Column struct {
	Title string
	Role  Role
}

// A File is a file that has been checked. It must be closed.
type File struct {
	Format               string // in words
	Members, Fences, Bad int
	Columns              []Column // in order of appearance
	Notes                []string // of what is left out, or imported but perhaps not as meant

	source       *source
	options      Options
	rows         rowReader
	longestShape int // in bytes
	learned
}

// learned is what one pass over the file finds out for the next.
type learned struct {
	requiredName [kinds]string   // the column that names some rows of the kind, so that one without a name is bad
	repeated     []uint64        // the sorted hashes that more than one name has
	commaColumns map[string]bool // the fields whose decimal commas become points
	totalsRow    int             // the number of a row that only adds up the others, or 0
}

// A rowReader reads the file from its start. Its error is for a fault of the whole file.
type rowReader func(notes *notes, yield func(row) bool) error

// row is a record of any format. Its cells are valid only until the next row.
type row struct {
	line     int
	item     int // its number in an array, if it shares its line with the one before
	cells    []cell
	geometry *geometry // if the format keeps it apart from the cells
	byID     bool      // a shape is named by its id even though it has a name
	fallback string    // its name if no cell has one, in a format where names are optional
	err      error
}

type cell struct{ name, value string }

// Open checks a file, telling its format by its content. The error is for a fault of the whole file. A regular file
// must stay open and unchanged until Close; any other input is copied.
func Open(r io.Reader, options Options) (*File, error) {
	source, err := newSource(r, options.Encoding)
	if err != nil {
		return nil, err
	}
	f := &File{source: source, options: options}
	if err := f.check(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Close removes the copy of the input, if there is one.
func (f *File) Close() error { return f.source.close() }

func (f *File) check() error {
	if err := f.chooseFormat(); err != nil {
		return err
	}
	first := f.newPass()
	first.hashes = new(nameHashes)
	found, err := first.survey()
	if err != nil {
		return err
	}
	if f.options.ID != "" && first.nameColumn == [kinds]string{} && first.unnamed != [kinds]int{} {
		return fmt.Errorf("no row has a value in the column %q that --id names", f.options.ID)
	}
	f.repeated, first.hashes = first.hashes.repeated(), nil
	f.totalsRow = found.totals.row()
	recount := len(f.repeated) > 0 || f.totalsRow != 0
	for kind := range kinds {
		f.requiredName[kind] = cmp.Or(f.options.ID, first.nameColumn[kind])
		recount = recount || f.requiredName[kind] != "" && first.unnamed[kind] > 0
	}
	if recount { // some rows that seemed good are not
		found, err = f.newPass().survey()
		if err != nil {
			return err
		}
	}
	f.Members, f.Fences, f.Bad, f.Columns = found.members, found.fences, found.bad, found.columns
	f.commaColumns, f.Notes, f.longestShape = found.commaColumns, found.notes, found.longestShape
	return nil
}

func (f *File) chooseFormat() error {
	head, err := f.source.head()
	if err != nil {
		return err
	}
	if looksLikeXML(head) {
		f.Format, f.rows = "GPX", f.source.gpxRows // XML declares its own encoding
	} else if err := f.source.checkHead(head); err != nil {
		return err
	} else if looksLikeJSON(head) {
		f.Format, f.rows = f.source.jsonReader(head)
	} else {
		t, err := findTable(f.source, head, f.options)
		if err != nil {
			return err
		}
		f.Format, f.rows = t.describe(), t.rows
		return nil
	}
	if len(f.options.Columns) > 0 {
		return fmt.Errorf("--columns is for CSV and TSV, and this file is %s", f.Format)
	}
	return nil
}

// Each reads the file again, and yields its members, fences and bad rows in order until yield returns false.
func (f *File) Each(yield func(Place) bool) error { return f.newPass().run(yield) }
