package lua

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	glua "github.com/yuin/gopher-lua"
)

func (vm *VM) openLibraries(L *thread) {
	vm.globals, vm.frozen, vm.guard = L.G.Global, newTable(L, 0, 0), newTable(L, 0, 0)
	fill := func(t *table, functions library) *table {
		for _, name := range slices.Sorted(maps.Keys(functions)) {
			t.RawSetString(name, L.NewFunction(functions[name]))
		}
		t.Metatable = vm.frozen
		return t
	}
	open := func(name string, functions library) *table {
		t := fill(newTable(L, 0, len(functions)), functions)
		vm.globals.RawSetString(name, t)
		return t
	}
	open("coroutine", coroutineLibrary(L))
	open("table", tableLibrary())
	open("bit", bitLibrary())
	open("struct", structLibrary())
	open("cmsgpack", msgpackLibrary())
	vm.jsonNull = L.NewUserData()
	open("cjson", jsonLibrary()).RawSetString("null", vm.jsonNull)
	addMathConstants(open("math", mathLibrary()))
	addRedisConstants(open("redis", redisLibrary()))

	stringMeta := fill(newTable(L, 0, 0), stringArithmetic())
	stringMeta.RawSetString("__index", open("string", stringLibrary()))
	L.SetMetatable(str(""), stringMeta)

	fill(vm.globals, baseLibrary(L)).Metatable = vm.guard
	vm.globals.RawSetString("_G", vm.globals)
	vm.globals.RawSetString("_VERSION", str("Lua 5.1"))
	vm.frozen.Metatable = vm.frozen
	fill(vm.guard, library{"__index": func(L *thread) int {
		return fail(L, "Script attempted to access nonexistent global variable '%.200s'", describe(L.Get(2)))
	}})
}

func baseLibrary(L *thread) library {
	nextEntry, nextItem := L.NewFunction(baseNext), L.NewFunction(baseNextItem)
	iterate := func(L *thread, step *function, from value) int {
		t := tableArg(L, 1)
		return giveTwo(L, step, t) + give(L, from)
	}
	return library{
		"assert": baseAssert, "error": baseError, "pcall": basePCall, "xpcall": baseXPCall,
		"getmetatable": baseGetMetatable, "setmetatable": baseSetMetatable,
		"load": baseLoad, "loadstring": func(L *thread) int { return load(L, textArg(L, 1)) },
		"next": baseNext, "select": baseSelect, "unpack": baseUnpack, "tonumber": baseToNumber, "tostring": baseToString,
		"pairs":    func(L *thread) int { return iterate(L, nextEntry, null) },
		"ipairs":   func(L *thread) int { return iterate(L, nextItem, number(0)) },
		"type":     func(L *thread) int { return give(L, str(anyArg(L, 1).Type().String())) },
		"rawequal": func(L *thread) int { return give(L, boolean(anyArg(L, 1) == anyArg(L, 2))) },
		"rawget":   func(L *thread) int { return give(L, rawGet(tableArg(L, 1), anyArg(L, 2))) },
		"rawset": func(L *thread) int {
			t := writableArg(L, 1)
			checkKey(L, anyArg(L, 2))
			rawSet(t, L.Get(2), anyArg(L, 3))
			return give(L, t)
		},
		"gcinfo": func(L *thread) int { return give(L, number(sizeOf(vmOf(L).threads)>>10)) },
		// Go's collector serves the whole server, so a script may only ask what it holds.
		"collectgarbage": func(L *thread) int {
			if optText(L, 1, "collect") == "count" {
				return give(L, number(sizeOf(vmOf(L).threads))/1024)
			}
			return give(L, number(0))
		},
	}
}

func baseAssert(L *thread) int {
	if !glua.LVAsBool(anyArg(L, 1)) {
		fail(L, "%s", optText(L, 2, "assertion failed!"))
	}
	return L.GetTop()
}

func baseError(L *thread) int {
	reason, level := L.Get(1), optInt(L, 2, 1)
	if text, ok := toText(reason); ok && level > 0 {
		vmOf(L).need(len(text))
		reason = str(where(L, level) + text)
	}
	return throw(L, reason)
}

// protect calls the function at the bottom of the stack with the values above it, on the thread for this level of
// protection. It pushes true and the results, or else returns the error.
func protect(L *thread) (reason value, results int) {
	vm := vmOf(L)
	vm.nest(L)
	vm.protected++
	if vm.protected == len(vm.threads) {
		vm.need(protectedFrames * 80)
		vm.threads = append(vm.threads, vm.newThread())
	}
	inner, args := vm.threads[vm.protected], L.GetTop()-1
	inner.Push(vm.trampoline)
	L.XMoveTo(inner, args+1)
	reason, failed := vm.try(inner, args+1, glua.MultRet)
	vm.nesting--
	vm.protected--
	vm.step() // an error that stops the script is not caught
	if failed {
		return reason, 0
	}
	defer inner.SetTop(0) // also if the results overflow the stack
	L.Push(glua.LTrue)
	inner.XMoveTo(L, inner.GetTop())
	return nil, L.GetTop()
}

func basePCall(L *thread) int {
	anyArg(L, 1)
	reason, results := protect(L)
	if results > 0 {
		return results
	}
	if text, ok := errorText(reason); ok { // scripts expect a failed redis.call to give them a string
		reason = str(text)
	}
	return giveTwo(L, glua.LFalse, reason)
}

func baseXPCall(L *thread) int {
	handler := anyArg(L, 2)
	L.SetTop(1)
	reason, results := protect(L)
	if results > 0 {
		return results
	}
	giveTwo(L, handler, reason)
	reason, results = protect(L)
	if results > 0 {
		reason = L.Get(2)
	}
	return giveTwo(L, glua.LFalse, reason)
}

