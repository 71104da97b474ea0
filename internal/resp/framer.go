package resp

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/tidwall/redcon"
)

// Limit is an upper bound, with the name of the setting that a refusal points to.
type Limit struct {
	Max     int
	Setting string
}

// Limits bounds one command.
type Limits struct {
	Args   Limit // arguments, the command's name included
	Bulk   Limit // bytes of one argument
	Inline Limit // bytes of an inline command's line
}

// ProtocolError is input after which a connection cannot go on. Its text starts as Redis's does.
type ProtocolError string

func (e ProtocolError) Error() string { return "Protocol error: " + string(e) }

const (
	errCount  ProtocolError = "invalid multibulk length"
	errLength ProtocolError = "invalid bulk length"
	errInline ProtocolError = "too big inline request"
	errQuotes ProtocolError = "unbalanced quotes in request"
	errEnding ProtocolError = "expected CRLF after bulk data"
)

func (l Limit) exceeded(cause ProtocolError) error {
	return ProtocolError(fmt.Sprintf("%s: more than %s (%d)", string(cause), l.Setting, l.Max))
}

// MaxRun is the most commands that Framer.Next returns at once.
const MaxRun = 128

// A Command is one request. An empty one has a size and no arguments.
type Command struct {
	Args [][]byte
	Size int // in the input
}

// Framer cuts a connection's input into commands. Those that have arrived whole and have few arguments take one pass.
// For any other it checks each header once, however the input is split, and hands redcon's parser only whole, valid
// frames: that parser neither resumes nor survives hostile lengths. The zero value is ready.
type Framer struct {
	checked int // bytes of the current command known to be well formed
	left    int // arguments after those; 0 until the count is read
	args    [][]byte
	words   []byte // holds the arguments of an inline command
	run     []Command
}

// Next returns some of the commands at the start of input, or none if the first is incomplete: then call again with
// the same bytes and more. The caller need not use them all. They are valid until the next call, while input is
// unchanged. Every error is a ProtocolError and is final.
func (f *Framer) Next(input []byte, limits *Limits) ([]Command, error) {
	f.run, f.args = f.run[:0], f.args[:0]
	for rest := input; f.left == 0 && len(f.run) < MaxRun; {
		size := f.takeWhole(rest, limits)
		if size == 0 {
			break
		}
		rest = rest[size:]
	}
	if len(f.run) > 0 || len(input) == 0 {
		return f.run, nil
	}
	args, size, err := f.resume(input, limits)
	if size > 0 {
		f.run = append(f.run, Command{args, size})
	}
	return f.run, err
}

// takeWhole adds the command at the start of input to the run, if it is whole and valid and has under a hundred
// arguments, and returns its size or 0.
func (f *Framer) takeWhole(input []byte, limits *Limits) (size int) {
	count, at := readShortNumber(input)
	if at == 0 || input[0] != '*' || count > int64(limits.Args.Max) {
		return 0
	}
	first := len(f.args)
	f.args = slices.Grow(f.args, int(count))
	args := f.args[first : first+int(count) : first+int(count)]
	for i := range args {
		rest := input[at:]
		length, start := readShortNumber(rest)
		if start == 0 {
			length, start = readNumber(rest, min(1, len(rest)))
		}
		if start <= 0 || rest[0] != '$' || length < 0 || length > int64(min(limits.Bulk.Max, len(rest)-start-2)) {
			return 0
		}
		end := start + int(length)
		if rest[end] != '\r' || rest[end+1] != '\n' {
			return 0
		}
		args[i], at = rest[start:end:end], at+end+2
	}
	f.args, f.run = f.args[:first+len(args)], append(f.run, Command{args, at})
	return at
}

