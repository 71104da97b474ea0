package commands

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/list"
	"github.com/ninegrid/ninegrid/engine/set"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

func sortFamily() family {
	const syntax = "key [BY pattern] [LIMIT offset count]" + joinSyntax + " [ASC|DESC] [ALPHA]"
	return family{group: "generic", specs: []spec{
		{name: "sort", arity: -2, flags: flagWrite | flagDenyOOM | flagDangerous | flagAnyKey, keys: firstKey(reads),
			moreKeys: sortDestination, run: runSort, syntax: syntax + " [STORE destination]",
			summary: "Orders the elements of a list, set or sorted set, and can fetch or store values for them."},
		{name: "sort_ro", arity: -2, flags: flagReadOnly | flagDangerous | flagAnyKey, keys: firstKey(reads),
			run: runSort, syntax: syntax, summary: "Is SORT without STORE, for replicas and readers."},
	}}
}

// sortDestination finds the key of the last STORE.
func sortDestination(args [][]byte, found []keyRef) []keyRef {
	keys := found
	for i := 2; i < len(args)-1; i++ {
		switch {
		case isWord(args[i], "LIMIT"):
			i += 2
		case isWord(args[i], "BY"), isWord(args[i], "GET"), isWord(args[i], "THEN"):
			i++
		case isWord(args[i], "STORE"):
			i++
			keys = append(found, keyRef{i, writes})
		}
	}
	return keys
}

// A sortQuery is the options of SORT.
type sortQuery struct {
	by            keyPattern
	unsorted      bool
	alpha, desc   bool
	offset, count int64
	gets          *joiner
	stores        bool
	destination   []byte
}

func parseSort(c *call) (*sortQuery, error) {
	q := &sortQuery{by: keyPattern{self: true}, count: -1, gets: c.joiner()}
	q.gets.lenient = true
	for c.more() {
		switch word := c.keyword(); {
		case word == "ASC", word == "DESC":
			q.desc = word == "DESC"
		case word == "ALPHA":
			q.alpha = true
		case word == "LIMIT" && c.remaining() >= 2:
			q.offset, q.count = max(c.integer(), 0), c.integer()
		case word == "STORE" && c.spec.is(flagWrite):
			q.stores, q.destination = true, c.bytes()
		case word == "BY":
			q.by = parseKeyPattern(c.bytes())
			q.unsorted = q.unsorted || !q.by.starred
		case word == "GET":
			q.gets.parse(c)
		default:
			c.fail(errSyntax)
		}
	}
	return q, c.done()
}

func (q *sortQuery) opensOtherKeys() bool {
	return q.by.starred && !q.unsorted ||
		slices.ContainsFunc(q.gets.steps, func(p keyPattern) bool { return p.starred })
}

func runSort(c *call) error {
	key := c.bytes()
	q, err := parseSort(c)
	if err == nil && q.opensOtherKeys() {
		err = c.tx.NeedAll(engine.Shared)
	}
	if err != nil {
		return err
	}
	c.storesNothing = !q.stores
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
	c.out.Array(len(values))
	for i := range values {
		c.replyFetched(&values[i])
	}
	return nil
}

// spanOf returns the ranks of a sorted set that choose picks.
func (q *sortQuery) spanOf(c *call, key []byte, set sortedSet, choose func(all zset.Span) zset.Span) (zset.Order, zset.Span) {
	if q.opensOtherKeys() { // it needs every lock to the end
		order := set.order()
		return order, choose(wholeOf(order))
	}
	order := c.orderToRead(key, set)
	return c.spanToRead(key, set, order, choose(wholeOf(order)))
}

// page returns the elements that LIMIT leaves, in order. Without sorting it reads no others.
func (q *sortQuery) page(c *call, key []byte) ([][]byte, error) {
	v, err := c.tx.Read(key)
	if _, isSet := v.(*set.Set); isSet && q.unsorted {
		q.desc = q.desc && q.stores
		if q.stores { // what is stored does not depend on the set's layout
			q.unsorted, q.alpha, q.by = false, true, keyPattern{self: true}
		}
	}
	offset, count := q.offset, q.count
	if !q.unsorted {
		offset, count = 0, -1
	}
	var elements [][]byte
	switch v := v.(type) {
	case *list.List:
		from, span := list.Left, pageOf(zset.Span{To: v.Len()}, offset, count, false)
		if q.desc && q.unsorted {
			from = list.Right
		}
		elements = collectSpan(v.Walk(from, span.From), zset.Span{To: span.Len()})
	case *set.Set:
		elements = collectSpan(v.All(), pageOf(zset.Span{To: v.Len()}, offset, count, false))
	default:
		sorted, err := c.asSortedSet(v, err)
		if err != nil {
			return nil, err
		}
		reverse := q.desc && q.unsorted
		order, span := q.spanOf(c, key, sorted, func(all zset.Span) zset.Span { return pageOf(all, offset, count, reverse) })
		for e := range order.Range(span, reverse) {
			elements = append(elements, e.Member)
		}
	}
	if c.inst.cluster != nil { // reading from another node releases the key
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
func (q *sortQuery) keyOf(element []byte, by fetched) (key sortKey, err error) {
	weight := by.text
	switch found := by.kind != noValue; {
	case !found && q.alpha:
		return sortKey{number: -1}, nil
	case !found:
		return sortKey{text: element}, nil
	case q.alpha:
		return sortKey{text: weight}, nil
	}
	number, inRange, ok := decimal.ParseLenientDouble(weight)
	if !ok || !inRange {
		return key, replyError("ERR One or more scores can't be converted into double")
	}
	return sortKey{number: number, text: element}, nil
}

func (q *sortQuery) sort(c *call, elements [][]byte) (page [][]byte, err error) {
	by := joiner{steps: []keyPattern{q.by}, fetcher: fetcher{lenient: true, underLocks: q.stores}}
	weights, err := by.resolve(c, elements, []chain{{0, 1}})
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
	span := pageOf(zset.Span{To: len(keys)}, q.offset, q.count, false)
	for _, key := range keys[span.From:span.To] {
		page = append(page, elements[key.position])
	}
	return page, nil
}

// values returns the value of each GET for each element. Only THEN, which Redis lacks, brings a limit of work.
func (q *sortQuery) values(c *call, elements [][]byte) ([]fetched, error) {
	chains := q.gets.chains
	if len(chains) == 0 {
		chains = []chain{{}}
	} else if len(q.gets.steps) > len(chains) {
		if err := q.gets.checkWork(c, len(elements)); err != nil {
			return nil, err
		}
	}
	q.gets.underLocks = q.stores
	return q.gets.resolve(c, elements, chains)
}

func (q *sortQuery) store(c *call, values []fetched) error {
	stored := new(list.List)
	for _, value := range values {
		stored.Push(nil, list.Right, value.text)
	}
	_, fx, err := c.tx.Write(q.destination)
	if err != nil {
		return err
	}
	storeResult(fx, stored, "sortstore")
	c.out.Int(int64(stored.Len()))
	return nil
}
