package lua

import (
	"bytes"
	"fmt"
	"strings"

	glua "github.com/yuin/gopher-lua"

	"github.com/ninegrid/ninegrid/internal/base/decimal"
	"github.com/ninegrid/ninegrid/internal/base/raw"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A replyReader turns a command's reply, which is well formed, into Lua's values.
type replyReader struct {
	L    *thread
	vm   *VM
	rest []byte
}

func (r *replyReader) read() value {
	end := bytes.IndexByte(r.rest, '\r')
	kind, line := resp.Kind(r.rest[0]), r.rest[1:end]
	r.rest = r.rest[end+2:]
	switch kind {
	case resp.KindStatus:
		return tagged(r.L, "ok", str(line))
	case resp.KindError:
		return tagged(r.L, "err", str(line))
	case resp.KindNull:
		return null
	case resp.KindDouble:
		f, _ := parseNumber(raw.String(line))
		return tagged(r.L, "double", number(f))
	}
	n, _ := decimal.ParseInt(line)
	switch {
	case kind == resp.KindInt:
		return number(n)
	case n < 0:
		return glua.LFalse
	case kind == resp.KindBulk:
		return r.text(int(n))
	case kind == resp.KindVerbatim:
		format, text, _ := strings.Cut(string(r.text(int(n))), ":")
		verbatim := tagged(r.L, "string", str(text))
		verbatim.RawSetString("format", str(format))
		return tagged(r.L, "verbatim_string", verbatim)
	}
	return r.aggregate(kind, int(n))
}

func (r *replyReader) text(length int) str {
	r.vm.need(length + bytesPerStep)
	text := str(r.rest[:length])
	r.rest = r.rest[length+2:]
	return text
}

// aggregate keeps its table on the stack meanwhile, where the measure of memory finds it.
func (r *replyReader) aggregate(kind resp.Kind, length int) value {
	const slotSize = 16
	r.vm.need(length*slotSize + bytesPerStep)
	t := newTable(r.L, length, 0)
	r.L.Push(t)
	for i := range length {
		switch kind {
		case resp.KindMap:
			rawSet(t, r.read(), r.read())
		case resp.KindSet:
			rawSet(t, r.read(), glua.LTrue)
		default:
			t.RawSetInt(i+1, r.read())
		}
	}
	r.L.Pop(1)
	switch kind {
	case resp.KindMap:
		return tagged(r.L, "map", t)
	case resp.KindSet:
		return tagged(r.L, "set", t)
	}
	return t
}

// maxReplyDepth ends a table that holds itself.
const maxReplyDepth = 1000

// writeReply writes what a script has returned. A table may appear in it many times, so the reply counts as its memory.
func (vm *VM) writeReply(v value, depth int) {
	out, before := vm.out, len(vm.out.Buf)
	vm.step()
	switch v := v.(type) {
	case str:
		vm.need(len(v))
		out.BulkString(string(v))
	case number:
		out.Int(toInt64(float64(v)))
	case boolean:
		vm.writeBoolean(bool(v))
	case *table:
		if depth == maxReplyDepth {
			out.Error("ERR reached lua stack limit")
		} else if !vm.writeTagged(v, depth) {
			vm.writeArray(v, depth)
			return
		}
	default:
		out.Null()
	}
	vm.buffered += int64(len(out.Buf) - before)
}

func (vm *VM) writeBoolean(b bool) {
	switch out := vm.out; {
	case vm.resp3 && out.RESP3:
		out.Buf = fmt.Appendf(out.Buf, "#%.1s\r\n", boolean(b))
	case vm.resp3 || b:
		out.Bool(b)
	default:
		out.Null()
	}
}

func (vm *VM) writeArray(t *table, depth int) {
	length := 0
	for item(t, length+1) != null {
		length++
	}
	vm.out.Array(length)
	vm.buffered += int64(len("*0\r\n"))
	for i := range length {
		vm.writeReply(item(t, i+1), depth+1)
	}
}

// writeTagged writes a table that stands for another kind of reply than an array, and reports whether it was one.
func (vm *VM) writeTagged(t *table, depth int) bool {
	out := vm.out
	if text, ok := t.RawGetString("err").(str); ok {
		vm.need(len(text))
		out.Error(strings.TrimRight(string(text), "\r\n"))
	} else if text, ok := t.RawGetString("ok").(str); ok {
		vm.need(len(text))
		out.Status(string(text))
	} else if f, ok := t.RawGetString("double").(number); ok {
		out.Double(float64(f))
	} else if digits, ok := t.RawGetString("big_number").(str); ok {
		vm.writeBigNumber(string(digits))
	} else if format, text, ok := verbatimOf(t); ok {
		vm.need(len(text))
		if out.RESP3 {
			out.Buf = fmt.Appendf(out.Buf, "=%d\r\n%s:%s\r\n", len(text)+len("txt:"), (format + "   ")[:3], text)
		} else {
			out.BulkString(text)
		}
	} else if entries, ok := t.RawGetString("map").(*table); ok {
		vm.writeEntries(entries, true, depth)
	} else if members, ok := t.RawGetString("set").(*table); ok {
		vm.writeEntries(members, false, depth)
	} else {
		return false
	}
	return true
}

func verbatimOf(t *table) (format, text string, ok bool) {
	verbatim, ok := t.RawGetString("verbatim_string").(*table)
	if !ok {
		return "", "", false
	}
	formatField, hasFormat := verbatim.RawGetString("format").(str)
	textField, hasText := verbatim.RawGetString("string").(str)
	return string(formatField[:min(len(formatField), 3)]), string(textField), hasFormat && hasText
}

func (vm *VM) writeBigNumber(digits string) {
	vm.need(len(digits))
	digits = strings.NewReplacer("\r", " ", "\n", " ").Replace(digits)
	if vm.out.RESP3 {
		vm.out.Buf = fmt.Appendf(vm.out.Buf, "(%s\r\n", digits)
	} else {
		vm.out.BulkString(digits)
	}
}

// writeEntries writes a map, or a set of the table's keys.
func (vm *VM) writeEntries(t *table, isMap bool, depth int) {
	buffered := vm.buffered
	if count, _ := shapeOf(vm, t); isMap {
		vm.out.Map(count)
	} else {
		vm.out.Set(count)
	}
	for key, v := next(t, null); key != null; key, v = next(t, key) {
		vm.writeReply(key, depth+1)
		if isMap {
			vm.writeReply(v, depth+1)
		}
	}
	vm.buffered = buffered // the caller counts the whole
}
