package exporter

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/sheet"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/relation"
	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// entries lists a stream up to the entry that is last at the start, so that it ends however fast the stream grows.
func (s *source) entries() table {
	return table{[]string{"id"}, func(yield func(record) error) error {
		last, err := s.do("XREVRANGE", s.key, "+", "-", "COUNT", "1")
		if err != nil || len(last.Elems) == 0 {
			return err
		}
		for id, end := "0-0", last.Elems[0].Elems[0].Text; id != end; {
			page, err := s.do("XRANGE", s.key, "("+id, end, "COUNT", strconv.Itoa(pageRows))
			if err != nil || len(page.Elems) == 0 {
				return err
			}
			for _, entry := range page.Elems {
				id = entry.Elems[0].Text
				if err := yield(record{cells: entryRow(id, entry.Elems[1].Strings())}); err != nil {
					return err
				}
			}
		}
		return nil
	}}
}

// entryRow numbers a field that an entry repeats: tag, tag:2.
func entryRow(id string, fields []string) []cell {
	row, uses := []cell{{"id", id, false}}, map[string]int{}
	for pair := range slices.Chunk(fields, 2) {
		name := sheet.Column(pair[0], "id")
		column := name
		for uses[column] > 0 {
			uses[name]++
			column = name + ":" + strconv.Itoa(uses[name])
		}
		uses[column] = 1
		row = append(row, cell{column, pair[1], false})
	}
	return row
}

// edges lists a relation from one DUMP, since no command lists its nodes.
func (s *source) edges() table {
	return table{[]string{"from", "to", "time"}, func(yield func(record) error) error {
		payload, err := s.do("DUMP", s.key)
		if err != nil {
			return err
		}
		value, err := engine.New(engine.Options{Types: []*engine.Type{relation.Type}}).Undump([]byte(payload.Text))
		if err != nil {
			return fmt.Errorf("reading the relation: %w", err)
		}
		edges := value.(*relation.Relation)
		for _, from := range slices.Sorted(edges.Nodes) {
			list := edges.List([]byte(from), relation.Out)
			list.Each(0, func(e relation.Edge) bool {
				row := []cell{{"from", from, false}, {"to", string(e.Name()), false}, integer("time", e.Time)}
				err = yield(record{cells: row})
				return err == nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	}}
}

func integer(column string, n int64) cell { return cell{column, strconv.FormatInt(n, 10), true} }

// double is text if it is infinite, which JSON has no number for.
func double(column string, v resp.Value) cell {
	f, err := strconv.ParseFloat(v.Text, 64)
	return cell{column, v.Text, err == nil && !math.IsInf(f, 0) && !math.IsNaN(f)}
}

// totals lists a statistic by period and by all its dimensions.
func (s *source) totals(options Options) (table, error) {
	reply, err := s.do("STAT.INFO", s.key)
	info := endpoint.Fields(reply)
	zone, zoneErr := time.LoadLocation(info["zone"].Text)
	if err := cmp.Or(err, zoneErr); err != nil {
		return table{}, err
	}
	from, fromErr := parseBound("--from", options.From, "-", zone)
	to, toErr := parseBound("--to", options.To, "+", zone)
	if err := errors.Join(fromErr, toErr); err != nil {
		return table{}, err
	}
	dims, figures, columns := info["dims"].Strings(), []string{"count", "sum", "min", "max"}, []string{"start"}
	for _, dim := range dims {
		columns = append(columns, sheet.Column(dim, append(figures, "start")...))
	}
	query := append([]string{
		"STAT.QUERY", s.key, from, to, "BY", cmp.Or(options.Period, "day"), "GROUPBY", strconv.Itoa(len(dims)),
	}, dims...)
	return table{slices.Concat(columns, figures), func(yield func(record) error) error {
		totals, err := s.do(query...)
		for i := 0; i < len(totals.Elems) && err == nil; i++ {
			t := totals.Elems[i].Elems
			row := []cell{{"start", time.UnixMilli(t[0].Int).In(zone).Format(time.RFC3339), false}}
			for j, value := range t[1].Strings() {
				row = append(row, cell{columns[1+j], value, false})
			}
			row = append(row, integer("count", t[2].Int), double("sum", t[3]), double("min", t[4]), double("max", t[5]))
			err = yield(record{cells: row})
		}
		return err
	}}, nil
}

// parseBound turns a flag's time into an argument of STAT.QUERY.
func parseBound(flag, text, open string, zone *time.Location) (string, error) {
	if text == "" {
		return open, nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02T15:04", time.RFC3339} {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return strconv.FormatInt(t.UnixMilli(), 10), nil
		}
	}
	return "", fmt.Errorf("%s %q is not like 2026-03-01, 2026-03-01T14:30 or 2026-03-01T14:30:00+01:00", flag, text)
}
