package lua

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	glua "github.com/yuin/gopher-lua"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

func stringLibrary() library {
	changeCase := func(first byte) glua.LGFunction {
		return transform(func(text []byte) {
			for i, c := range text {
				if c-first < 26 {
					text[i] = c ^ ('a' - 'A')
				}
			}
		})
	}
	return library{
		"byte": stringByte, "char": stringChar, "format": stringFormat, "rep": stringRep,
		"find":   func(L *thread) int { return search(L, true) },
		"match":  func(L *thread) int { return search(L, false) },
		"gmatch": stringGMatch, "gfind": stringGMatch, "gsub": stringGSub,
		"lower": changeCase('A'), "upper": changeCase('a'), "reverse": transform(slices.Reverse[[]byte]),
		"len": func(L *thread) int { return give(L, number(len(textArg(L, 1)))) },
		"sub": func(L *thread) int {
			return give(L, vmOf(L).copyOf(slice(textArg(L, 1), intArg(L, 2), optInt(L, 3, -1))))
		},
	}
}

// copyOf returns a part of a string as one of its own, which does not keep the whole alive.
func (vm *VM) copyOf(part string) str {
	vm.need(len(part))
	return str(strings.Clone(part))
}

func transform(change func([]byte)) glua.LGFunction {
	return func(L *thread) int {
		text := textArg(L, 1)
		vmOf(L).need(len(text))
		changed := []byte(text)
		change(changed)
		return give(L, str(raw.String(changed)))
	}
}

// position resolves one that counts from the end.
func position(at, length int) int {
	if at < 0 {
		return max(at+length+1, 0)
	}
	return at
}

func slice(text string, first, last int) string {
	first, last = max(position(first, len(text)), 1), min(position(last, len(text)), len(text))
	if first > last {
		return ""
	}
	return text[first-1 : last]
}

func stringByte(L *thread) int {
	first := optInt(L, 2, 1)
	part := slice(textArg(L, 1), first, optInt(L, 3, first))
	if len(part) > maxResults {
		fail(L, "stack overflow (string slice too long)")
	}
	for i := range len(part) {
		L.Push(number(part[i]))
	}
	return len(part)
}

func stringChar(L *thread) int {
	text := make([]byte, L.GetTop())
	for i := range text {
		code := intArg(L, i+1)
		if code < 0 || code > math.MaxUint8 {
			badArg(L, i+1, "invalid value")
		}
		text[i] = byte(code)
	}
	return give(L, str(text))
}

func stringRep(L *thread) int {
	text, count := textArg(L, 1), max(intArg(L, 2), 0)
	vmOf(L).need(int(min(float64(len(text))*float64(count), math.MaxInt/2)))
	return give(L, str(strings.Repeat(text, count)))
}

func stringFormat(L *thread) int {
	format, out := textArg(L, 1), newBuffer(L)
	for arg := 1; ; {
		plain, rest, found := strings.Cut(format, "%")
		out.add(plain)
		if !found {
			return give(L, out.finish())
		}
		if strings.HasPrefix(rest, "%") {
			out.addByte('%')
			format = rest[1:]
			continue
		}
		var d directive
		d, format = parseDirective(L, rest)
		arg++
		if arg > L.GetTop() {
			badArg(L, arg, "no value")
		}
		d.write(L, arg, &out)
	}
}

// A directive is one conversion of string.format.
type directive struct {
	flags            string
	width, precision int // the precision is -1 if there is none
	verb             byte
}

func parseDirective(L *thread, format string) (d directive, rest string) {
	rest = strings.TrimLeft(format, "-+ #0")
	d.flags, d.precision = format[:len(format)-len(rest)], -1
	if len(d.flags) > 5 {
		fail(L, "invalid format (repeated flags)")
	}
	digits := func() (n int) {
		for count := 0; rest != "" && isDigit(rest[0]); count++ {
			if count == 2 {
				fail(L, "invalid format (width or precision too long)")
			}
			n, rest = n*10+int(rest[0]-'0'), rest[1:]
		}
		return n
	}
	d.width = digits()
	if strings.HasPrefix(rest, ".") {
		rest = rest[1:]
		d.precision = digits()
	}
	if rest == "" {
		fail(L, "invalid option '%%' to 'format'")
	}
	d.verb = rest[0]
	return d, rest[1:]
}

// goFormat spells the directive for package fmt.
func (d directive) goFormat(verb byte) string {
	format := "%" + d.flags
	if d.width > 0 {
		format += strconv.Itoa(d.width)
	}
	if d.precision >= 0 {
		format += "." + strconv.Itoa(d.precision)
	}
	return format + string(rune(verb))
}

