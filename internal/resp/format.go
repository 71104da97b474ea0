package resp

import (
	"fmt"
	"strconv"
	"strings"
)

// String returns the reply on one line: OK, 3, "bulk", nil, 1.5, [a b], {k: v} or (error) ERR text. Strings are
// quoted wherever they stand, so a list of two reads ["a" "b"]. Sets and pushes look like arrays.
func (v Value) String() string {
	switch v.Kind {
	case KindError:
		return "(error) " + v.Text
	case KindBulk, KindVerbatim:
		return Quote(v.Text)
	case KindNull:
		return "nil"
	case KindBool:
		return strconv.FormatBool(v.Int == 1)
	case KindArray, KindSet, KindPush:
		return "[" + strings.Join(v.entries(Value.String, ""), " ") + "]"
	case KindMap:
		return "{" + strings.Join(v.entries(Value.String, ": "), ", ") + "}"
	}
	return v.Text
}

// entries formats each element, or each pair of a map with the separator between key and value.
func (v Value) entries(format func(Value) string, separator string) []string {
	var texts []string
	for i, elem := range v.Elems {
		if v.Kind == KindMap && i%2 == 1 {
			texts[i/2] += separator + format(elem)
		} else {
			texts = append(texts, format(elem))
		}
	}
	return texts
}

// CLI returns the reply as interactive redis-cli prints it, without the last line break.
func (v Value) CLI() string {
	switch v.Kind {
	case KindInt:
		return "(integer) " + v.Text
	case KindDouble:
		return "(double) " + v.Text
	case KindBigNumber:
		return "(big number) " + v.Text
	case KindNull, KindBool:
		return "(" + v.String() + ")"
	case KindVerbatim:
		return v.Text
	case KindArray:
		return v.numbered(')', "array")
	case KindPush:
		return v.numbered(')', "push")
	case KindSet:
		return v.numbered('~', "set")
	case KindMap:
		return v.numbered('#', "hash")
	}
	return v.String()
}

func (v Value) numbered(mark byte, name string) string {
	if len(v.Elems) == 0 {
		return "(empty " + name + ")"
	}
	entries := v.entries(Value.CLI, " => ")
	width := len(strconv.Itoa(len(entries)))
	indent := "\n" + strings.Repeat(" ", width+2)
	for i, entry := range entries {
		entries[i] = fmt.Sprintf("%*d%c %s", width, i+1, mark, strings.ReplaceAll(entry, "\n", indent))
	}
	return strings.Join(entries, "\n")
}
