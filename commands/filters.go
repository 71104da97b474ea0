package commands

import (
	"iter"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/relation"
	"github.com/ninegrid/ninegrid/engine/set"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/engine/zset"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

const (
	fieldFilterSyntax = " [WHERE field op value]... [WHEREIN field count value [value ...]]..." +
		" [ANYOF count field op value [field op value ...]]..."
	nameFilterSyntax = " [IN key]... [NOTIN key]... [INREL key node]... [NOTINREL key node]..."
	filterSyntax     = fieldFilterSyntax + " [MAXAGE milliseconds]" + nameFilterSyntax
)

// filters are the clauses that narrow a query. A command parses them, opens them, and then uses the Filter.
type filters struct {
	members.Filter
	memberships []membershipClause
	maxAge      int64
	hasMaxAge   bool
}

// maxMemberships bounds the lookups for each member that a query examines.
const maxMemberships = 64

type membershipClause struct {
	key    []byte
	wanted bool
	// related says that key is a relation, and that the names are those to which node has an edge.
	related bool
	node    []byte
	edges   relation.List
}

// reset forgets the clauses and keeps the memory.
func (f *filters) reset() {
	f.Reset()
	clear(f.memberships)
	f.memberships, f.hasMaxAge = f.memberships[:0], false
}

// parse reads the clause that the keyword just read begins, and reports whether it begins one.
func (f *filters) parse(c *call, keyword string) bool {
	if keyword == "MAXAGE" {
		c.once(f.hasMaxAge, "MAXAGE")
		f.maxAge, f.hasMaxAge = c.whole("MAXAGE", 0, maxMemberTime), true
		return true
	}
	return f.parseOnFields(c, keyword) || f.parseOnNames(c, keyword)
}

// parseOnFields is parse for the clauses that test a member's fields.
func (f *filters) parseOnFields(c *call, keyword string) bool {
	switch keyword {
	case "WHERE":
		f.parseTest(c)
	case "ANYOF":
		f.parseAlternatives(c)
	case "WHEREIN":
		f.WhereBytes(c.bytes(), members.Equal, c.counted("WHEREIN", 1)...)
	default:
		return false
	}
	return true
}

// parseTest reads a field, an operator and a value.
func (f *filters) parseTest(c *call) {
	field, comparison := c.bytes(), c.comparison()
	if comparison <= members.NotEqual {
		f.WhereBytes(field, comparison, c.bytes())
		return
	}
	f.WhereNumber(field, comparison, c.number("WHERE's value"))
	f.Exactly(c.args[c.next-1])
}

func (f *filters) parseAlternatives(c *call) {
	const width = 3
	tests := len(c.counted("ANYOF", width)) / width
	if tests == 0 {
		c.fail(errorf("ANYOF needs at least one test"))
	}
	c.next -= width * tests
	for i := range tests {
		if i > 0 {
			f.OrNext()
		}
		f.parseTest(c)
	}
}

// parseOnNames is parse for the clauses that look a member up in another key.
func (f *filters) parseOnNames(c *call, keyword string) bool {
	switch keyword {
	case "IN", "NOTIN":
		f.memberships = append(f.memberships, membershipClause{key: c.bytes(), wanted: keyword == "IN"})
	case "INREL", "NOTINREL":
		f.memberships = append(f.memberships, membershipClause{
			key: c.operand("the relation's key"), node: c.operand("the relation's node"),
			wanted: keyword == "INREL", related: true,
		})
	default:
		return false
	}
	if len(f.memberships) > maxMemberships {
		c.fail(errorf("a query takes at most %d of IN, NOTIN, INREL and NOTINREL", maxMemberships))
	}
	return true
}

// parseWithoutFields is parse for a query whose members have no fields.
func (f *filters) parseWithoutFields(c *call, keyword string) bool {
	if keyword == "WHERE" || keyword == "WHEREIN" || keyword == "ANYOF" {
		c.fail(errorf("%s tests fields, which only geo and grid members have", keyword))
		return true
	}
	return f.parseOnNames(c, keyword)
}

func (c *call) comparison() members.Comparison {
	switch c.keyword() {
	case "=", "EQ":
		return members.Equal
	case "!=", "NE":
		return members.NotEqual
	case "<", "LT":
		return members.Less
	case "<=", "LE":
		return members.LessOrEqual
	case ">", "GT":
		return members.Greater
	case ">=", "GE":
		return members.GreaterOrEqual
	}
	c.fail(errorf("WHERE's operator '%s' is not one of = != < <= > >= EQ NE LT LE GT GE", c.previous()))
	return members.Equal
}

// open reads the keys that the clauses name, which the command's row declares with queryKeys.
func (f *filters) open(c *call) error {
	if f.hasMaxAge {
		f.ReportedSince(c.tx.Now() - f.maxAge)
	}
	for i := range f.memberships {
		clause := &f.memberships[i]
		names, err := clause.open(c)
		if err != nil {
			return err
		}
		f.In(names, clause.wanted)
	}
	return nil
}

// keys returns those that the clauses name.
func (f *filters) keys() (keys [][]byte) {
	for i := range f.memberships {
		keys = append(keys, f.memberships[i].key)
	}
	return keys
}

func (m *membershipClause) open(c *call) (members.Listable, error) {
	if !m.related {
		return c.readNames(m.key)
	}
	r, err := engine.Read[*relation.Relation](c.tx, m.key)
	m.edges = r.List(m.node, relation.Out)
	return &m.edges, err
}

// readNames opens a key as a set of names. A type serves by implementing members.Listable.
func (c *call) readNames(key []byte) (members.Listable, error) {
	v, err := c.tx.Read(key)
	switch v := v.(type) {
	case nil:
		return setNames{}, err
	case *set.Set:
		return setNames{v}, nil
	case *zset.Set:
		return zsetNames{v}, nil
	case *geo.Index:
		return geoNames{v, c.tx}, nil
	case members.Listable:
		return v, nil
	}
	return nil, engine.ErrWrongType
}

type setNames struct{ *set.Set }

func (s setNames) Names() iter.Seq[[]byte] { return s.All() }

type zsetNames struct{ *zset.Set }

func (s zsetNames) Has(name []byte) bool {
	_, found := s.Score(name)
	return found
}

func (s zsetNames) Names() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { s.All()(func(e zset.Entry) bool { return yield(e.Member) }) }
}

