package resp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Kind is the type of a reply, named by its RESP3 marker.
type Kind byte

// The kinds of reply. RESP2's two nulls are both KindNull.
const (
	KindStatus    Kind = '+'
	KindError     Kind = '-'
	KindInt       Kind = ':'
	KindBulk      Kind = '$'
	KindNull      Kind = '_'
	KindDouble    Kind = ','
	KindBool      Kind = '#'
	KindBigNumber Kind = '('
	KindVerbatim  Kind = '='
	KindArray     Kind = '*'
	KindMap       Kind = '%'
	KindSet       Kind = '~'
	KindPush      Kind = '>'
)

// Value is a decoded reply.
type Value struct {
	Kind      Kind
	Text      string  // of every kind but nulls and aggregates, numbers included, as sent
	Int       int64   // of KindInt; 1 or 0 for KindBool
	Elems     []Value // of an aggregate; a map alternates keys and values
	NullArray bool    // the null was RESP2's *-1
}

// Err returns the text of an error reply as an error, and nil for any other reply.
func (v Value) Err() error {
	if v.Kind != KindError {
		return nil
	}
	return errors.New(v.Text)
}

// Strings returns the Text of each element.
func (v Value) Strings() []string {
	texts := make([]string, len(v.Elems))
	for i, elem := range v.Elems {
		texts[i] = elem.Text
	}
	return texts
}

const maxNesting = 64

// ReadValue reads one reply of either version. It allocates as bytes arrive, never from a declared length.
func ReadValue(r *bufio.Reader) (Value, error) { return readValue(r, 0) }

func readValue(r *bufio.Reader, depth int) (Value, error) {
	line, err := r.ReadString('\n')
	if err != nil {
		if line != "" || depth > 0 {
			err = midReply(err)
		}
		return Value{}, err
	}
	if len(line) < 3 || line[len(line)-2] != '\r' {
		return Value{}, malformed(line)
	}
	kind, text := Kind(line[0]), line[1:len(line)-2]
	switch kind {
	case KindStatus, KindError, KindDouble, KindBigNumber:
		return Value{Kind: kind, Text: text}, nil
	case KindNull:
		return Value{Kind: kind}, nil
	case KindBool:
		if text == "t" {
			return Value{Kind: kind, Text: text, Int: 1}, nil
		}
		return Value{Kind: kind, Text: text}, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err != nil:
	case kind == KindInt:
		return Value{Kind: kind, Text: text, Int: n}, nil
	case n == -1 && (kind == KindBulk || kind == KindArray):
		return Value{Kind: KindNull, NullArray: kind == KindArray}, nil
	case n < 0 || n > 1<<40:
	case kind == KindBulk || kind == KindVerbatim:
		return readString(r, kind, n)
	case kind.aggregate() && depth < maxNesting:
		return readAggregate(r, kind, n, depth)
	}
	return Value{}, malformed(line)
}

func (k Kind) aggregate() bool {
	return k == KindArray || k == KindMap || k == KindSet || k == KindPush
}

func readString(r *bufio.Reader, kind Kind, n int64) (Value, error) {
	var body strings.Builder
	for left := n + 2; left > 0; {
		piece, err := r.Peek(int(min(left, int64(r.Size()))))
		if err != nil {
			return Value{}, midReply(err)
		}
		body.Write(piece)
		_, _ = r.Discard(len(piece)) // cannot fail: the bytes are buffered
		left -= int64(len(piece))
	}
	text, ended := strings.CutSuffix(body.String(), "\r\n")
	if !ended || (kind == KindVerbatim && len(text) < len(verbatimFormat)) {
		return Value{}, malformed(text)
	}
	if kind == KindVerbatim {
		text = text[len(verbatimFormat):]
	}
	return Value{Kind: kind, Text: text}, nil
}

func readAggregate(r *bufio.Reader, kind Kind, n int64, depth int) (Value, error) {
	if kind == KindMap {
		n *= 2
	}
	v := Value{Kind: kind}
	for range n {
		elem, err := readValue(r, depth+1)
		if err != nil {
			return Value{}, err
		}
		v.Elems = append(v.Elems, elem)
	}
	return v, nil
}

func midReply(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func malformed(text string) error { return fmt.Errorf("malformed reply %.40q", text) }

// A Decoder turns replies that are already in memory into Values, and keeps its buffer from one to the next.
type Decoder struct {
	source   bytes.Reader
	buffered bufio.Reader
}

// Decode returns the first reply in encoded.
func (d *Decoder) Decode(encoded []byte) (Value, error) {
	d.source.Reset(encoded)
	d.buffered.Reset(&d.source)
	return ReadValue(&d.buffered)
}
