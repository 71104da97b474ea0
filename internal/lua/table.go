package lua

import (
	"math"
	"sort"

	glua "github.com/yuin/gopher-lua"
)

// gopher-lua fills a table's array up to any positive integer key, so seen[50000000] = true would take 800 MB. Here such
// a key enters the array only if the one before it is there. Otherwise it is held as a sparseKey, which scripts never see.
type sparseKey int

func (sparseKey) String() string        { return "sparse key" }
func (sparseKey) Type() glua.LValueType { return glua.LTNumber }

// arrayIndex reports whether gopher-lua would put a key in the array.
func arrayIndex(key value) (int, bool) {
	n, ok := key.(number)
	if !ok || !(n >= 1 && n < number(glua.MaxArrayIndex)) {
		return 0, false
	}
	return int(n), number(int(n)) == n
}

func newTable(L *thread, items, fields int) *table { return L.CreateTable(items, fields) }

func rawGet(t *table, key value) value {
	if i, ok := arrayIndex(key); ok {
		return item(t, i)
	}
	return t.RawGet(key)
}

func item(t *table, i int) value {
	if i < 1 || i >= glua.MaxArrayIndex {
		return t.RawGetH(number(i))
	}
	if v := t.RawGetInt(i); v != null {
		return v
	}
	return t.RawGetH(sparseKey(i))
}

func rawSet(t *table, key, v value) {
	if i, ok := arrayIndex(key); ok {
		setItem(t, i, v)
	} else if v != null || t.RawGetH(key) != null {
		t.RawSetH(key, v)
	}
}

func setItem(t *table, i int, v value) {
	switch {
	case i < 1 || i >= glua.MaxArrayIndex || t.RawGetInt(i) != null:
		t.RawSetInt(i, v)
	case t.RawGetH(sparseKey(i)) != null:
		t.RawSetH(sparseKey(i), v)
	case v == null:
	case i == 1 || t.RawGetInt(i-1) != null:
		t.RawSetInt(i, v)
		adoptSparse(t, i+1)
	default:
		t.RawSetH(sparseKey(i), v)
	}
}

// adoptSparse moves into the array the run of sparse keys that starts at i, just after it.
func adoptSparse(t *table, i int) {
	for ; t.RawGetH(sparseKey(i)) != null; i++ {
		t.RawSetInt(i, t.RawGetH(sparseKey(i)))
		t.RawSetH(sparseKey(i), null)
	}
}

// next returns the entry after a key, or the first for nil. Fields come in the order in which they were added.
func next(t *table, key value) (value, value) {
	if i, ok := arrayIndex(key); ok && t.RawGetInt(i) == null && t.RawGetH(sparseKey(i)) != null {
		key = sparseKey(i)
	} else if ok && t.RawGetInt(i) == null {
		key = resumeAfterRemoved(t, i)
	}
	key, v := t.Next(key)
	if i, sparse := key.(sparseKey); sparse {
		key = number(i)
	}
	return key, v
}

// resumeAfterRemoved returns the key from which to go on, when a loop has removed the integer key that it was at.
func resumeAfterRemoved(t *table, i int) value {
	if slots := arraySlots(t); i <= slots {
		return number(i)
	} else if !everHeld(t, sparseKey(i)) { // table.remove has shortened the array
		return lastSlot(slots)
	}
	return sparseKey(i)
}

func lastSlot(slots int) value {
	if slots == 0 {
		return null
	}
	return number(slots)
}

func checkKey(L *thread, key value) {
	if key == null {
		fail(L, "table index is nil")
	} else if n, ok := key.(number); ok && math.IsNaN(float64(n)) {
		fail(L, "table index is NaN")
	}
}

func tableLibrary() library {
	return library{
		"concat": tableConcat, "insert": tableInsert, "remove": tableRemove, "sort": tableSort, "maxn": tableMaxN,
		"getn": func(L *thread) int { return give(L, number(tableArg(L, 1).Len())) },
		"foreach": func(L *thread) int {
			t := tableArg(L, 1)
			for k, v := next(t, null); k != null; k, v = next(t, k) {
				if result := callBack(L, functionArg(L, 2), k, v); result != null {
					return give(L, result)
				}
			}
			return 0
		},
		"foreachi": func(L *thread) int {
			t := tableArg(L, 1)
			for i := range t.Len() {
				if result := callBack(L, functionArg(L, 2), number(i+1), item(t, i+1)); result != null {
					return give(L, result)
				}
			}
			return 0
		},
	}
}

func tableConcat(L *thread) int {
	t, separator, out := tableArg(L, 1), optText(L, 2, ""), newBuffer(L)
	for i, last := optInt(L, 3, 1), optInt(L, 4, t.Len()); i <= last; i++ {
		text, ok := toText(item(t, i))
		if !ok {
			fail(L, "invalid value (%s) at index %d in table for 'concat'", item(t, i).Type(), i)
		}
		out.add(text)
		if i < last {
			out.add(separator)
		}
	}
	return give(L, out.finish())
}

func tableInsert(L *thread) int {
	t := writableArg(L, 1)
	end := t.Len() + 1
	at := end
	if L.GetTop() == 3 {
		at = intArg(L, 2)
	} else if L.GetTop() != 2 {
		fail(L, "wrong number of arguments to 'insert'")
	}
	for i := end; i > at; i-- {
		vmOf(L).step()
		setItem(t, i, item(t, i-1))
	}
	setItem(t, at, L.Get(-1))
	return 0
}

func tableRemove(L *thread) int {
	t := writableArg(L, 1)
	length := t.Len()
	at := optInt(L, 2, length)
	if at < 1 || at > length {
		return 0
	}
	removed := item(t, at)
	for i := at; i < length; i++ {
		vmOf(L).step()
		setItem(t, i, item(t, i+1))
	}
	t.Remove(length)
	return give(L, removed)
}

func tableMaxN(L *thread) int {
	t, largest := tableArg(L, 1), number(0)
	for key, _ := next(t, null); key != null; key, _ = next(t, key) {
		if n, ok := key.(number); ok {
			largest = max(largest, n)
		}
	}
	return give(L, largest)
}

// A sorter orders a table in place, so that the measure of memory sees all of it.
type sorter struct {
	L      *thread
	t      *table
	length int
	before value // nil for the < operator
}

func (s sorter) Len() int { return s.length }

func (s sorter) Swap(i, j int) {
	a, b := item(s.t, i+1), item(s.t, j+1)
	setItem(s.t, i+1, b)
	setItem(s.t, j+1, a)
}

func (s sorter) Less(i, j int) bool {
	vmOf(s.L).step()
	a, b := item(s.t, i+1), item(s.t, j+1)
	if s.before == null {
		return s.L.LessThan(a, b)
	}
	return glua.LVAsBool(callBack(s.L, s.before, a, b))
}

func tableSort(L *thread) int {
	t := writableArg(L, 1)
	if L.Get(2) != null {
		functionArg(L, 2)
	}
	sort.Sort(sorter{L, t, t.Len(), L.Get(2)})
	return 0
}