// resume goes on with the command at the start of input. Its size is 0 while it is incomplete.
func (f *Framer) resume(input []byte, limits *Limits) (args [][]byte, size int, err error) {
	if input[0] != '*' {
		return f.inline(input, limits)
	}
	if f.left == 0 {
		count, end := readNumber(input, 1)
		switch {
		case end == incomplete:
			return nil, 0, nil
		case end == invalid:
			return nil, 0, errCount
		case count <= 0:
			return nil, end, nil
		case count > int64(limits.Args.Max):
			return nil, 0, limits.Args.exceeded(errCount)
		}
		f.checked, f.left = end, int(count)
	}
	if err := f.checkArguments(input, &limits.Bulk); err != nil || f.left > 0 {
		return nil, 0, err
	}
	size, f.checked = f.checked, 0
	_, f.args, _, _, err = redcon.ReadNextCommand(input[:size], f.args)
	if err != nil {
		return nil, 0, errEnding // the only thing left for it to check
	}
	return f.args, size, nil
}

// checkArguments moves over the arguments that have arrived whole.
func (f *Framer) checkArguments(input []byte, limit *Limit) error {
	at, left := f.checked, f.left
	for ; left > 0 && at < len(input); left-- {
		if input[at] != '$' {
			return ProtocolError("expected '$', got '" + string(input[at:at+1]) + "'")
		}
		length, end := readShortNumber(input[at:])
		if end > 0 {
			end += at
		} else if length, end = readNumber(input, at+1); end == incomplete {
			break
		} else if end == invalid || length < 0 {
			return errLength
		}
		if length > int64(limit.Max) {
			return limit.exceeded(errLength)
		}
		if length+2 > int64(len(input)-end) {
			break
		}
		at = end + int(length) + 2
	}
	f.checked, f.left = at, left
	return nil
}

// readShortNumber reads a header of one or two digits, and returns a size of 0 for any other.
func readShortNumber(header []byte) (n int64, size int) {
	if len(header) < 5 {
		return 0, 0
	}
	first, second := header[1]-'0', header[2]-'0'
	if first <= 9 && header[2] == '\r' && header[3] == '\n' {
		return int64(first), 4
	}
	if first-1 <= 8 && second <= 9 && header[3] == '\r' && header[4] == '\n' {
		return int64(first*10 + second), 5
	}
	return 0, 0
}

// What readNumber returns in place of an offset.
const (
	incomplete = 0
	invalid    = -1
)

// readNumber reads a decimal without a plus or leading zeros, and its line end. It returns the offset after them.
func readNumber(input []byte, at int) (n int64, end int) {
	sign := int64(1)
	if at < len(input) && input[at] == '-' {
		sign, at = -1, at+1
	}
	for end = at; end < len(input) && input[end]-'0' <= 9; end++ {
		if n >= math.MaxInt64/10 || (n == 0 && end > at) {
			return 0, invalid
		}
		n = n*10 + int64(input[end]-'0')
	}
	switch {
	case end == len(input):
		return 0, incomplete
	case end == at || input[end] != '\r' || (sign < 0 && n == 0):
		return 0, invalid
	case end+1 == len(input):
		return 0, incomplete
	case input[end+1] != '\n':
		return 0, invalid
	}
	return sign * n, end + 2
}

func (f *Framer) inline(input []byte, limits *Limits) (args [][]byte, size int, err error) {
	line := input
	if i := bytes.IndexByte(input[f.checked:], '\n'); i >= 0 {
		line = input[:f.checked+i]
		size = len(line) + 1
	}
	if len(bytes.TrimSuffix(line, []byte("\r"))) > limits.Inline.Max {
		return nil, 0, limits.Inline.exceeded(errInline)
	}
	if size == 0 {
		f.checked = len(input)
		return nil, 0, nil
	}
	f.checked = 0
	f.args, f.words, err = appendWords(f.args[:0], f.words, line)
	if err != nil {
		return nil, 0, errQuotes
	}
	if len(f.args) > limits.Args.Max {
		return nil, 0, limits.Args.exceeded(errCount)
	}
	for _, arg := range f.args {
		if len(arg) > limits.Bulk.Max {
			return nil, 0, limits.Bulk.exceeded(errLength)
		}
	}
	return f.args, size, nil
}

// Release drops the memory that earlier commands left behind, and with it every reference to their input.
func (f *Framer) Release() { f.args, f.words, f.run = nil, nil, nil }
