package lua

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	glua "github.com/yuin/gopher-lua"
)

// A jsonDecoder accepts what cjson does, which is more than JSON: any bytes in strings, and C's numbers. A table stays on
// the stack while it is filled, where the measure of memory finds it.
type jsonDecoder struct {
	L    *thread
	vm   *VM
	text string
	at   int

	// These describe the current token. Its kind is cjson's name for it, or for what is wrong with it.
	kind   string
	start  int
	scalar value // nil unless the token is a whole value
}

const (
	tokenObjectBegin, tokenObjectEnd = "T_OBJ_BEGIN", "T_OBJ_END"
	tokenArrayBegin, tokenArrayEnd   = "T_ARR_BEGIN", "T_ARR_END"
	tokenColon, tokenComma           = "T_COLON", "T_COMMA"
	tokenString, tokenEnd            = "T_STRING", "T_END"
)

func jsonDecode(L *thread) int {
	if L.GetTop() != 1 {
		badArg(L, 1, "expected 1 argument")
	}
	d := jsonDecoder{L: L, vm: vmOf(L), text: textArg(L, 1)}
	if len(d.text) >= 2 && (d.text[0] == 0 || d.text[1] == 0) {
		fail(L, "JSON parser does not support UTF-16 or UTF-32")
	}
	d.advance()
	v := d.decode(0)
	d.expect(tokenEnd, "the end")
	return give(L, v)
}

func (d *jsonDecoder) expect(kind, description string) {
	if d.kind != kind {
		fail(d.L, "Expected %s but found %s at character %d", description, d.kind, d.start+1)
	}
	d.advance()
}

// decode reads the value that starts with the current token, and moves past it.
func (d *jsonDecoder) decode(depth int) value {
	if v := d.scalar; v != nil {
		d.advance()
		return v
	}
	isObject, closing, description := d.kind == tokenObjectBegin, tokenArrayEnd, "comma or array end"
	if isObject {
		closing, description = tokenObjectEnd, "comma or object end"
	} else if d.kind != tokenArrayBegin {
		d.expect(tokenArrayBegin, "value")
	}
	if depth >= d.vm.json.decodeDepth {
		fail(d.L, "Found too many nested data structures (%d) at character %d", depth+1, d.at)
	}
	const firstRoom = 4
	var t *table
	if isObject {
		t = newTable(d.L, 0, firstRoom)
	} else {
		t = newTable(d.L, firstRoom, 0)
	}
	d.L.Push(t)
	d.advance()
	for i := 1; d.kind != closing; i++ {
		if i > 1 {
			d.expect(tokenComma, description)
		}
		if isObject {
			key, _ := d.scalar.(str)
			d.expect(tokenString, "object key string")
			d.expect(tokenColon, "colon")
			t.RawSetString(string(key), d.decode(depth+1))
		} else {
			t.RawSetInt(i, d.decode(depth+1))
		}
	}
	d.advance()
	d.L.Pop(1)
	return t
}

func (d *jsonDecoder) advance() {
	d.vm.step()
	rest := strings.TrimLeft(d.text[d.at:], " \t\r\n")
	d.at = len(d.text) - len(rest)
	d.start, d.scalar = d.at, nil
	if rest == "" || rest[0] == 0 {
		d.kind = tokenEnd
		return
	}
	switch mark := strings.IndexByte("{}[]:,", rest[0]); {
	case mark >= 0:
		d.kind = [...]string{tokenObjectBegin, tokenObjectEnd, tokenArrayBegin, tokenArrayEnd, tokenColon, tokenComma}[mark]
		d.at++
	case rest[0] == '"':
		d.readString()
	case strings.HasPrefix(rest, "true"):
		d.kind, d.scalar, d.at = "T_BOOLEAN", glua.LTrue, d.at+len("true")
	case strings.HasPrefix(rest, "false"):
		d.kind, d.scalar, d.at = "T_BOOLEAN", glua.LFalse, d.at+len("false")
	case strings.HasPrefix(rest, "null"):
		d.kind, d.scalar, d.at = "T_NULL", d.vm.jsonNull, d.at+len("null")
	default:
		d.readNumber(rest)
	}
}

func (d *jsonDecoder) readNumber(rest string) {
	length := 0
	for length < len(rest) && (isDigit(rest[length]) || isLetter(rest[length]) || strings.IndexByte("+-.", rest[length]) >= 0) {
		length++
	}
	word := rest[:length]
	digits := strings.TrimPrefix(word, "-")
	standard := digits != "" && isDigit(digits[0]) &&
		(digits[0] != '0' || len(digits) == 1 || !isDigit(digits[1]) && digits[1]|0x20 != 'x')
	switch n, ok := parseNumber(word); {
	case ok && rest[0] != '.' && (standard || d.vm.json.decodeInvalid == choiceOn):
		d.kind, d.scalar, d.at = "T_NUMBER", number(n), d.at+length
	case rest[0] == '-' || isDigit(rest[0]):
		d.kind = "invalid number"
	default:
		d.kind = "invalid token"
	}
}

func (d *jsonDecoder) readString() {
	out := newBuffer(d.L)
	for d.at++; ; {
		rest := d.text[d.at:]
		plain := strings.IndexAny(rest, "\"\\\x00")
		if plain < 0 {
			plain = len(rest)
		}
		d.at += plain
		if plain == len(rest) || rest[plain] == 0 {
			d.kind, d.start = "unexpected end of string", d.at
			return
		}
		if rest[plain] == '"' && out.bytes == nil {
			d.kind, d.scalar, d.at = tokenString, d.vm.copyOf(rest[:plain]), d.at+1
			return
		}
		out.add(rest[:plain])
		if rest[plain] == '"' {
			d.kind, d.scalar, d.at = tokenString, out.finish(), d.at+1
			return
		}
		if problem := d.readEscape(&out); problem != "" {
			d.kind, d.start = problem, d.at
			return
		}
	}
}

func (d *jsonDecoder) readEscape(out *buffer) (problem string) {
	const unitLength = len(`\u0000`)
	rest := d.text[d.at:]
	if len(rest) > 1 && strings.IndexByte(jsonEscapes, rest[1]) >= 0 {
		out.addByte(jsonEscaped[strings.IndexByte(jsonEscapes, rest[1])])
		d.at += 2
		return ""
	} else if !strings.HasPrefix(rest, `\u`) {
		return "invalid escape code"
	}
	unit := func(text string) rune {
		if len(text) >= unitLength && strings.HasPrefix(text, `\u`) {
			if n, err := strconv.ParseUint(text[2:unitLength], 16, 16); err == nil {
				return rune(n)
			}
		}
		return -1
	}
	r, length := unit(rest), unitLength
	if utf16.IsSurrogate(r) {
		r, length = utf16.DecodeRune(r, unit(rest[unitLength:])), 2*unitLength
	}
	if r < 0 || r == utf8.RuneError && length > unitLength {
		return "invalid unicode escape code"
	}
	out.add(string(r))
	d.at += length
	return ""
}
