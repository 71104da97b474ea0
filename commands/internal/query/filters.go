package query

import (
	"iter"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/board"
	"github.com/ninegrid/ninegrid/engine/geo"
	"github.com/ninegrid/ninegrid/engine/relation"
	"github.com/ninegrid/ninegrid/engine/set"
	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/engine/zset"
)

const (
	FieldFilterSyntax = " [WHERE field op value]... [WHEREIN field count value [value ...]]..." +
		" [ANYOF count field op value [field op value ...]]..."
	NameFilterSyntax = " [IN key]... [NOTIN key]... [INREL key node]... [NOTINREL key node]..."
	FilterSyntax     = FieldFilterSyntax + " [MAXAGE milliseconds]" + NameFilterSyntax
)

// Filters are the clauses that narrow a query. A command parses them, opens them, and then uses the Filter.
type Filters struct {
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

// Reset forgets the clauses and keeps the memory.
func (f *Filters) Reset() {
	f.Filter.Reset()
	clear(f.memberships)
	f.memberships, f.hasMaxAge = f.memberships[:0], false
}

// Parse reads the clause that the keyword just read begins, and reports whether it begins one.
func (f *Filters) Parse(c *call.Call, keyword string) bool {
	if keyword == "MAXAGE" {
		c.Once(f.hasMaxAge, "MAXAGE")
		f.maxAge, f.hasMaxAge = c.Whole("MAXAGE", 0, call.MaxMemberTime), true
		return true
	}
	return f.ParseOnFields(c, keyword) || f.parseOnNames(c, keyword)
}

// ParseOnFields is like Parse, for the clauses that test a member's fields.
func (f *Filters) ParseOnFields(c *call.Call, keyword string) bool {
	switch keyword {
	case "WHERE":
		f.ParseTest(c)
	case "ANYOF":
		f.parseAlternatives(c)
	case "WHEREIN":
		f.WhereBytes(c.Bytes(), members.Equal, c.Counted("WHEREIN", 1)...)
	default:
		return false
	}
	return true
}

// ParseTest reads a field, an operator and a value.
func (f *Filters) ParseTest(c *call.Call) {
	field, comparison := c.Bytes(), parseComparison(c)
	if comparison <= members.NotEqual {
		f.WhereBytes(field, comparison, c.Bytes())
		return
	}
	f.WhereNumber(field, comparison, c.Number("WHERE's value"))
	f.Exactly(c.Args[c.Next-1])
}

func (f *Filters) parseAlternatives(c *call.Call) {
	const width = 3
	tests := len(c.Counted("ANYOF", width)) / width
	if tests == 0 {
		c.Fail(call.Errorf("ANYOF needs at least one test"))
	}
	c.Next -= width * tests
	for i := range tests {
		if i > 0 {
			f.OrNext()
		}
		f.ParseTest(c)
	}
}

// parseOnNames is like Parse, for the clauses that look a member up in another key.
func (f *Filters) parseOnNames(c *call.Call, keyword string) bool {
	switch keyword {
	case "IN", "NOTIN":
		f.memberships = append(f.memberships, membershipClause{key: c.Bytes(), wanted: keyword == "IN"})
	case "INREL", "NOTINREL":
		f.memberships = append(f.memberships, membershipClause{
			key: c.Operand("the relation's key"), node: c.Operand("the relation's node"),
			wanted: keyword == "INREL", related: true,
		})
	default:
		return false
	}
	if len(f.memberships) > maxMemberships {
		c.Fail(call.Errorf("a query takes at most %d of IN, NOTIN, INREL and NOTINREL", maxMemberships))
	}
	return true
}

// ParseWithoutFields is like Parse, for a query whose members have no fields.
func (f *Filters) ParseWithoutFields(c *call.Call, keyword string) bool {
	if keyword == "WHERE" || keyword == "WHEREIN" || keyword == "ANYOF" {
		c.Fail(call.Errorf("%s tests fields, which only geo and grid members have", keyword))
		return true
	}
	return f.parseOnNames(c, keyword)
}

func parseComparison(c *call.Call) members.Comparison {
	switch c.Keyword() {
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
	c.Fail(call.Errorf("WHERE's operator '%s' is not one of = != < <= > >= EQ NE LT LE GT GE", c.Previous()))
	return members.Equal
}

// Open reads the keys that the clauses name, which the command's row declares with Keys.
func (f *Filters) Open(c *call.Call) error {
	if f.hasMaxAge {
		f.ReportedSince(c.Tx.Now() - f.maxAge)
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

// Keys returns those that the clauses name.
func (f *Filters) Keys() (keys [][]byte) {
	for i := range f.memberships {
		keys = append(keys, f.memberships[i].key)
	}
	return keys
}

func (m *membershipClause) open(c *call.Call) (members.Listable, error) {
	if !m.related {
		return readNames(c, m.key)
	}
	r, err := engine.Read[*relation.Relation](c.Tx, m.key)
	m.edges = r.List(m.node, relation.Out)
	return &m.edges, err
}

// readNames opens a key as a set of names. A type serves by implementing members.Listable.
func readNames(c *call.Call, key []byte) (members.Listable, error) {
	v, err := c.Tx.Read(key)
	switch v := v.(type) {
	case nil:
		return setNames{}, err
	case *set.Set:
		return setNames{v}, nil
	case *zset.Set:
		return zsetNames{v}, nil
	case *geo.Index:
		return GeoNames{v, c.Tx}, nil
	case *board.Board:
		return &board.Names{Board: v, Now: c.Tx.Now()}, nil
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

type GeoNames struct {
	index *geo.Index
	clock members.Clock
}

func (g GeoNames) Has(name []byte) bool { return g.index.Has(name, g.clock) }
func (g GeoNames) Len() int             { return g.index.Len(g.clock) }

func (g GeoNames) Names() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for name := range g.index.All(g.clock) {
			if !yield(name) {
				return
			}
		}
	}
}

// Keys is the MoreKeys of a command whose options start at first: it finds the keys of filters. It steps over
// every operand that is free text, so that a member or a value called IN is not taken for the keyword.
func Keys(first int) func([][]byte, []call.KeyRef) []call.KeyRef { return KeysWithCursor(first, 2) }

// KeysWithCursor is Keys for a command whose AFTER has that many operands.
func KeysWithCursor(first int, operands int64) func([][]byte, []call.KeyRef) []call.KeyRef {
	return func(args [][]byte, found []call.KeyRef) []call.KeyRef {
		options := call.Cursor{Args: args, Next: min(first, len(args))}
		for options.More() {
			switch options.Keyword() {
			case "IN", "NOTIN":
				options.Bytes()
				if options.Err == nil {
					found = append(found, call.KeyRef{Index: options.Next - 1, Access: call.Reads})
				}
			case "STREAM":
				options.Bytes()
				if options.Err == nil {
					found = append(found, call.KeyRef{Index: options.Next - 1, Access: call.Writes})
				}
			case "INREL", "NOTINREL", "HOP", "BYFENCE":
				options.Take(2)
				if options.Err == nil {
					found = append(found, call.KeyRef{Index: options.Next - 2, Access: call.Reads})
				}
			case "FROMMEMBER", "AFTERMEMBER", "BYGEOJSON", "GET", "THEN", "TAG", "MEMBER", "ORDERBY", "GROUPBY":
				options.Take(1)
			case "AFTER":
				options.Take(operands)
			case "WHERE":
				options.Take(3)
			case "WHEREIN":
				options.Take(1)
				options.SkipCounted(1)
			case "ANYOF":
				options.SkipCounted(3)
			case "PHASES":
				options.SkipCounted(1)
			case "SET", "FIELDS":
				options.SkipCounted(2)
			}
		}
		return found
	}
}

// NamesIn returns the members of a geo key that are live by a clock.
func NamesIn(index *geo.Index, clock members.Clock) GeoNames { return GeoNames{index, clock} }
