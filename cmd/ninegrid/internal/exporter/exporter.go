// Package exporter writes a geo key, a stream, a relation or a statistic as CSV, JSON Lines or GeoJSON.
package exporter

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A Format is a kind of file.
type Format string

// The formats.
const (
	CSV       Format = "csv"
	JSONLines Format = "jsonl"
	GeoJSON   Format = "geojson"
)

// Options says what to write.
type Options struct {
	Format Format
	// Period, From and To choose a statistic's rows, and are empty for their defaults.
	Period, From, To string
	NoFences         bool // write only a geo key's members
}

// Outcome is what was written.
type Outcome struct {
	Rows int
	// Fences counts the rows that are fences.
	Fences int
	// Inexact counts the texts of a geo key that import will trim or leave out.
	Inexact int
}

// A cell is one value of a row. If isJSON is set, a JSON file has its text without quotes.
type cell struct {
	column, text string
	isJSON       bool
}

// A record is a row.
type record struct {
	cells []cell
	fence *fence // if it is one; the cells are then for CSV
}

func (r record) name() string {
	if r.fence != nil {
		return r.fence.name
	}
	return r.cells[0].text
}

// A table is a key as rows. Each row starts with the fixed columns; any others follow.
type table struct {
	fixed []string
	rows  func(yield func(record) error) error
}

// A source is a key on a server.
type source struct {
	ctx     context.Context
	client  *resp.Client
	key     string
	outcome Outcome
}

func (s *source) do(command ...string) (resp.Value, error) {
	return endpoint.Do(s.ctx, s.client, command...)
}

// Write reads a key and writes it to w.
func Write(ctx context.Context, c *resp.Client, key string, options Options, w io.Writer) (Outcome, error) {
	write, known := map[Format]func(*bufio.Writer, table) error{
		CSV: writeCSV, JSONLines: writeJSONLines, GeoJSON: writeGeoJSON,
	}[options.Format]
	if !known {
		return Outcome{}, fmt.Errorf("the format %q is not csv, jsonl or geojson", options.Format)
	}
	s := &source{ctx: ctx, client: c, key: key}
	t, err := s.open(options)
	if err != nil {
		return Outcome{}, err
	}
	out := bufio.NewWriter(w)
	if err := write(out, s.checked(t)); err != nil {
		return s.outcome, err
	}
	return s.outcome, out.Flush()
}

func (s *source) open(options Options) (table, error) {
	kind, err := s.do("TYPE", s.key)
	switch {
	case err != nil:
		return table{}, err
	case kind.Text == "none":
		return table{}, fmt.Errorf("there is no key %q", s.key)
	case kind.Text != "stat" && options.Period+options.From+options.To != "":
		return table{}, errors.New("--by, --from and --to are for statistics")
	case kind.Text == "zset":
		return s.geoKey(options), nil
	case options.Format == GeoJSON:
		return table{}, fmt.Errorf("only a geo key can be written as GeoJSON, and %q is a %s", s.key, kind.Text)
	case kind.Text == "stream":
		return s.entries(), nil
	case kind.Text == "relation":
		return s.edges(), nil
	case kind.Text == "stat":
		return s.totals(options)
	}
	return table{}, fmt.Errorf("%q is a %s, not a geo key, stream, relation or statistic", s.key, kind.Text)
}

// checked counts rows, and refuses bytes that a text file would change.
func (s *source) checked(t table) table {
	return table{t.fixed, func(yield func(record) error) error {
		return t.rows(func(row record) error {
			for _, c := range row.cells {
				if !utf8.ValidString(c.column) || !utf8.ValidString(c.text) {
					return fmt.Errorf("%.40q in the row of %.40q is not UTF-8 text", c.column, row.name())
				}
			}
			s.outcome.Rows++
			return yield(row)
		})
	}}
}
