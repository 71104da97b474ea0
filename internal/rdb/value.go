package rdb

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// A Value is what a key holds, whichever of its type's encodings it was stored in.
type Value struct {
	// Type is what TYPE replies. If that is none of the six that ninegrid shares with Redis, nothing else is set.
	Type string
	// Elements holds a string, the elements of a list, the members of a set or sorted set, or each field of a hash
	// followed by its value.
	Elements [][]byte
	// Scores has one for each member of a sorted set.
	Scores []float64
	// Deadlines is empty, or has the Unix milliseconds at which each field of a hash expires, with 0 for never.
	Deadlines []int64
	Stream    *Stream
}

// Supported reports that ninegrid has the value's type.
func (v *Value) Supported() bool { return len(v.Elements) > 0 || v.Stream != nil }

// The byte before a value, which gives its type and encoding. Those that only Redis 3 and earlier wrote are left out.
const (
	typeString           = 0
	typeSet              = 2
	typeHash             = 4
	typeZSet             = 5
	typeModule           = 7
	typeSetIntset        = 11
	typeZSetZiplist      = 12
	typeHashZiplist      = 13
	typeListZiplists     = 14
	typeStream1          = 15
	typeHashListpack     = 16
	typeZSetListpack     = 17
	typeListListpacks    = 18
	typeStream2          = 19 // adds the counters behind a group's lag
	typeSetListpack      = 20
	typeStream3          = 21 // adds when a consumer was active
	typeValkeyTimedHash  = 22
	typeTimedHash        = 24
	typeTimedHashPacked  = 25
	typeStream4          = 26 // adds the ids of idempotent producers
	typeStream5          = 27 // adds pending entries that no consumer has
	typeArray            = 28
	lastTypeSharedByBoth = typeStream3 // Redis and Valkey number later ones differently
)

func (d *decoder) value(code byte) Value {
	if code > lastTypeSharedByBoth && (code == typeValkeyTimedHash) != (d.version == valkeyVersion) {
		return d.unknownType(code)
	}
	switch code {
	case typeString:
		return Value{Type: "string", Elements: [][]byte{d.string()}}
	case typeListZiplists, typeListListpacks:
		return d.filled(Value{Type: "list", Elements: d.list(code)})
	case typeSet:
		return d.filled(Value{Type: "set", Elements: d.strings(1)})
	case typeSetIntset:
		return d.filled(Value{Type: "set", Elements: d.unpack(nil, intset())})
	case typeSetListpack:
		return d.filled(Value{Type: "set", Elements: d.unpack(nil, listpack())})
	case typeHash:
		return d.filled(Value{Type: "hash", Elements: d.strings(2)})
	case typeHashZiplist:
		return d.filled(Value{Type: "hash", Elements: d.tuples(2, ziplist())})
	case typeHashListpack:
		return d.filled(Value{Type: "hash", Elements: d.tuples(2, listpack())})
	case typeValkeyTimedHash, typeTimedHash, typeTimedHashPacked:
		return d.filled(d.timedHash(code))
	case typeZSet, typeZSetZiplist, typeZSetListpack:
		return d.filled(d.sortedSet(code))
	case typeStream1, typeStream2, typeStream3, typeStream4, typeStream5:
		return Value{Type: "stream", Stream: d.stream(code)}
	case typeModule:
		return Value{Type: d.skipModuleData()}
	case typeArray:
		d.skipArray()
		return Value{Type: "array"}
	}
	return d.unknownType(code)
}

func (d *decoder) unknownType(code byte) Value {
	d.fail("type %d is unknown", code)
	return Value{}
}

func (d *decoder) filled(v Value) Value {
	if len(v.Elements) == 0 {
		d.fail("a %s has no elements", v.Type)
	}
	return v
}

func (d *decoder) element() []byte {
	d.spend(elementCost)
	return d.string()
}

// strings reads a count, and that many groups of strings.
func (d *decoder) strings(group int) (elements [][]byte) {
	d.repeat(func() {
		for range group {
			elements = append(elements, d.element())
		}
	})
	return elements
}

