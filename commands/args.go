package commands

import (
	"math"

	"github.com/ninegrid/ninegrid/internal/base/decimal"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// A cursor reads a command's arguments in order. The first failure is kept until done, and ends every loop over more.
// The bytes alias the connection's input, so whatever outlives the command is copied.
type cursor struct {
	args  [][]byte // the name first
	next  int
	err   error
	upper [maxNameLength]byte
}

// fail keeps err, unless an earlier failure is kept.
func (a *cursor) fail(err error) {
	if a.err == nil {
		a.err = err
	}
}

// done returns the first failure, or a syntax error if arguments are left.
func (a *cursor) done() error {
	if a.more() {
		return errSyntax
	}
	return a.err
}

// more reports that nothing has failed and an argument is left.
func (a *cursor) more() bool { return a.err == nil && a.next < len(a.args) }

func (a *cursor) remaining() int { return len(a.args) - a.next }

// bytes reads an argument. A missing one is a syntax error.
func (a *cursor) bytes() []byte {
	if a.next == len(a.args) {
		a.fail(errSyntax)
		return nil
	}
	a.next++
	return a.args[a.next-1]
}

// take reads n arguments.
func (a *cursor) take(n int64) [][]byte {
	if n < 0 || n > int64(a.remaining()) {
		a.fail(errSyntax)
		return nil
	}
	a.next += int(n)
	return a.args[a.next-int(n) : a.next]
}

// rest reads all that are left.
func (a *cursor) rest() [][]byte { return a.take(int64(a.remaining())) }

func (a *cursor) restAsStrings() []string {
	texts := make([]string, a.remaining())
	for i := range texts {
		texts[i] = string(a.bytes())
	}
	return texts
}

// keyword reads an argument in upper case, for a switch. The result is valid until the next call.
func (a *cursor) keyword() string {
	arg := a.bytes()
	if len(arg) > len(a.upper) {
		return ""
	}
	for i, b := range arg {
		if 'a' <= b && b <= 'z' {
			b -= 'a' - 'A'
		}
		a.upper[i] = b
	}
	return raw.String(a.upper[:len(arg)])
}

// previous returns the argument last read, for an error that names it.
func (a *cursor) previous() []byte { return excerpt(a.args[a.next-1]) }

// accept reads the next argument if it is that word, in any case.
func (a *cursor) accept(word string) bool {
	if !a.more() || !isWord(a.args[a.next], word) {
		return false
	}
	a.next++
	return true
}

// either reads one of two words, and reports whether it was the first.
func (a *cursor) either(first, second string) bool {
	word := a.keyword()
	if word != first && word != second {
		a.fail(errSyntax)
	}
	return word == first
}

// isWord compares without regard to the case of ASCII letters.
func isWord(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, b := range arg {
		if lower := b | 0x20; b != word[i] && (lower != word[i]|0x20 || lower < 'a' || lower > 'z') {
			return false
		}
	}
	return true
}

func (a *cursor) integer() int64 { return a.integerIn(math.MinInt64, math.MaxInt64, errNotInteger) }

func (a *cursor) integerOr(invalid replyError) int64 {
	return a.integerIn(math.MinInt64, math.MaxInt64, invalid)
}

// integerIn reads an integer from low to high, and fails with invalid for anything else.
func (a *cursor) integerIn(low, high int64, invalid error) int64 {
	n, ok := decimal.ParseInt(a.bytes())
	if !ok || n < low || n > high {
		a.fail(invalid)
		return 0
	}
	return n
}

// integerBetween reads an integer, and names its bounds if it is outside them.
func (a *cursor) integerBetween(low, high int64) int64 {
	n := a.integer()
	if n < low || n > high {
		a.fail(errorf("value is out of range, value must between %d and %d", low, high))
		return 0
	}
	return n
}

// double reads a number, which may be infinite but is not NaN.
func (a *cursor) double() float64 { return a.doubleOr(errNotFloat) }

func (a *cursor) doubleOr(invalid error) float64 {
	f, ok := decimal.ParseDouble(a.bytes())
	if !ok {
		a.fail(invalid)
		return 0
	}
	return f
}

// cloneArgs copies a command out of the connection's input.
func cloneArgs(args [][]byte) [][]byte {
	size := 0
	for _, arg := range args {
		size += len(arg)
	}
	room, clone := make([]byte, 0, size), make([][]byte, len(args))
	for i, arg := range args {
		room = append(room, arg...)
		clone[i] = room[len(room)-len(arg) : len(room) : len(room)]
	}
	return clone
}
