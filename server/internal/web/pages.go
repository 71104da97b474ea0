package web

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/cache"
	"github.com/ninegrid/ninegrid/engine/relation"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	pageRows  = 50
	pageBytes = 4096
	// maxCopied bounds a value that can only be read by copying it whole.
	maxCopied = 8 << 20
)

// A kind says how to measure a type of key, and how to read a page of it.
type kind struct {
	// measure is the command that gives the size, alone or in a map under sizeField.
	measure, sizeField, unit string
	read                     func(*request) page
}

func kindNamed(name string) kind {
	byMemory := func(read func(*request) page) kind { return kind{"MEMORY USAGE", "", "byte", read} }
	known, found := map[string]kind{
		"string":   {"STRLEN", "", "byte", stringPage},
		"hash":     {"HLEN", "", "field", func(r *request) page { return scanPage(r, "HSCAN", "Field", "Value") }},
		"set":      {"SCARD", "", "member", func(r *request) page { return scanPage(r, "SSCAN", "Member") }},
		"list":     {"LLEN", "", "element", listPage},
		"zset":     {"ZCARD", "", "member", sortedSetPage},
		"geo":      {"ZCARD", "", "member", geoPage},
		"stream":   {"XLEN", "", "entry", streamPage},
		"board":    {"RANK.COUNT", "", "member", boardPage},
		"grid":     {"GRID.INFO", "entities", "entity", gridPage},
		"stat":     {"STAT.INFO", "count", "amount", statisticPage},
		"cache":    byMemory(cachePage),
		"relation": byMemory(relationPage),
	}[name]
	if !found {
		return byMemory(func(*request) page { return page{Note: "The console cannot show this type."} })
	}
	return known
}

// A page is a part of a key's value, as a table.
type page struct {
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
	// Next is the cursor of the following page, and empty on the last.
	Next string `json:"next"`
	Note string `json:"note"`
}

func readPage(r *request) page {
	r.requireKey()
	row, exists := describeKey(r, r.key())
	if !exists {
		return page{}
	}
	return kindNamed(row.Kind).read(r)
}

// pageOf takes items from the request's offset on. One item more than a page holds shows that another follows.
func pageOf[T any](r *request, items []T, row func(index int, item T) []string, columns ...string) page {
	p, first := page{Columns: columns}, r.offset()
	if len(items) > pageRows {
		items, p.Next = items[:pageRows], strconv.Itoa(first+pageRows)
	}
	for i, item := range items {
		p.Rows = append(p.Rows, row(first+i, item))
	}
	return p
}

// fromOffset drops the items of earlier pages.
func fromOffset[T any](r *request, items []T) []T { return items[min(r.offset(), len(items)):] }

// indexRange runs a command that takes a first and a last index.
func indexRange(r *request, command string, options ...string) []resp.Value {
	words := []string{command, r.key(), strconv.Itoa(r.offset()), strconv.Itoa(r.offset() + pageRows)}
	return r.do(append(words, options...)...).Elems
}

func limitOf(r *request) []string {
	return []string{"LIMIT", strconv.Itoa(r.offset()), strconv.Itoa(pageRows + 1)}
}

func textsOf(values []resp.Value) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = shownValue(v.Text)
	}
	return texts
}

func spellFields(pairs [][2]string) string {
	lines := make([]string, len(pairs))
	for i, pair := range pairs {
		lines[i] = pair[0] + ": " + pair[1]
	}
	return strings.Join(lines, "\n")
}

func spellTime(millis int64) string { return time.UnixMilli(millis).UTC().Format(time.DateTime) }

func stringPage(r *request) page {
	return textPage(r, r.do("GETRANGE", r.key(), strconv.Itoa(r.offset()), strconv.Itoa(r.offset()+pageBytes)).Text)
}

// textPage takes a value from the request's offset on, and ends the page between two characters.
func textPage(r *request, text string) page {
	p := page{Columns: []string{"Offset", "Value"}}
	if len(text) > pageBytes {
		end := pageBytes
		for end > pageBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		text, p.Next = text[:end], strconv.Itoa(r.offset()+end)
	}
	if !utf8.ValidString(text) {
		text = resp.Quote(text)
	}
	p.Rows = [][]string{{strconv.Itoa(r.offset()), text}}
	return p
}

func scanPage(r *request, command string, columns ...string) page {
	p := page{Columns: columns}
	reply := r.do(command, r.key(), cmp.Or(r.query.Get("cursor"), "0"), "COUNT", strconv.Itoa(pageRows))
	if r.err != nil {
		return p
	}
	p.Rows = slices.Collect(slices.Chunk(textsOf(reply.Elems[1].Elems), len(columns)))
	if cursor := reply.Elems[0].Text; cursor != "0" {
		p.Next = cursor
	}
	return p
}

func listPage(r *request) page {
	return pageOf(r, indexRange(r, "LRANGE"), func(i int, v resp.Value) []string {
		return []string{strconv.Itoa(i), shownValue(v.Text)}
	}, "Index", "Element")
}

func sortedSetPage(r *request) page {
	pairs := slices.Collect(slices.Chunk(indexRange(r, "ZRANGE", "WITHSCORES"), 2))
	return pageOf(r, pairs, func(_ int, pair []resp.Value) []string { return textsOf(pair) }, "Member", "Score")
}

// zoneCursor begins the cursors of a geo key's zones, which follow its members. The rest is the last name, in hexadecimal.
const zoneCursor = "zones"

func geoPage(r *request) page {
	if after, ofZones := strings.CutPrefix(r.query.Get("cursor"), zoneCursor); ofZones {
		return zonePage(r, after)
	}
	members := memberPage(r)
	if members.Next != "" {
		return members
	}
	if zones := zonePage(r, ""); zones.Rows != nil && members.Rows == nil {
		return zones
	} else if zones.Rows != nil {
		members.Next, members.Note = zoneCursor, "The next page has the zones."
	}
	return members
}

