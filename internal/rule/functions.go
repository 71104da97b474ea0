package rule

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A value is what expr's machine handles: a string, a bool, a number or a slice of values.
type value = any

// A function gets as many arguments as the check of the expression has allowed, but of any type.
type function func(args []value) (value, error)

// functions returns the functions that a rule may call, and those that its operators and names turn into.
func (p *Program) functions() map[string]function {
	return map[string]function{
		"$event": ofTexts(func(texts []string) (value, error) {
			text, found := p.field(texts[0])
			return p.take(string(text), found)
		}),
		"$id":   func([]value) (value, error) { return p.event.ID.String(), nil },
		"$time": func([]value) (value, error) { return whole(int64(min(p.event.ID.Ms, math.MaxInt64))), nil },
		"get":   ofTexts(func(texts []string) (value, error) { return p.read("GET", texts[0]) }),
		"hget":  ofTexts(func(texts []string) (value, error) { return p.read("HGET", texts[0], texts[1]) }),
		"related": ofTexts(func(texts []string) (value, error) {
			answer, err := p.read("REL.HAS", texts[0], texts[1], texts[2])
			return answer == "1", err
		}),
		"$absences": func([]value) (value, error) { return whole(p.absences), nil },
		"$present":  p.present,

		"num": ofTexts(func(texts []string) (value, error) {
			if texts[0] == "" {
				return whole(0), nil
			}
			return parseNumber(texts[0])
		}),
		"int": toInt, "abs": ofNumber(number.abs), "$negate": ofNumber(number.negated),
		"floor": ofNumber(number.floor), "ceil": ofNumber(number.ceil), "round": ofNumber(number.round),
		"min": extreme(-1), "max": extreme(1),
		"+": add, "-": ofNumbers(number.minus), "*": ofNumbers(number.times), "/": ofNumbers(number.over),
		"%": ofNumbers(number.remainder), "**": ofNumbers(number.power), "^": ofNumbers(number.power),
		"<": ordered(-1, -1), "<=": ordered(-1, 0), ">": ordered(1, 1), ">=": ordered(0, 1),
		"==": func(args []value) (value, error) { return equal(args[0], args[1]), nil },
		"!=": func(args []value) (value, error) { return !equal(args[0], args[1]), nil },
		"in": isIn,

		"len": length, "$slice": slice, "lower": recased(unicode.ToLower), "upper": recased(unicode.ToUpper),
		"trim": ofTexts(func(texts []string) (value, error) {
			if len(texts) == 1 {
				return strings.TrimSpace(texts[0]), nil
			}
			return strings.Trim(texts[0], texts[1]), nil
		}),
		"hasPrefix": ofTexts(func(texts []string) (value, error) { return strings.HasPrefix(texts[0], texts[1]), nil }),
		"hasSuffix": ofTexts(func(texts []string) (value, error) { return strings.HasSuffix(texts[0], texts[1]), nil }),
	}
}

func (p *Program) read(command ...string) (value, error) {
	text, found, err := p.data.Read(command...)
	if err != nil {
		return nil, err
	}
	return p.take(text, found)
}

// take counts text from the event or the data against the limit on an event's work.
func (p *Program) take(text string, found bool) (value, error) {
	if !found {
		p.absences++
	}
	p.spent += len(text)
	if p.spent > maxWork {
		return nil, fmt.Errorf("the expressions read more than %d bytes of text", maxWork)
	}
	return text, nil
}

// present implements the left side of ??. Its arguments are p.absences from before that side ran, and the side's value.
// If the side met a missing field or a null reply, it returns nil so that the right side is used, and restores the
// count so that an enclosing ?? does not see that absence.
func (p *Program) present(args []value) (value, error) {
	before, err := as[number](args[0], "a number")
	if err != nil || p.absences == before.small {
		return args[1], err
	}
	p.absences = before.small
	return nil, nil //nolint:nilnil // nil is what the machine's ?? looks for
}

func as[T string | bool | number | []value](v value, kind string) (T, error) {
	t, ok := v.(T)
	if !ok {
		return t, fmt.Errorf("'%.64s' is not %s", fmt.Sprint(v), kind)
	}
	return t, nil
}

func ofTexts(run func(texts []string) (value, error)) function {
	var texts []string
	return func(args []value) (value, error) {
		texts = texts[:0]
		for _, arg := range args {
			text, err := as[string](arg, "text")
			if err != nil {
				return nil, err
			}
			texts = append(texts, text)
		}
		return run(texts)
	}
}