// tuples unpacks elements that come in groups.
func (d *decoder) tuples(group int, as packing) [][]byte {
	elements := d.unpack(nil, as)
	if len(elements)%group != 0 {
		d.fail("%s lacks an element", as.name)
		return nil
	}
	return elements
}

func (d *decoder) list(code byte) (elements [][]byte) {
	const plainNode, packedNode = 1, 2
	d.repeat(func() {
		if code == typeListZiplists {
			elements = d.unpack(elements, ziplist())
			return
		}
		switch d.length() {
		case plainNode:
			elements = append(elements, d.element())
		case packedNode:
			elements = d.unpack(elements, listpack())
		default:
			d.fail("a list's node is of an unknown kind")
		}
	})
	return elements
}

func (d *decoder) timedHash(code byte) Value {
	v := Value{Type: "hash"}
	add := func(field, value []byte, deadline int64) {
		if deadline < 0 {
			d.fail("a field's deadline is negative")
		}
		v.Elements, v.Deadlines = append(v.Elements, field, value), append(v.Deadlines, deadline)
	}
	switch code {
	case typeValkeyTimedHash:
		d.repeat(func() {
			field, value, deadline := d.element(), d.element(), d.signed(8)
			if deadline == -1 {
				deadline = 0
			}
			add(field, value, deadline)
		})
	case typeTimedHash:
		earliest := d.signed(8)
		d.repeat(func() {
			deadline := int64(d.length()) // counts from 1, which is the earliest
			if deadline != 0 {
				deadline += earliest - 1
			}
			add(d.element(), d.element(), deadline)
		})
	default:
		d.take(8) // the earliest deadline
		for triple := range slices.Chunk(d.tuples(3, listpack()), 3) {
			add(triple[0], triple[1], d.integer(triple[2]))
		}
	}
	return v
}

func (d *decoder) integer(element []byte) int64 {
	n, err := strconv.ParseInt(string(element), 10, 64)
	if err != nil {
		d.fail("%.20q is not an integer", element)
	}
	return n
}

func (d *decoder) sortedSet(code byte) Value {
	v := Value{Type: "zset"}
	add := func(member []byte, score float64) {
		if math.IsNaN(score) {
			d.fail("a score is not a number")
		}
		v.Elements, v.Scores = append(v.Elements, member), append(v.Scores, score)
	}
	if code == typeZSet {
		d.repeat(func() { add(d.element(), math.Float64frombits(d.unsigned(8))) })
		return v
	}
	as := listpack()
	if code == typeZSetZiplist {
		as = ziplist()
	}
	for pair := range slices.Chunk(d.tuples(2, as), 2) {
		score, err := strconv.ParseFloat(string(pair[1]), 64)
		if err != nil {
			score = math.NaN()
		}
		add(pair[0], score)
	}
	return v
}

// skipModuleData passes what a module saved, and returns the name of its type.
func (d *decoder) skipModuleData() string {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	var name [9]byte
	id := d.length()
	for i := range name {
		name[i] = alphabet[id>>(58-6*i)&63]
	}
	d.skipModuleFields()
	return string(name[:])
}

func (d *decoder) skipModuleFields() {
	const end, signed, unsigned, float, double, text = 0, 1, 2, 3, 4, 5
	for tag := d.length(); tag != end; tag = d.length() {
		switch tag {
		case signed, unsigned:
			d.length()
		case float:
			d.take(4)
		case double:
			d.take(8)
		case text:
			d.string()
		default:
			d.fail("a module's data is damaged")
		}
	}
}

// skipArray passes the sparse array of Redis 8.8.
func (d *decoder) skipArray() {
	const integer, float = 1, 2
	count := d.length()
	if hasCursor := d.length(); hasCursor != 0 {
		d.length()
	}
	for ; count > 0 && d.err == nil; count-- {
		d.length() // the index
		if tag := d.length(); tag == integer || tag == float {
			d.take(8)
		} else {
			d.string()
		}
	}
}

// errUnsupported says that ninegrid has no such type.
func (v *Value) errUnsupported() error { return fmt.Errorf("ninegrid has no type %q", v.Type) }
