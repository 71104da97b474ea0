package web

import (
	"cmp"
	"slices"
	"strings"
)

const (
	maxListedKeys = 200
	// scanRounds bounds the work of one listing, in SCANs of a thousand keys.
	scanRounds = 50
)

type keyRow struct {
	Name name   `json:"name"`
	Kind string `json:"kind"`
	// Size is in the kind's own unit, or -1 if unknown.
	Size int64 `json:"size"`
}

type keyList struct {
	Keys []keyRow `json:"keys"`
	More bool     `json:"more"`
}

// listKeys puts the kinds that can be drawn first, so that a mass of other keys does not crowd them out.
func listKeys(r *request) keyList {
	list, seen := keyList{Keys: []keyRow{}}, map[string]bool{}
	consider := func(key string) {
		if !seen[key] && len(list.Keys) < maxListedKeys {
			if row, visible := describeKey(r, key); visible {
				list.Keys, seen[key] = append(list.Keys, row), true
			}
		}
	}
	pattern := cmp.Or(r.query.Get("match"), "*")
	consider(pattern) // an exact name needs no SCAN
	for _, filter := range [][]string{{"TYPE", "grid"}, {"TYPE", "zset"}, nil} {
		cursor := "0"
		for round := 0; round < scanRounds && len(list.Keys) < maxListedKeys; round++ {
			page, ok := r.try(append([]string{"SCAN", cursor, "MATCH", pattern, "COUNT", "1000"}, filter...)...)
			if !ok {
				break
			}
			for _, key := range page.Elems[1].Strings() {
				consider(key)
			}
			cursor = page.Elems[0].Text
			if cursor == "0" {
				break
			}
		}
		list.More = cursor != "0" || len(list.Keys) == maxListedKeys
	}
	rank := func(row keyRow) int { return -slices.Index([]string{"grid", "geo"}, row.Kind) }
	slices.SortFunc(list.Keys, func(a, b keyRow) int {
		return cmp.Or(rank(a)-rank(b), strings.Compare(a.Name.Text, b.Name.Text))
	})
	return list
}

// describeKey hides a key that the user may not read, whose name SCAN would show.
func describeKey(r *request, key string) (row keyRow, visible bool) {
	if !r.session.MayRead(key) {
		return row, false
	}
	kind, ok := r.try("TYPE", key)
	if !ok || kind.Text == "none" {
		return row, false
	}
	row = keyRow{Name: nameOf(key), Kind: kind.Text, Size: -1}
	measure := map[string]string{
		"string": "STRLEN", "hash": "HLEN", "list": "LLEN", "set": "SCARD", "zset": "ZCARD", "stream": "XLEN",
		"board": "RANK.COUNT", "grid": "GRID.INFO",
	}[row.Kind]
	if measure == "" {
		return row, true
	}
	if size, ok := r.try(measure, key); ok && row.Kind == "grid" {
		row.Size = fieldsOf(size)["entities"].Int
	} else if ok {
		row.Size = size.Int
	}
	if row.Kind == "zset" {
		if encoding, _ := r.try("OBJECT", "ENCODING", key); encoding.Text == "geoindex" {
			row.Kind = "geo"
		}
	}
	return row, true
}
