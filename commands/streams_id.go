package commands

import (
	"bytes"
	"math"
	"strconv"

	"github.com/ninegrid/ninegrid/engine/stream"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

const errStreamID replyError = "ERR Invalid stream ID specified as stream command argument"

// parseIDPart is as lenient as C's strtoull, with which Redis reads IDs.
func parseIDPart(text []byte) (n uint64, ok bool) {
	if signed, ok := decimal.ParseInt(text); ok {
		return uint64(signed), signed >= 0
	}
	text, negative := bytes.CutPrefix(bytes.TrimLeft(text, " \t\n\v\f\r"), []byte("-"))
	if !negative {
		text = bytes.TrimPrefix(text, []byte("+"))
	}
	n, err := strconv.ParseUint(string(text), 10, 64)
	if negative {
		n = -n
	}
	return n, err == nil
}

// parseStreamID reads ms-seq, or ms alone with that sequence number.
func parseStreamID(text []byte, missingSeq uint64) (id stream.ID, ok bool) {
	const maxLength = 127
	ms, seq, hasSeq := bytes.Cut(text, []byte("-"))
	id.Seq = missingSeq
	id.Ms, ok = parseIDPart(ms)
	if ok && hasSeq {
		id.Seq, ok = parseIDPart(seq)
	}
	return id, ok && len(text) <= maxLength
}

func (c *call) streamIDFrom(text []byte, missingSeq uint64) stream.ID {
	id, ok := parseStreamID(text, missingSeq)
	if !ok {
		c.fail(errStreamID)
	}
	return id
}

func (c *call) streamID() stream.ID { return c.streamIDFrom(c.bytes(), 0) }

// streamIDs reads the remaining arguments. The result is valid until the connection's next command.
func (c *call) streamIDs() []stream.ID {
	ids := scratch[[]stream.ID](c)
	for *ids = (*ids)[:0]; c.more(); {
		*ids = append(*ids, c.streamID())
	}
	return *ids
}

// streamBound also takes - and + for the least and the greatest ID.
func (c *call) streamBound(text []byte, missingSeq uint64) stream.ID {
	switch string(text) {
	case "-":
		return stream.ID{}
	case "+":
		return stream.MaxID()
	}
	return c.streamIDFrom(text, missingSeq)
}

// intervalStart returns the first ID of an interval. A bracket before the ID leaves it out.
func (c *call) intervalStart(text []byte) stream.ID {
	if len(text) < 2 || text[0] != '(' {
		return c.streamBound(text, 0)
	}
	id, ok := c.streamIDFrom(text[1:], 0).Next()
	if !ok {
		c.fail(replyError("ERR invalid start ID for the interval"))
	}
	return id
}

func (c *call) intervalEnd(text []byte) stream.ID {
	if len(text) < 2 || text[0] != '(' {
		return c.streamBound(text, math.MaxUint64)
	}
	id, ok := c.streamIDFrom(text[1:], math.MaxUint64).Previous()
	if !ok {
		c.fail(replyError("ERR invalid end ID for the interval"))
	}
	return id
}

func (c *call) replyID(id stream.ID) {
	var room [41]byte
	c.out.Bulk(id.Append(room[:0]))
}

func (c *call) replyStreamEntry(e stream.Entry) {
	c.out.Array(2)
	c.replyID(e.ID)
	c.out.Array(2 * e.Pairs)
	for name, value := range e.Fields() {
		c.out.Bulk(name)
		c.out.Bulk(value)
	}
}

// replyEach replies with an array of up to limit items, or of all if it is 0, and returns their number.
func replyEach[T any](c *call, items func(yield func(T) bool), limit int64, reply func(T)) (n int) {
	mark := c.out.Begin()
	for item := range items {
		reply(item)
		n++
		if int64(n) == limit {
			break
		}
	}
	c.out.EndArray(mark, n)
	return n
}
