package lua

import (
	"strings"

	glua "github.com/yuin/gopher-lua"
)

// operators are the functions that a rewritten script calls in place of the interpreter's instructions.
var operators = library{
	"get":       getOperator,
	"set":       setOperator,
	"concat":    concatOperator,
	"setglobal": func(L *thread) int { return fail(L, errFrozen) },
	// A constructor holds its integer keys as sparse ones, until settle has seen them all.
	"key": func(L *thread) int {
		if i, ok := arrayIndex(L.Get(1)); ok {
			return give(L, sparseKey(i))
		}
		return 1
	},
	"settle": func(L *thread) int {
		t := L.Get(1).(*table)
		adoptSparse(t, t.Len()+1)
		return 1
	},
	// spread puts values in a table, under the integers from a given one on.
	"spread": func(L *thread) int {
		t, first := L.Get(1).(*table), int(L.Get(2).(number))
		vmOf(L).need(L.GetTop() * bytesPerStep)
		for i := range L.GetTop() - 2 {
			setItem(t, first+i, L.Get(3+i))
		}
		return give(L, t)
	},
	"bound": func(L *thread) int {
		n, ok := toNumber(L.Get(1))
		if !ok {
			fail(L, "'for' %s must be a number", L.Get(2))
		}
		return give(L, number(n))
	},
}

const errFrozen = "Attempt to modify a readonly table"

// maxDelegation bounds a chain of __index or __newindex tables.
const maxDelegation = 100

// delegate returns the metamethod for an access that the object itself does not answer, or nil if a table has none.
func delegate(L *thread, object value, event string) value {
	t, isTable := object.(*table)
	if isTable && t.Metatable == null {
		return null
	}
	handler := L.GetMetaField(object, event)
	if handler == null && !isTable {
		fail(L, "attempt to index a %s value", object.Type())
	}
	return handler
}

func getOperator(L *thread) int { return give(L, index(L, L.Get(1), L.Get(2))) }

func index(L *thread, object, key value) value {
	for range maxDelegation {
		if t, ok := object.(*table); ok {
			if v := rawGet(t, key); v != null {
				return v
			}
		}
		handler := delegate(L, object, "__index")
		if handler == null {
			return null
		} else if handler.Type() == glua.LTFunction {
			return callBack(L, handler, object, key)
		}
		object = handler
	}
	fail(L, "loop in gettable")
	return null
}

func setOperator(L *thread) int {
	object, key, v := L.Get(1), L.Get(2), L.Get(3)
	for range maxDelegation {
		t, isTable := object.(*table)
		if isTable && !vmOf(L).mayChange(t) {
			fail(L, errFrozen)
		}
		handler := delegate(L, object, "__newindex")
		if isTable && (handler == null || rawGet(t, key) != null) {
			checkKey(L, key)
			rawSet(t, key, v)
			return 0
		} else if handler.Type() == glua.LTFunction {
			callBack(L, handler, object, key, v)
			return 0
		}
		object = handler
	}
	return fail(L, "loop in settable")
}

func concatOperator(L *thread) int {
	var room [8]string
	parts, size := room[:0], 0
	for i := range L.GetTop() {
		part, ok := toText(L.Get(i + 1))
		if !ok {
			return concatInPairs(L)
		}
		parts, size = append(parts, part), size+len(part)
	}
	vmOf(L).need(size)
	return give(L, str(strings.Join(parts, "")))
}

// concatInPairs serves operands that need a metamethod.
func concatInPairs(L *thread) int {
	for top := L.GetTop(); top > 1; top-- {
		left, right := L.Get(top-1), L.Get(top)
		a, leftIsText := toText(left)
		b, rightIsText := toText(right)
		handler := L.GetMetaField(left, "__concat")
		if handler == null {
			handler = L.GetMetaField(right, "__concat")
		}
		switch {
		case leftIsText && rightIsText:
			vmOf(L).need(len(a) + len(b))
			L.Replace(top-1, str(a+b))
		case handler != null:
			L.Replace(top-1, callBack(L, handler, left, right))
		case leftIsText:
			fail(L, "attempt to concatenate a %s value", right.Type())
		default:
			fail(L, "attempt to concatenate a %s value", left.Type())
		}
		L.Pop(1)
	}
	return 1
}