func baseGetMetatable(L *thread) int {
	meta := L.GetMetatable(anyArg(L, 1))
	if meta == vmOf(L).frozen {
		meta = null
	}
	return give(L, meta)
}

func baseSetMetatable(L *thread) int {
	t, meta := writableArg(L, 1), L.Get(2)
	if _, isTable := meta.(*table); !isTable && (meta != null || L.GetTop() < 2) {
		badArg(L, 2, "nil or table expected")
	}
	if L.GetMetaField(t, "__metatable") != null {
		fail(L, "cannot change a protected metatable")
	}
	t.Metatable = meta
	return give(L, t)
}

func baseLoad(L *thread) int {
	reader, source := functionArg(L, 1), newBuffer(L)
	for {
		piece, _ := toText(callBack(L, reader))
		if piece == "" {
			return load(L, string(source.finish()))
		}
		source.add(piece)
	}
}

func load(L *thread, source string) int {
	const bytesPerSourceByte = 32
	vmOf(L).need(min(len(source), MaxSource) * bytesPerSourceByte)
	program, err := compile(source, "[string]")
	if err != nil {
		return giveTwo(L, null, str(err.Error()))
	}
	return give(L, L.NewFunctionFromProto(program.main))
}

func baseNext(L *thread) int {
	key, v := next(tableArg(L, 1), L.Get(2))
	if key == null {
		return give(L, null)
	}
	return giveTwo(L, key, v)
}

func baseNextItem(L *thread) int {
	i := intArg(L, 2) + 1
	v := item(tableArg(L, 1), i)
	if v == null {
		return 0
	}
	return giveTwo(L, number(i), v)
}

func baseSelect(L *thread) int {
	top := L.GetTop()
	if L.Get(1) == str("#") {
		return give(L, number(top-1))
	}
	n := intArg(L, 1)
	if n < 0 {
		n += top
	}
	if n < 1 {
		badArg(L, 1, "index out of range")
	}
	return top - min(n, top)
}

func baseUnpack(L *thread) int {
	t := tableArg(L, 1)
	first, last := optInt(L, 2, 1), optInt(L, 3, t.Len())
	if last-first >= maxResults {
		fail(L, "too many results to unpack")
	}
	for i := first; i <= last; i++ {
		L.Push(item(t, i))
	}
	return max(last-first+1, 0)
}

func baseToNumber(L *thread) int {
	base := optInt(L, 2, 10)
	if base == 10 {
		if n, ok := toNumber(anyArg(L, 1)); ok {
			return give(L, number(n))
		}
		return give(L, null)
	}
	text := strings.ToLower(strings.Trim(textArg(L, 1), spaces))
	if base < 2 || base > 36 {
		badArg(L, 2, "base out of range")
	} else if base == 16 {
		text = strings.TrimPrefix(text, "0x")
	}
	if n, err := strconv.ParseUint(text, base, 64); err == nil {
		return give(L, number(n))
	}
	return give(L, null)
}

func baseToString(L *thread) int {
	v := anyArg(L, 1)
	if handler := L.GetMetaField(v, "__tostring"); handler != null {
		return give(L, callBack(L, handler, v))
	}
	return give(L, str(describe(v)))
}

// coroutineLibrary is gopher-lua's, held to the VM's limits.
func coroutineLibrary(L *thread) library {
	glua.OpenCoroutine(L)
	original := L.Get(-1).(*table)
	L.Pop(1)
	originalOf := func(name string) glua.LGFunction { return original.RawGetString(name).(*function).GFunction }
	originalCreate, originalResume := originalOf("create"), originalOf("resume")

	create := func(L *thread) int {
		if functionArg(L, 1).IsG {
			badArg(L, 1, "Lua function expected")
		}
		vmOf(L).need(protectedFrames * 80)
		L.Options.CallStackSize = protectedFrames
		originalCreate(L)
		L.Get(-1).(*thread).SetContext(vmOf(L))
		return 1
	}
	resume := func(L *thread) int {
		vm, co := vmOf(L), L.CheckThread(1)
		if co.Dead {
			return giveTwo(L, glua.LFalse, str("cannot resume dead coroutine"))
		} else if co.Parent != nil || slices.Contains(vm.threads, co) {
			return giveTwo(L, glua.LFalse, str("cannot resume non-suspended coroutine"))
		}
		nesting, protected, buffered, current := vm.nesting, vm.protected, vm.buffered, L.G.CurrentThread
		vm.nest(L)
		results := originalResume(L)
		vm.nesting, vm.protected, vm.buffered, L.G.CurrentThread = nesting, protected, buffered, current
		vm.step()
		return results
	}
	resumeWrapped := func(L *thread) int {
		L.Insert(L.Get(glua.UpvalueIndex(1)), 1)
		results := resume(L)
		if L.Get(-results) == glua.LFalse {
			throw(L, L.Get(-1))
		}
		return results - 1
	}
	return library{
		"create": create, "resume": resume, "status": originalOf("status"),
		"wrap": func(L *thread) int {
			create(L)
			return give(L, L.NewClosure(resumeWrapped, L.Get(-1)))
		},
		"running": func(L *thread) int {
			if L.Parent == nil {
				return give(L, null)
			}
			return give(L, L)
		},
		"yield": func(L *thread) int {
			if L.Parent == nil {
				throw(L, str("attempt to yield across metamethod/C-call boundary"))
			}
			return -1
		},
	}
}
