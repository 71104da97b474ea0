package importer

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var (
	// spelledNumber matches digits in groups, or with a decimal comma.
	spelledNumber = regexp.MustCompile(`^-?\d{1,3}(?:[,.'’\p{Zs}]\d{3})*(?:[,.]\d+)?$|^-?\d+,\d+$`)
	// groupedNumber matches digits in groups, as they are written where the decimal mark is a comma.
	groupedNumber = regexp.MustCompile(`^-?[1-9]\d{0,2}(?:[.'’\p{Zs}]\d{3})+(?:,\d+)?$`)
)

// numberColumns finds the fields that hold numbers which WHERE could not compare as they are written.
type numberColumns struct {
	byName map[string]*numberColumn
	all    []*numberColumn
}

type numberColumn struct {
	name      string
	isText    bool // a value is no number in any spelling
	notCommas bool // a value is no number where the decimal mark is a comma
	hasBoth   bool // a value has groups and a decimal comma, which shows what the groups of the others mean
	// The first value that WHERE cannot compare, and the first in groups.
	spelled, grouped example
}

type example struct {
	value string
	line  int
}

func (e *example) keepFirst(value string, line int) {
	if e.line == 0 {
		*e = example{strings.Clone(value), line}
	}
}

func newNumberColumns() *numberColumns { return &numberColumns{byName: make(map[string]*numberColumn)} }

func (n *numberColumns) add(place Place) {
	for i := 0; i < len(place.Fields); i += 2 {
		c := n.byName[place.Fields[i]]
		if c == nil && len(n.all) < maxColumns {
			c = &numberColumn{name: strings.Clone(place.Fields[i])}
			n.byName[c.name], n.all = c, append(n.all, c)
		}
		if c != nil && !c.isText {
			c.add(place.Fields[i+1], place.Line)
		}
	}
}

func (c *numberColumn) add(value string, line int) {
	isCommaNumber := !strings.Contains(value, ".") && isNumber(strings.Replace(value, ",", ".", 1))
	if !c.notCommas && !isCommaNumber {
		c.notCommas = !groupedNumber.MatchString(value)
		c.hasBoth = c.hasBoth || strings.Contains(value, ",")
		c.grouped.keepFirst(value, line)
	}
	if !isNumber(value) {
		c.isText = !isCommaNumber && !spelledNumber.MatchString(value)
		c.spelled.keepFirst(value, line)
	}
}

func isNumber(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return err == nil
}

// decide returns the fields to rewrite with withDecimalPoint, which needs a file whose coordinates have decimal
// commas. It names the other fields of numbers that may be misread. They stay as they are, since 1,234 and 1.234 each
// have two readings.
func (n *numberColumns) decide(decimalCommas bool) (rewrite map[string]bool, notes []string) {
	rewrite = make(map[string]bool)
	for _, c := range n.all {
		switch commas := decimalCommas && !c.notCommas; {
		case c.isText:
		case commas && (c.grouped.line == 0 || c.hasBoth):
			rewrite[c.name] = true
		case c.spelled.line != 0:
			notes = append(notes, fmt.Sprintf("line %d: %s %.40q stays text, which WHERE cannot compare as a number; "+
				"write numbers like 1234.5 if it should", c.spelled.line, c.name, c.spelled.value))
		case commas:
			notes = append(notes, fmt.Sprintf("line %d: the point in %s %q counts as a decimal point; "+
				"remove it if it marks thousands", c.grouped.line, c.name, c.grouped.value))
		}
	}
	return rewrite, notes
}

func withDecimalPoint(number string) string {
	return strings.Map(func(r rune) rune {
		if r == ',' {
			return '.'
		}
		if strings.ContainsRune(".'’", r) || unicode.IsSpace(r) {
			return -1
		}
		return r
	}, number)
}

// maxExponent bounds the zeros that plainNumber writes out. No double needs more.
const maxExponent = 400

// plainNumber spells a JSON number in one way, exactly, so that 7, 7.0 and 0.7e1 are one value to WHERE.
func plainNumber(number string) string {
	if at := strings.IndexAny(number, "eE"); at >= 0 {
		exponent, err := strconv.Atoi(number[at+1:])
		if err != nil || max(exponent, -exponent) > maxExponent || at > maxExponent {
			return number
		}
		exact, _ := new(big.Rat).SetString(number)
		decimals, _ := exact.FloatPrec()
		return exact.FloatString(decimals)
	}
	if strings.Contains(number, ".") {
		number = strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
	}
	if number == "-0" {
		return "0"
	}
	return number
}
