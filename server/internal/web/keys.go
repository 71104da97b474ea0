package web

import (
	"cmp"
	"strings"
)

const (
	maxListedKeys = 200
	// scanRounds bounds the work of one request, in SCANs of a thousand keys.
	scanRounds = 50
)

type keyRow struct {
	Name name   `json:"name"`
	Kind string `json:"kind"`
	// Size counts Units. The unit is singular, and empty if the user may not ask for the size.
	Size int64  `json:"size"`
	Unit string `json:"unit"`
}

type keyList struct {
	Keys []keyRow `json:"keys"`
	// Cursor continues the search, and is "0" at its end.
	Cursor string `json:"cursor"`
	// Full says that keys were left out for want of room.
	Full bool `json:"full"`
}

// listKeys searches a part of the database, for keys of one type if that is given. The page asks again with the cursor.
func listKeys(r *request) keyList {
	list, seen := keyList{Keys: []keyRow{}, Cursor: cmp.Or(r.query.Get("cursor"), "0")}, map[string]bool{}
	consider := func(key string) {
		if seen[key] || list.Full {
			return
		}
		row, visible := describeKey(r, key)
		list.Full = visible && len(list.Keys) == maxListedKeys
		if visible && !list.Full {
			list.Keys, seen[key] = append(list.Keys, row), true
		}
	}
	text := r.query.Get("match")
	if text != "" {
		consider(text) // an exact name needs no SCAN
	}
	options := []string{"MATCH", patternFor(text), "COUNT", "1000"}
	if kind := r.query.Get("type"); kind != "" {
		options = append(options, "TYPE", kind)
	}
	for range scanRounds {
		page, ok := r.try(append([]string{"SCAN", list.Cursor}, options...)...)
		if !ok {
			list.Cursor = "0"
			break
		}
		for _, key := range page.Elems[1].Strings() {
			consider(key)
		}
		list.Cursor = page.Elems[0].Text
		if list.Cursor == "0" || list.Full {
			break
		}
	}
	return list
}

// patternFor takes text with a * or a ? as a pattern, and any other as a part of a name.
func patternFor(text string) string {
	if strings.ContainsAny(text, "*?") {
		return text
	}
	return "*" + strings.NewReplacer(`\`, `\\`, `[`, `\[`).Replace(text) + "*"
}

// describeKey hides a key that the user may not read, whose name SCAN would show.
func describeKey(r *request, key string) (row keyRow, visible bool) {
	row = keyRow{Name: nameOf(key), Kind: "none"}
	if !r.session.MayRead(key) {
		return row, false
	}
	if kind, ok := r.try("TYPE", key); ok {
		row.Kind = kind.Text
	}
	if row.Kind == "none" {
		return row, false
	}
	if row.Kind == "zset" {
		if encoding, _ := r.try("OBJECT", "ENCODING", key); encoding.Text == "geoindex" {
			row.Kind = "geo"
		}
	}
	kind := kindNamed(row.Kind)
	if size, ok := r.try(append(strings.Fields(kind.measure), key)...); ok {
		row.Size, row.Unit = size.Int, kind.unit
		if kind.sizeField != "" {
			row.Size = fieldsOf(size)[kind.sizeField].Int
		}
	}
	return row, true
}

// An openedKey has the kind "none" if it is missing.
type openedKey struct {
	keyRow
	// TTL is in milliseconds, and negative for none.
	TTL int64 `json:"ttl"`
}

func openKey(r *request) openedKey {
	ttl := r.do("PTTL", r.key())
	r.requireKey()
	row, _ := describeKey(r, r.key())
	return openedKey{row, ttl.Int}
}
