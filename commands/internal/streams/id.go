package streams

import (
	"bytes"
	"math"
	"strconv"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine/stream"
	"github.com/ninegrid/ninegrid/internal/base/decimal"
)

const errStreamID call.Error = "ERR Invalid stream ID specified as stream command argument"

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

func streamIDFrom(c *call.Call, text []byte, missingSeq uint64) stream.ID {
	id, ok := parseStreamID(text, missingSeq)
	if !ok {
		c.Fail(errStreamID)
	}
	return id
}

func readStreamID(c *call.Call) stream.ID { return streamIDFrom(c, c.Bytes(), 0) }

// readStreamIDs reads the remaining arguments. The result is valid until the connection's next command.
func readStreamIDs(c *call.Call) []stream.ID {
	ids := call.Scratch[[]stream.ID](c)
	for *ids = (*ids)[:0]; c.More(); {
		*ids = append(*ids, readStreamID(c))
	}
	return *ids
}

// streamBound also takes - and + for the least and the greatest ID.
func parseStreamBound(c *call.Call, text []byte, missingSeq uint64) stream.ID {
	switch string(text) {
	case "-":
		return stream.ID{}
	case "+":
		return stream.MaxID()
	}
	return streamIDFrom(c, text, missingSeq)
}

// parseIntervalStart returns the first ID of an interval. A bracket before the ID leaves it out.
func parseIntervalStart(c *call.Call, text []byte) stream.ID {
	if len(text) < 2 || text[0] != '(' {
		return parseStreamBound(c, text, 0)
	}
	id, ok := streamIDFrom(c, text[1:], 0).Next()
	if !ok {
		c.Fail(call.Error("ERR invalid start ID for the interval"))
	}
	return id
}

func parseIntervalEnd(c *call.Call, text []byte) stream.ID {
	if len(text) < 2 || text[0] != '(' {
		return parseStreamBound(c, text, math.MaxUint64)
	}
	id, ok := streamIDFrom(c, text[1:], math.MaxUint64).Previous()
	if !ok {
		c.Fail(call.Error("ERR invalid end ID for the interval"))
	}
	return id
}

func replyID(c *call.Call, id stream.ID) {
	var room [41]byte
	c.Out.Bulk(id.Append(room[:0]))
}

func replyStreamEntry(c *call.Call, e stream.Entry) {
	c.Out.Array(2)
	replyID(c, e.ID)
	c.Out.Array(2 * e.Pairs)
	for name, value := range e.Fields() {
		c.Out.Bulk(name)
		c.Out.Bulk(value)
	}
}

// replyEach replies with an array of up to limit items, or of all if it is 0, and returns their number.
func replyEach[T any](c *call.Call, items func(yield func(T) bool), limit int64, reply func(T)) (n int) {
	mark := c.Out.Begin()
	for item := range items {
		reply(item)
		n++
		if int64(n) == limit {
			break
		}
	}
	c.Out.EndArray(mark, n)
	return n
}

// entryReplier returns a function that writes each entry that it is given.
func entryReplier(c *call.Call) func(stream.Entry) {
	return func(e stream.Entry) { replyStreamEntry(c, e) }
}