func ofNumber(run func(number) (number, error)) function {
	return func(args []value) (value, error) {
		n, err := as[number](args[0], "a number")
		if err != nil {
			return nil, err
		}
		return run(n)
	}
}

func twoNumbers(args []value) (n, m number, err error) {
	n, err = as[number](args[0], "a number")
	if err == nil {
		m, err = as[number](args[1], "a number")
	}
	return n, m, err
}

func ofNumbers(run func(n, m number) (number, error)) function {
	return func(args []value) (value, error) {
		n, m, err := twoNumbers(args)
		if err != nil {
			return nil, err
		}
		return run(n, m)
	}
}

func toInt(args []value) (value, error) {
	if text, ok := args[0].(string); ok {
		return parseWhole(text)
	}
	return ofNumber(number.truncate)(args)
}

func add(args []value) (value, error) {
	if left, ok := args[0].(string); ok {
		right, err := as[string](args[1], "text")
		return left + right, err
	}
	return ofNumbers(number.plus)(args)
}

// extreme makes min (-1) or max (1), which look into lists.
func extreme(sign int) function {
	var find function
	find = func(args []value) (best value, err error) {
		if len(args) == 0 {
			return nil, errors.New("an empty list has no least or greatest number")
		}
		for _, arg := range args {
			if list, ok := arg.([]value); ok {
				arg, err = find(list)
				if err != nil {
					return nil, err
				}
			}
			if best == nil {
				best = arg
			}
			n, m, err := twoNumbers([]value{arg, best})
			if err != nil {
				return nil, err
			}
			if n.compare(m) == sign {
				best = arg
			}
		}
		return best, nil
	}
	return find
}

// ordered makes an operator that holds if the comparison of its sides gives from least to most.
func ordered(least, most int) function {
	return func(args []value) (value, error) {
		var order int
		if left, ok := args[0].(string); ok {
			right, err := as[string](args[1], "text")
			if err != nil {
				return nil, err
			}
			order = strings.Compare(left, right)
		} else {
			n, m, err := twoNumbers(args)
			if err != nil {
				return nil, err
			}
			order = n.compare(m)
		}
		return least <= order && order <= most, nil
	}
}

func equal(a, b value) bool {
	switch a := a.(type) {
	case number:
		b, ok := b.(number)
		return ok && a.compare(b) == 0
	case []value:
		b, ok := b.([]value)
		return ok && slices.EqualFunc(a, b, equal)
	}
	return a == b
}

func isIn(args []value) (value, error) {
	list, err := as[[]value](args[1], "a list")
	return slices.ContainsFunc(list, func(v value) bool { return equal(args[0], v) }), err
}

// count is a list's length, or a text's in characters. A byte that is not UTF-8 counts as one.
func count(v value) (int, error) {
	if list, ok := v.([]value); ok {
		return len(list), nil
	}
	text, err := as[string](v, "text or a list")
	return utf8.RuneCountInString(text), err
}

func length(args []value) (value, error) {
	n, err := count(args[0])
	return whole(int64(n)), err
}

// slice counts as len does, and a negative bound from the end.
func slice(args []value) (value, error) {
	size, err := count(args[0])
	if err != nil {
		return nil, err
	}
	first, end, err := twoNumbers(args[1:])
	if err != nil {
		return nil, err
	}
	if !first.isInt64() || !end.isInt64() {
		return nil, errors.New("the bounds of a slice are whole numbers of up to 64 bits")
	}
	clamp := func(bound int64) int {
		if bound < 0 {
			bound += int64(size)
		}
		return int(max(0, min(bound, int64(size))))
	}
	to := clamp(end.small)
	from := min(clamp(first.small), to)
	if list, ok := args[0].([]value); ok {
		return list[from:to], nil
	}
	text, _ := args[0].(string)
	text = text[offsetOf(text, from):]
	return text[:offsetOf(text, to-from)], nil
}

// offsetOf returns the bytes that a text's first characters take.
func offsetOf(text string, characters int) int {
	for offset := range text {
		if characters == 0 {
			return offset
		}
		characters--
	}
	return len(text)
}

// recased leaves bytes that are not UTF-8 as they are.
func recased(change func(rune) rune) function {
	return ofTexts(func(texts []string) (value, error) {
		out := make([]byte, 0, len(texts[0]))
		for rest := texts[0]; rest != ""; {
			r, size := utf8.DecodeRuneInString(rest)
			if r == utf8.RuneError {
				out = append(out, rest[:size]...)
			} else {
				out = utf8.AppendRune(out, change(r))
			}
			rest = rest[size:]
		}
		return string(out), nil
	})
}