type geoNames struct {
	index *geo.Index
	clock members.Clock
}

func (g geoNames) Has(name []byte) bool { return g.index.Has(name, g.clock) }
func (g geoNames) Len() int             { return g.index.Len(g.clock) }

func (g geoNames) Names() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for name := range g.index.All(g.clock) {
			if !yield(name) {
				return
			}
		}
	}
}

// queryKeys is the moreKeys of a command whose options start at first: it finds the keys of filters. It steps over
// every operand that is free text, so that a member or a value called IN is not taken for the keyword.
func queryKeys(first int) func([][]byte, []keyRef) []keyRef {
	return func(args [][]byte, found []keyRef) []keyRef {
		options := cursor{args: args, next: min(first, len(args))}
		for options.more() {
			switch options.keyword() {
			case "IN", "NOTIN":
				options.bytes()
				if options.err == nil {
					found = append(found, keyRef{options.next - 1, reads})
				}
			case "INREL", "NOTINREL", "HOP":
				options.take(2)
				if options.err == nil {
					found = append(found, keyRef{options.next - 2, reads})
				}
			case "FROMMEMBER", "AFTERMEMBER", "BYGEOJSON", "GET", "THEN", "TAG", "MEMBER", "ORDERBY", "GROUPBY":
				options.take(1)
			case "AFTER":
				options.take(2)
			case "WHERE":
				options.take(3)
			case "WHEREIN":
				options.take(1)
				options.skipCounted(1)
			case "ANYOF":
				options.skipCounted(3)
			case "PHASES":
				options.skipCounted(1)
			case "SET", "FIELDS":
				options.skipCounted(2)
			}
		}
		return found
	}
}

// skipCounted steps over a count and that many groups of arguments.
func (a *cursor) skipCounted(width int64) {
	n, _ := decimal.ParseInt(a.bytes())
	a.take(min(n, int64(len(a.args))) * width)
}
