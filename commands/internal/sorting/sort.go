// Package sorting has SORT.
package sorting

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/query"
	"github.com/ninegrid/ninegrid/commands/internal/zsets"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/list"
	"github.com/ninegrid/ninegrid/engine/set"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const syntax = "key [BY pattern] [LIMIT offset count]" + query.JoinSyntax + " [ASC|DESC] [ALPHA]"
	categories := acl.Slow | acl.Dangerous | acl.CategoryNamed("list") | acl.CategoryNamed("set") | acl.SortedSet
	return call.Family{Group: "generic", Specs: []call.Spec{
		{Name: "sort", Arity: -2, Flags: call.FlagWrite | call.FlagDenyOOM | call.FlagDangerous | call.FlagAnyKey,
			Keys: call.FirstKey(call.Reads), MoreKeys: sortDestination, Run: runSort,
			Syntax: syntax + " [STORE destination]", ACLCategories: categories | acl.Write,
			Summary: "Orders the elements of a list, set or sorted set, and can fetch or store values for them."},
		{Name: "sort_ro", Arity: -2, Flags: call.FlagReadOnly | call.FlagDangerous | call.FlagAnyKey,
			Keys: call.FirstKey(call.Reads), ACLCategories: categories | acl.Read, Run: runSort, Syntax: syntax,
			Summary: "Is SORT without STORE, for replicas and readers."},
	}}
}

// sortDestination finds the key of the last STORE.
func sortDestination(args [][]byte, found []call.KeyRef) []call.KeyRef {
	keys := found
	for i := 2; i < len(args)-1; i++ {
		switch {
		case call.IsWord(args[i], "LIMIT"):
			i += 2
		case call.IsWord(args[i], "BY"), call.IsWord(args[i], "GET"), call.IsWord(args[i], "THEN"):
			i++
		case call.IsWord(args[i], "STORE"):
			i++
			keys = append(found, call.KeyRef{Index: i, Access: call.Writes})
		}
	}
	return keys
}

// A sortQuery is the options of SORT.
type sortQuery struct {
	by            query.KeyPattern
	unsorted      bool
	alpha, desc   bool
	offset, count int64
	gets          *query.Joiner
	stores        bool
	destination   []byte
}

func parseSort(c *call.Call) (*sortQuery, error) {
	q := &sortQuery{by: query.KeyPattern{Self: true}, count: -1, gets: query.JoinerOf(c)}
	q.gets.Lenient = true
	for c.More() {
		switch word := c.Keyword(); {
		case word == "ASC", word == "DESC":
			q.desc = word == "DESC"
		case word == "ALPHA":
			q.alpha = true
		case word == "LIMIT" && c.Remaining() >= 2:
			q.offset, q.count = max(c.Integer(), 0), c.Integer()
		case word == "STORE" && c.Spec.Is(call.FlagWrite):
			q.stores, q.destination = true, c.Bytes()
		case word == "BY":
			q.by = query.ParseKeyPattern(c.Bytes())
			q.unsorted = q.unsorted || !q.by.Starred
		case word == "GET":
			q.gets.Parse(c)
		default:
			c.Fail(call.ErrSyntax)
		}
	}
	return q, c.Done()
}

func (q *sortQuery) opensOtherKeys() bool {
	return q.by.Starred && !q.unsorted ||
		slices.ContainsFunc(q.gets.Steps, func(p query.KeyPattern) bool { return p.Starred })
}

func runSort(c *call.Call) error {
	key := c.Bytes()
	q, err := parseSort(c)
	if err == nil && q.opensOtherKeys() {
		err = c.Tx.NeedAll(engine.Shared)
	}
	if err != nil {
		return err
	}
	c.StoresNothing = !q.stores
	elements, err := q.page(c, key)
	if err != nil {
		return err
	}
	values, err := q.values(c, elements)
	if err != nil {
		return err
	}
	if q.stores {
		return q.store(c, values)
	}
	c.Out.Array(len(values))
	for i := range values {
		query.ReplyFetched(c, &values[i])
	}
	return nil
}

// spanOf returns the ranks of a sorted set that choose picks.
func (q *sortQuery) spanOf(c *call.Call, key []byte, set zsets.SortedSet, choose func(all zset.Span) zset.Span) (zset.Order, zset.Span) {
	if q.opensOtherKeys() { // it needs every lock to the end
		order := set.Order()
		return order, choose(zsets.WholeOf(order))
	}
	order := zsets.OrderToRead(c, key, set)
	return zsets.SpanToRead(c, key, set, order, choose(zsets.WholeOf(order)))
}