func (d directive) write(L *thread, arg int, out *buffer) {
	switch d.verb {
	case 'd', 'i':
		out.add(fmt.Sprintf(d.goFormat('d'), toInt64(numberArg(L, arg))))
	case 'u':
		out.add(fmt.Sprintf(d.goFormat('d'), toUint64(numberArg(L, arg))))
	case 'o', 'x', 'X':
		out.add(fmt.Sprintf(d.goFormat(d.verb), toUint64(numberArg(L, arg))))
	case 'e', 'E', 'f', 'g', 'G':
		if d.precision < 0 {
			d.precision = 6
		}
		if f := numberArg(L, arg); math.IsInf(f, 0) || math.IsNaN(f) {
			d.pad(formatNumber(f, 1), out)
		} else {
			out.add(fmt.Sprintf(d.goFormat(d.verb), f))
		}
	case 'c':
		d.pad(string([]byte{byte(intArg(L, arg))}), out)
	case 's':
		text := textArg(L, arg)
		if d.precision >= 0 {
			text = text[:min(len(text), d.precision)]
		}
		d.pad(text, out)
	case 'q':
		writeQuoted(textArg(L, arg), out)
	default:
		fail(L, "invalid option '%%%c' to 'format'", d.verb)
	}
}

// toUint64 truncates, and wraps a negative number around.
func toUint64(f float64) uint64 {
	if f >= 1<<63 && f < 1<<64 {
		return uint64(f)
	}
	return uint64(toInt64(f))
}

// pad counts bytes, where package fmt would count characters.
func (d directive) pad(text string, out *buffer) {
	before, after := strings.Repeat(" ", max(d.width-len(text), 0)), ""
	if strings.Contains(d.flags, "-") {
		before, after = after, before
	}
	out.add(before)
	out.add(text)
	out.add(after)
}

func writeQuoted(text string, out *buffer) {
	out.addByte('"')
	for _, c := range raw.Bytes(text) {
		switch c {
		case '"', '\\', '\n':
			out.addByte('\\')
			out.addByte(c)
		case '\r':
			out.add(`\r`)
		case 0:
			out.add(`\000`)
		default:
			out.addByte(c)
		}
	}
	out.addByte('"')
}

// search is string.find, or else string.match.
func search(L *thread, positions bool) int {
	subject, pattern := textArg(L, 1), textArg(L, 2)
	from := min(max(position(optInt(L, 3, 1), len(subject))-1, 0), len(subject))
	if positions && (glua.LVAsBool(L.Get(4)) || !strings.ContainsAny(pattern, "^$*+?.([%-")) {
		at := strings.Index(subject[from:], pattern)
		if at < 0 {
			return give(L, null)
		}
		return giveTwo(L, number(from+at+1), number(from+at+len(pattern)))
	}
	m := newMatcher(L, subject, pattern)
	switch {
	case !m.find(from):
		return give(L, null)
	case !positions:
		return m.pushCaptures()
	case m.count == 0:
		return giveTwo(L, number(m.start+1), number(m.end))
	}
	return giveTwo(L, number(m.start+1), number(m.end)) + m.pushCaptures()
}

func stringGMatch(L *thread) int {
	// The strings are upvalues, where the measure of memory finds them.
	from := 0
	return give(L, L.NewClosure(func(L *thread) int {
		m := matcher{L: L, vm: vmOf(L), subject: textArg(L, glua.UpvalueIndex(1)), pattern: textArg(L, glua.UpvalueIndex(2))}
		if !m.find(from) {
			return 0
		}
		from = max(m.end, m.start+1)
		return m.pushCaptures()
	}, str(textArg(L, 1)), str(textArg(L, 2))))
}

func stringGSub(L *thread) int {
	m := newMatcher(L, textArg(L, 1), textArg(L, 2))
	replacement, most := L.Get(3), optInt(L, 4, len(m.subject)+1)
	template, isText := toText(replacement)
	if kind := replacement.Type(); !isText && kind != glua.LTTable && kind != glua.LTFunction {
		badArg(L, 3, "string/function/table expected")
	}
	out, copied, count := newBuffer(L), 0, 0
	for from := 0; count < most && (count == 0 || !m.anchored) && m.find(from); count++ {
		out.add(m.subject[copied:m.start])
		if isText {
			m.expand(template, &out)
		} else {
			out.add(m.lookUp(replacement))
		}
		copied, from = m.end, max(m.end, m.start+1)
	}
	out.add(m.subject[copied:])
	return giveTwo(L, out.finish(), number(count))
}

// expand writes a template in which %0 stands for the match and %1 to %9 for its captures.
func (m *matcher) expand(template string, out *buffer) {
	for {
		plain, rest, _ := strings.Cut(template, "%")
		out.add(plain)
		switch {
		case rest == "":
			return
		case rest[0] == '0':
			out.add(m.subject[m.start:m.end])
		case isDigit(rest[0]):
			out.add(describe(m.capture(int(rest[0] - '1'))))
		default:
			out.addByte(rest[0])
		}
		template = rest[1:]
	}
}

// lookUp returns what a table or a function puts in place of the match.
func (m *matcher) lookUp(replacement value) string {
	var result value
	if replacement.Type() == glua.LTTable {
		result = index(m.L, replacement, m.capture(0))
	} else {
		m.vm.nest(m.L)
		m.L.Push(replacement)
		m.L.Call(m.pushCaptures(), 1)
		m.vm.nesting--
		result = m.L.Get(-1)
		m.L.Pop(1)
	}
	if !glua.LVAsBool(result) {
		return m.subject[m.start:m.end]
	}
	text, ok := toText(result)
	if !ok {
		fail(m.L, "invalid replacement value (a %s)", result.Type())
	}
	return text
}
