package strings

import (
	"bytes"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/str"
)

const comparisonSyntax = "IFEQ value|IFNE value|IFDEQ digest|IFDNE digest"

// A comparisonKind is how SET or DELEX tests the string that a key holds. The zero value is no test.
type comparisonKind uint8

const (
	ifEqual comparisonKind = iota + 1
	ifNotEqual
	ifDigestEqual
	ifDigestNotEqual
)

func comparisonNamed(word string) comparisonKind {
	switch word {
	case "IFEQ":
		return ifEqual
	case "IFNE":
		return ifNotEqual
	case "IFDEQ":
		return ifDigestEqual
	case "IFDNE":
		return ifDigestNotEqual
	}
	return 0
}

type comparison struct {
	kind    comparisonKind
	operand []byte
}

// holds tests a string. A missing one, which is nil, is unequal to everything.
func (t comparison) holds(s *str.String) (bool, error) {
	const digestLength = 16
	wantsEqual := t.kind == ifEqual || t.kind == ifDigestEqual
	switch {
	case s == nil:
		return !wantsEqual, nil
	case t.kind == ifEqual || t.kind == ifNotEqual:
		return equals(s, t.operand) == wantsEqual, nil
	case len(t.operand) != digestLength:
		return false, call.Errorf("must be exactly %d hexadecimal characters", digestLength)
	}
	return call.IsWord(t.operand, digestOf(s)) == wantsEqual, nil
}

// eachPart yields the bytes of s in order, without a copy of the whole.
func eachPart(s *str.String, yield func(part []byte) bool) {
	const partLength = 32 << 10
	if text, short := s.Short(); short {
		yield(text)
		return
	}
	var part []byte
	for from := int64(0); from < s.Len(); from += partLength {
		part = s.AppendRange(part[:0], from, min(from+partLength, s.Len()))
		if !yield(part) {
			return
		}
	}
}

func equals(s *str.String, text []byte) bool {
	equal := s.Len() == int64(len(text))
	eachPart(s, func(part []byte) bool {
		equal = equal && bytes.HasPrefix(text, part)
		text = text[min(len(part), len(text)):]
		return equal
	})
	return equal
}

// digestOf returns the 64-bit XXH3 hash in hexadecimal. Clients compute the same themselves.
func digestOf(s *str.String) string {
	hasher := xxh3.New()
	eachPart(s, func(part []byte) bool {
		_, _ = hasher.Write(part) // it never fails
		return true
	})
	return fmt.Sprintf("%016x", hasher.Sum64())
}

func runDigest(c *call.Call) error {
	s, err := engine.Read[*str.String](c.Tx, c.Bytes())
	if s == nil {
		c.Out.Null()
		return err
	}
	c.Out.BulkString(digestOf(s))
	return nil
}

func runDelEx(c *call.Call) error {
	key := c.Bytes()
	if c.More() {
		if c.Remaining() != 2 {
			return call.WrongArity(c.Spec)
		}
		if err := c.Server.NeedReadRight(key); err != nil {
			return err
		}
	}
	held, fx, err := c.Tx.Write(key)
	if held == nil {
		c.Out.Int(0)
		return err
	}
	deletes := true
	if c.More() {
		s, isString := held.(*str.String)
		if !isString {
			return call.Errorf("Key should be of string type if conditions are specified")
		}
		test := comparison{comparisonNamed(c.Keyword()), c.Bytes()}
		if test.kind == 0 {
			return call.Errorf("Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
		}
		deletes, err = test.holds(s)
	}
	c.Out.Bool(deletes && fx.Delete())
	return err
}
