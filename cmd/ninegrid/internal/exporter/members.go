package exporter

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/sheet"
	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const pageRows = 1000

// reservedTitles are the titles that mean something to import in a geo key's row.
var reservedTitles = []string{"id", "lon", "lng", "long", "longitude", "lat", "latitude", "geometry"}

// geoKey lists the members and then the fences, each in order of name. One that exists throughout appears once.
func (s *source) geoKey(options Options) table {
	return table{[]string{"id", "lon", "lat"}, func(yield func(record) error) error {
		if err := s.members(yield); err != nil || options.NoFences {
			return err
		}
		return s.fences(options.Format, yield)
	}}
}

func (s *source) members(yield func(record) error) error {
	names, err := s.memberNames()
	if err != nil {
		return err
	}
	for page := range slices.Chunk(names, pageRows) {
		commands := make([][]string, len(page))
		for i, name := range page {
			commands[i] = []string{"GEOGET", s.key, name}
		}
		replies, err := endpoint.Batch(s.ctx, s.client, commands)
		for i := 0; i < len(replies) && err == nil; i++ {
			if err = replies[i].Err(); err != nil {
				err = fmt.Errorf("member %.40q: %w", page[i], err)
			} else if replies[i].Kind != resp.KindNull {
				err = yield(record{cells: s.memberRow(page[i], endpoint.Fields(replies[i]))})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *source) memberNames() (names []string, err error) {
	for cursor, more := "0", true; more; more = cursor != "0" {
		page, err := s.do("ZSCAN", s.key, cursor, "COUNT", strconv.Itoa(pageRows))
		if err != nil {
			return nil, err
		}
		for pair := range slices.Chunk(page.Elems[1].Elems, 2) {
			names = append(names, pair[0].Text)
		}
		cursor = page.Elems[0].Text
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (s *source) memberRow(name string, member map[string]resp.Value) []cell {
	row := []cell{{"id", name, false}, {"lon", member["lon"].Text, true}, {"lat", member["lat"].Text, true}}
	for pair := range slices.Chunk(member["fields"].Strings(), 2) {
		row = append(row, cell{sheet.Column(pair[0], reservedTitles...), pair[1], false})
	}
	s.countInexact(row)
	return row
}

func (s *source) countInexact(cells []cell) {
	for _, c := range cells {
		if !survivesCSV(c.column) || !survivesCSV(c.text) {
			s.outcome.Inexact++
		}
	}
}

func survivesCSV(text string) bool {
	text = sheet.Guard(text)
	return text != "" && text == strings.TrimSpace(text) &&
		!strings.Contains(text, "\r\n") && !strings.Contains(text, "\x00")
}