func zonePage(r *request, after string) page {
	query := slices.Concat([]string{"FENCE.NEARBY", r.key(), "COUNT", strconv.Itoa(pageRows + 1), "WITHFIELDS"},
		bounds{-180, -90, 180, 90}.words())
	if after != "" {
		last, err := hex.DecodeString(after)
		r.fail(err)
		query = append(query, "AFTERMEMBER", string(last))
	}
	reply, _ := r.try(query...)
	rows, p := reply.Elems, page{Columns: []string{"Zone", "Fields"}}
	if len(rows) > pageRows {
		rows, p.Next = rows[:pageRows], zoneCursor+hex.EncodeToString([]byte(rows[pageRows-1].Elems[0].Text))
	}
	for _, row := range rows {
		p.Rows = append(p.Rows, []string{shown(row.Elems[0].Text), spellFields(pairsOf(row.Elems[1]))})
	}
	return p
}

func memberPage(r *request) page {
	return pageOf(r, indexRange(r, "ZRANGE"), func(_ int, v resp.Value) []string {
		member := fieldsOf(r.do("GEOGET", r.key(), v.Text))
		return []string{shown(v.Text), member["lon"].Text, member["lat"].Text, spellFields(pairsOf(member["fields"]))}
	}, "Member", "Longitude", "Latitude", "Fields")
}

func streamPage(r *request) page {
	entries := r.do("XREVRANGE", r.key(), cmp.Or(r.query.Get("cursor"), "+"), "-", "COUNT", strconv.Itoa(pageRows+1)).Elems
	p := page{Columns: []string{"Entry", "Fields"}, Note: "The newest entry comes first."}
	if len(entries) > pageRows {
		entries, p.Next = entries[:pageRows], entries[pageRows].Elems[0].Text
	}
	for _, entry := range entries {
		p.Rows = append(p.Rows, []string{entry.Elems[0].Text, spellFields(pairsOf(entry.Elems[1]))})
	}
	return p
}

func boardPage(r *request) page {
	rows := r.do(append([]string{"RANK.TOP", r.key(), "WITHTIER", "WITHSCORE"}, limitOf(r)...)...).Elems
	return pageOf(r, rows, func(_ int, row resp.Value) []string { return textsOf(row.Elems) }, "Member", "Tier", "Score")
}

func gridPage(r *request) page {
	g := openGrid(r)
	rows := g.view(position{}, everywhere, "COUNT", strconv.Itoa(r.offset()+pageRows+1), "WITHCOORD", "WITHFIELDS")
	return pageOf(r, fromOffset(r, rows), func(_ int, row resp.Value) []string {
		return []string{shown(row.Elems[0].Text), strings.Join(row.Elems[1].Strings(), ", "), spellFields(pairsOf(row.Elems[2]))}
	}, "Entity", "Position", "Fields")
}

func statisticPage(r *request) page {
	dimensions := fieldsOf(r.do("STAT.INFO", r.key()))["dims"]
	query := []string{"STAT.QUERY", r.key(), "-", "+"}
	if n := len(dimensions.Elems); n > 0 {
		query = slices.Concat(query, []string{"GROUPBY", strconv.Itoa(n)}, dimensions.Strings())
	}
	p := pageOf(r, fromOffset(r, r.do(query...).Elems), func(_ int, row resp.Value) []string {
		return append(textsOf(row.Elems[1].Elems), textsOf(row.Elems[2:])...)
	}, append(textsOf(dimensions.Elems), "Count", "Sum", "Least", "Greatest")...)
	p.Note = "These are the totals of all time. STAT.QUERY gives those of periods."
	return p
}

// copyOf reads a value through DUMP, for what no read-only command shows. It returns nil if the value is too large.
func copyOf(r *request) engine.Value {
	if r.do("MEMORY", "USAGE", r.key()).Int > maxCopied {
		return nil
	}
	payload := r.do("DUMP", r.key())
	if payload.Kind != resp.KindBulk {
		return nil
	}
	value, err := r.node.Keyspace.Undump([]byte(payload.Text))
	r.fail(err)
	return value
}

// cachePage cannot use CACHE.GET, which would take the lease on a stale value.
func cachePage(r *request) page {
	entry, ok := copyOf(r).(*cache.Entry)
	if !ok {
		return page{Note: fmt.Sprintf("The console shows cached values of up to %d MB.", maxCopied>>20)}
	}
	status, value := entry.Get(r.node.Keyspace.Now())
	p := textPage(r, string(fromOffset(r, value)))
	p.Note = "Status: " + string(status) + "."
	return p
}

func relationPage(r *request) page {
	if node := r.query.Get("node"); node != "" {
		edges := r.do(append([]string{"REL.LIST", r.key(), node, r.query.Get("direction"), "WITHTIME"}, limitOf(r)...)...)
		return pageOf(r, edges.Elems, func(_ int, edge resp.Value) []string {
			return []string{shown(edge.Elems[0].Text), spellTime(edge.Elems[1].Int)}
		}, "Neighbour", "Since (UTC)")
	}
	copied, ok := copyOf(r).(*relation.Relation)
	if !ok {
		return page{Note: "This relation is too large to list its nodes. Name one to see its edges."}
	}
	return pageOf(r, fromOffset(r, slices.Sorted(copied.Nodes)), func(_ int, node string) []string {
		count := func(d relation.Direction) string {
			list := copied.List([]byte(node), d)
			return strconv.Itoa(list.Len())
		}
		return []string{shown(node), count(relation.Out), count(relation.In)}
	}, "Node", "Edges out", "Edges in")
}