// page returns the elements that LIMIT leaves, in order. Without sorting it reads no others.
func (q *sortQuery) page(c *call.Call, key []byte) ([][]byte, error) {
	v, err := c.Tx.Read(key)
	if _, isSet := v.(*set.Set); isSet && q.unsorted {
		q.desc = q.desc && q.stores
		if q.stores { // what is stored does not depend on the set's layout
			q.unsorted, q.alpha, q.by = false, true, query.KeyPattern{Self: true}
		}
	}
	offset, count := q.offset, q.count
	if !q.unsorted {
		offset, count = 0, -1
	}
	var elements [][]byte
	switch v := v.(type) {
	case *list.List:
		from, span := list.Left, zsets.PageOf(zset.Span{To: v.Len()}, offset, count, false)
		if q.desc && q.unsorted {
			from = list.Right
		}
		elements = collectSpan(v.Walk(from, span.From), zset.Span{To: span.Len()})
	case *set.Set:
		elements = collectSpan(v.All(), zsets.PageOf(zset.Span{To: v.Len()}, offset, count, false))
	default:
		sorted, err := zsets.AsSortedSet(c, v, err)
		if err != nil {
			return nil, err
		}
		reverse := q.desc && q.unsorted
		order, span := q.spanOf(c, key, sorted, func(all zset.Span) zset.Span { return zsets.PageOf(all, offset, count, reverse) })
		for e := range order.Range(span, reverse) {
			elements = append(elements, e.Member)
		}
	}
	if c.InCluster() { // reading from another node releases the key
		for i := range elements {
			elements[i] = bytes.Clone(elements[i])
		}
	}
	if q.unsorted {
		return elements, nil
	}
	return q.sort(c, elements)
}

func collectSpan(all iter.Seq[[]byte], span zset.Span) [][]byte {
	elements := make([][]byte, 0, span.To)
	for element := range all {
		if len(elements) == span.To {
			break
		}
		elements = append(elements, element)
	}
	return elements[span.From:]
}

// A sortKey orders an element by number, then text, then position.
type sortKey struct {
	number   float64
	text     []byte
	position int
}

// keyOf returns the weight and the element for a numeric sort. With ALPHA, the number puts missing weights first.
func (q *sortQuery) keyOf(element []byte, by query.Fetched) (key sortKey, err error) {
	weight := by.Text
	switch found := by.Kind != query.NoValue; {
	case !found && q.alpha:
		return sortKey{number: -1}, nil
	case !found:
		return sortKey{text: element}, nil
	case q.alpha:
		return sortKey{text: weight}, nil
	}
	number, inRange, ok := decimal.ParseLenientDouble(weight)
	if !ok || !inRange {
		return key, call.Error("ERR One or more scores can't be converted into double")
	}
	return sortKey{number: number, text: element}, nil
}

func (q *sortQuery) sort(c *call.Call, elements [][]byte) (page [][]byte, err error) {
	by := query.Joiner{Steps: []query.KeyPattern{q.by}, Fetcher: query.Fetcher{Lenient: true, UnderLocks: q.stores}}
	weights, err := by.Resolve(c, elements, []query.Chain{{From: 0, To: 1}})
	if err != nil {
		return nil, err
	}
	keys := make([]sortKey, len(elements))
	for i, element := range elements {
		keys[i], err = q.keyOf(element, weights[i])
		if err != nil {
			return nil, err
		}
		keys[i].position = i
	}
	slices.SortFunc(keys, func(a, b sortKey) int {
		order := cmp.Compare(a.number, b.number)
		if order == 0 {
			order = bytes.Compare(a.text, b.text)
		}
		if q.desc {
			order = -order
		}
		return cmp.Or(order, a.position-b.position)
	})
	span := zsets.PageOf(zset.Span{To: len(keys)}, q.offset, q.count, false)
	for _, key := range keys[span.From:span.To] {
		page = append(page, elements[key.position])
	}
	return page, nil
}

// values returns the value of each GET for each element. Only THEN, which Redis lacks, brings a limit of work.
func (q *sortQuery) values(c *call.Call, elements [][]byte) ([]query.Fetched, error) {
	chains := q.gets.Chains
	if len(chains) == 0 {
		chains = []query.Chain{{}}
	} else if len(q.gets.Steps) > len(chains) {
		if err := q.gets.CheckWork(c, len(elements)); err != nil {
			return nil, err
		}
	}
	q.gets.UnderLocks = q.stores
	return q.gets.Resolve(c, elements, chains)
}

func (q *sortQuery) store(c *call.Call, values []query.Fetched) error {
	stored := new(list.List)
	for _, value := range values {
		stored.Push(nil, list.Right, value.Text)
	}
	_, fx, err := c.Tx.Write(q.destination)
	if err != nil {
		return err
	}
	call.StoreResult(fx, stored, "sortstore")
	c.Out.Int(int64(stored.Len()))
	return nil
}
