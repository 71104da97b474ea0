package call

import (
	"math"

	"github.com/ninegrid/ninegrid/internal/base/decimal"
	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// A Cursor reads a command's arguments in order. The first failure is kept until Done, and ends every loop over More.
// The bytes alias the connection's input, so whatever outlives the command is copied.
type Cursor struct {
	Args  [][]byte // the name first
	Next  int
	Err   error
	upper [maxNameLength]byte
}

// Fail keeps err, unless an earlier failure is kept.
func (a *Cursor) Fail(err error) {
	if a.Err == nil {
		a.Err = err
	}
}

// Done returns the first failure, or a syntax error if arguments are left.
func (a *Cursor) Done() error {
	if a.More() {
		return ErrSyntax
	}
	return a.Err
}

// More reports that nothing has failed and an argument is left.
func (a *Cursor) More() bool { return a.Err == nil && a.Next < len(a.Args) }

func (a *Cursor) Remaining() int { return len(a.Args) - a.Next }

// Bytes reads an argument. A missing one is a syntax error.
func (a *Cursor) Bytes() []byte {
	if a.Next == len(a.Args) {
		a.Fail(ErrSyntax)
		return nil
	}
	a.Next++
	return a.Args[a.Next-1]
}

// Take reads n arguments.
func (a *Cursor) Take(n int64) [][]byte {
	if n < 0 || n > int64(a.Remaining()) {
		a.Fail(ErrSyntax)
		return nil
	}
	a.Next += int(n)
	return a.Args[a.Next-int(n) : a.Next]
}

// Rest reads all that are left.
func (a *Cursor) Rest() [][]byte { return a.Take(int64(a.Remaining())) }

// Keyword reads an argument in upper case, for a switch. The result is valid until the next call.
func (a *Cursor) Keyword() string {
	arg := a.Bytes()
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

// Previous returns the argument last read, for an error that names it.
func (a *Cursor) Previous() []byte { return Excerpt(a.Args[a.Next-1]) }

// Accept reads the next argument if it is that word, in any case.
func (a *Cursor) Accept(word string) bool {
	if !a.More() || !IsWord(a.Args[a.Next], word) {
		return false
	}
	a.Next++
	return true
}

// Either reads one of two words, and reports whether it was the first.
func (a *Cursor) Either(first, second string) bool {
	word := a.Keyword()
	if word != first && word != second {
		a.Fail(ErrSyntax)
	}
	return word == first
}

// IsWord compares without regard to the case of ASCII letters.
func IsWord(arg []byte, word string) bool {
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

func (a *Cursor) Integer() int64 { return a.IntegerIn(math.MinInt64, math.MaxInt64, ErrNotInteger) }

func (a *Cursor) IntegerOr(invalid Error) int64 {
	return a.IntegerIn(math.MinInt64, math.MaxInt64, invalid)
}

// IntegerIn reads an integer from low to high, and fails with invalid for anything else.
func (a *Cursor) IntegerIn(low, high int64, invalid error) int64 {
	n, ok := decimal.ParseInt(a.Bytes())
	if !ok || n < low || n > high {
		a.Fail(invalid)
		return 0
	}
	return n
}

// IntegerBetween reads an integer, and names its bounds if it is outside them.
func (a *Cursor) IntegerBetween(low, high int64) int64 {
	n := a.Integer()
	if n < low || n > high {
		a.Fail(Errorf("value is out of range, value must between %d and %d", low, high))
		return 0
	}
	return n
}

// Double reads a number, which may be infinite but is not NaN.
func (a *Cursor) Double() float64 { return a.DoubleOr(ErrNotFloat) }

func (a *Cursor) DoubleOr(invalid error) float64 {
	f, ok := decimal.ParseDouble(a.Bytes())
	if !ok {
		a.Fail(invalid)
		return 0
	}
	return f
}

// CloneArgs copies a command out of the connection's input.
func CloneArgs(args [][]byte) [][]byte {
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
