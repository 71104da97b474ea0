package lua

import (
	"fmt"
	"math"
	"strings"

	glua "github.com/yuin/gopher-lua"
)

// jsonOptions are what cjson's functions of the same names set. They last for one script.
type jsonOptions struct {
	sparseConvert, sparseRatio, sparseSafe int
	encodeDepth, decodeDepth, precision    int
	keepBuffer                             int
	encodeInvalid, decodeInvalid           int // one of the choices below
}

// The choices of a switch, in the order of jsonChoices.
const choiceOff, choiceOn, choiceNull = 0, 1, 2

const maxJSONDepth = 10000

var (
	defaultJSONOptions = jsonOptions{sparseRatio: 2, sparseSafe: 10, encodeDepth: 1000, decodeDepth: 1000, precision: 14,
		keepBuffer: choiceOn, decodeInvalid: choiceOn}
	jsonChoices = [...]value{glua.LFalse, glua.LTrue, str("null")}
)

func jsonLibrary() library {
	return library{
		"encode": jsonEncode, "decode": jsonDecode,
		"encode_sparse_array": func(L *thread) int {
			L.SetTop(3)
			o := &vmOf(L).json
			return choiceOption(L, &o.sparseConvert, choiceOn) + rangeOption(L, 2, &o.sparseRatio, 0, math.MaxInt32) +
				rangeOption(L, 3, &o.sparseSafe, 0, math.MaxInt32)
		},
		"encode_max_depth":        func(L *thread) int { return rangeOption(L, 1, &vmOf(L).json.encodeDepth, 1, maxJSONDepth) },
		"decode_max_depth":        func(L *thread) int { return rangeOption(L, 1, &vmOf(L).json.decodeDepth, 1, maxJSONDepth) },
		"encode_number_precision": func(L *thread) int { return rangeOption(L, 1, &vmOf(L).json.precision, 1, 14) },
		"encode_keep_buffer":      func(L *thread) int { return choiceOption(L, &vmOf(L).json.keepBuffer, choiceOn) },
		"encode_invalid_numbers":  func(L *thread) int { return choiceOption(L, &vmOf(L).json.encodeInvalid, choiceNull) },
		"decode_invalid_numbers":  func(L *thread) int { return choiceOption(L, &vmOf(L).json.decodeInvalid, choiceOn) },
	}
}

// rangeOption sets an option if there is an argument for it, and gives its value.
func rangeOption(L *thread, arg int, option *int, least, most int) int {
	n := optInt(L, arg, *option)
	if n < least || n > most {
		badArg(L, arg, fmt.Sprintf("expected integer between %d and %d", least, most))
	}
	*option = n
	return give(L, number(n))
}

func choiceOption(L *thread, option *int, most int) int {
	switch choice := L.Get(1); {
	case choice == null:
	case choice == glua.LFalse || choice == str("off"):
		*option = choiceOff
	case choice == glua.LTrue || choice == str("on"):
		*option = choiceOn
	case choice == str("null") && most == choiceNull:
		*option = choiceNull
	default:
		badArg(L, 1, "invalid option '"+textArg(L, 1)+"'")
	}
	return give(L, jsonChoices[*option])
}

type jsonEncoder struct {
	buffer
	L *thread
}

func jsonEncode(L *thread) int {
	if L.GetTop() != 1 {
		badArg(L, 1, "expected 1 argument")
	}
	e := jsonEncoder{newBuffer(L), L}
	e.encode(L.Get(1), 0)
	return give(L, e.finish())
}

func (e *jsonEncoder) encode(v value, depth int) {
	switch v := v.(type) {
	case str:
		e.encodeString(string(v))
	case number:
		e.encodeNumber(float64(v))
	case boolean:
		e.add(v.String())
	case *table:
		e.encodeTable(v, depth+1)
	case *glua.LNilType, *glua.LUserData:
		e.add("null")
	default:
		fail(e.L, "Cannot serialise %s: type not supported", v.Type())
	}
}

func (e *jsonEncoder) encodeNumber(f float64) {
	switch invalid := e.vm.json.encodeInvalid; {
	case !math.IsNaN(f) && !math.IsInf(f, 0) || invalid == choiceOn:
		e.add(strings.Replace(formatNumber(f, e.vm.json.precision), "-nan", "nan", 1))
	case invalid == choiceNull:
		e.add("null")
	default:
		fail(e.L, "Cannot serialise number: must not be NaN or Inf")
	}
}

// The bytes that have a short escape, and its letters.
const jsonEscaped, jsonEscapes = "\"\\/\b\f\n\r\t", `"\/bfnrt`

func (e *jsonEncoder) encodeString(text string) {
	e.addByte('"')
	plain := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' && c != '/' && c != 0x7f {
			continue
		}
		e.add(text[plain:i])
		plain = i + 1
		if short := strings.IndexByte(jsonEscaped, c); short >= 0 {
			e.addByte('\\')
			e.addByte(jsonEscapes[short])
		} else {
			e.add(fmt.Sprintf(`\u%04x`, c))
		}
	}
	e.add(text[plain:])
	e.addByte('"')
}

func (e *jsonEncoder) encodeTable(t *table, depth int) {
	options := &e.vm.json
	if depth > options.encodeDepth {
		fail(e.L, "Cannot serialise, excessive nesting (%d)", depth)
	}
	entries, length := shapeOf(e.vm, t)
	sparse := options.sparseRatio > 0 && length > entries*options.sparseRatio && length > options.sparseSafe
	if sparse && options.sparseConvert == choiceOff {
		fail(e.L, "Cannot serialise table: excessively sparse array")
	}
	if sparse || length <= 0 {
		e.encodeObject(t, depth)
		return
	}
	e.addByte('[')
	for i := range length {
		if i > 0 {
			e.addByte(',')
		}
		e.encode(item(t, i+1), depth)
	}
	e.addByte(']')
}

func (e *jsonEncoder) encodeObject(t *table, depth int) {
	e.addByte('{')
	separator := ""
	for key, v := next(t, null); key != null; key, v = next(t, key) {
		e.add(separator)
		separator = ","
		switch key := key.(type) {
		case str:
			e.encodeString(string(key))
		case number:
			e.addByte('"')
			e.encodeNumber(float64(key))
			e.addByte('"')
		default:
			fail(e.L, "Cannot serialise %s: table key must be a number or string", key.Type())
		}
		e.addByte(':')
		e.encode(v, depth)
	}
	e.addByte('}')
}
