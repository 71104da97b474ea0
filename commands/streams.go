package commands

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
)

func streamFamily() family {
	const trimming = "(MAXLEN|MINID) [=|~] threshold [LIMIT count]"
	specs := []spec{
		{name: "xadd", arity: -5, flags: flagWrite | flagDenyOOM | flagFast, keys: firstKey(writes), run: runXAdd,
			syntax:  "key [NOMKSTREAM] [" + trimming + "] (*|id) field value [field value ...]",
			summary: "Appends an entry to a stream."},
		{name: "xtrim", arity: -4, flags: flagWrite, keys: firstKey(writes), run: runXTrim,
			syntax: "key " + trimming, summary: "Removes the oldest entries of a stream."},
		{name: "xdel", arity: -3, flags: flagWrite | flagFast, keys: firstKey(writes), run: runXDel,
			syntax: "key id [id ...]", summary: "Removes entries from a stream."},
		{name: "xlen", arity: 2, flags: flagReadOnly | flagFast, keys: firstKey(inspects), run: runXLen,
			syntax: "key", summary: "Counts the entries of a stream."},
		{name: "xrange", arity: -4, flags: flagReadOnly, keys: firstKey(reads), run: runXRange,
			syntax: "key start end [COUNT count]", summary: "Returns the entries between two IDs, oldest first."},
		{name: "xrevrange", arity: -4, flags: flagReadOnly, keys: firstKey(reads), run: runXRevRange,
			syntax: "key end start [COUNT count]", summary: "Returns the entries between two IDs, newest first."},
		{name: "xsetid", arity: -3, flags: flagWrite | flagDenyOOM | flagFast, keys: firstKey(writes), run: runXSetID,
			syntax:  "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
			summary: "Sets the last ID of a stream."},
		xinfoSpec(),
		xgroupSpec(),
	}
	return family{group: "stream", types: []*engine.Type{stream.Type},
		specs: slices.Concat(specs, streamReadSpecs(), streamPendingSpecs())}
}

// trimOptions are the options that XADD and XTRIM share.
type trimOptions struct {
	stream.Trim
	given, limitGiven bool
}

// accept reads one option, if one is next.
func (t *trimOptions) accept(c *call) bool {
	if c.remaining() < 2 {
		return false
	}
	if c.accept("LIMIT") {
		t.Limit, t.limitGiven = c.integer(), true
		if t.Limit < 0 {
			c.fail(replyError("ERR The LIMIT argument must be >= 0."))
		}
		return true
	}
	byLength := c.accept("MAXLEN")
	if !byLength && !c.accept("MINID") {
		return false
	}
	if t.given {
		c.fail(replyError("ERR syntax error, MAXLEN and MINID options at the same time are not compatible"))
	}
	t.given, t.WholePages = true, c.remaining() > 1 && !c.accept("=") && c.accept("~")
	if !byLength {
		t.MaxLen, t.MinID = math.MaxInt64, c.streamID()
	} else if t.MaxLen = c.integer(); t.MaxLen < 0 {
		c.fail(replyError("ERR The MAXLEN argument must be >= 0."))
	}
	return true
}

func (t *trimOptions) finish(c *call, required bool) {
	const defaultLimit = 10000
	switch {
	case t.Limit != 0 && !t.given:
		c.fail(replyError("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy"))
	case required && !t.given:
		c.fail(replyError("ERR syntax error, XTRIM must be called with a trimming strategy"))
	case t.limitGiven && !t.WholePages:
		c.fail(replyError("ERR syntax error, LIMIT cannot be used without the special ~ option"))
	case t.WholePages && !t.limitGiven:
		t.Limit = defaultLimit
	}
}

// A requestedID is XADD's ID, of which the server may have to choose all or the sequence number.
type requestedID struct {
	stream.ID
	automatic, automaticSeq bool
}

func (c *call) requestedID() requestedID {
	text := c.bytes()
	if string(text) == "*" {
		return requestedID{automatic: true}
	}
	if ms, found := bytes.CutSuffix(text, []byte("-*")); found && !bytes.Contains(ms, []byte("-")) {
		return requestedID{ID: c.streamIDFrom(ms, 0), automaticSeq: true}
	}
	return requestedID{ID: c.streamIDFrom(text, 0)}
}

const errStreamExhausted replyError = "ERR The stream has exhausted the last possible ID, unable to add more items"

func (r requestedID) resolve(s *stream.Stream, tx *engine.Tx) (stream.ID, error) {
	last := s.Marks().LastID
	switch {
	case last == stream.MaxID():
		return last, errStreamExhausted
	case r.automatic:
		r.ID, _ = s.NextID(tx.Now())
	case r.automaticSeq && r.Ms == last.Ms:
		r.Seq = last.Seq + 1
	}
	if !last.Less(r.ID) {
		return last, replyError("ERR The ID specified in XADD is equal or smaller than the target stream top item")
	}
	return r.ID, nil
}

// openStream opens a stream for writing, and makes it if create says so.
func (c *call) openStream(key []byte, create bool) (*stream.Stream, *engine.Effects, error) {
	if create {
		return engine.Create[*stream.Stream](c.tx, key, stream.Type)
	}
	return engine.Write[*stream.Stream](c.tx, key)
}

func runXAdd(c *call) error {
	key, create := c.bytes(), true
	var trim trimOptions
	for c.more() {
		if c.accept("NOMKSTREAM") {
			create = false
		} else if !trim.accept(c) {
			break
		}
	}
	var requested requestedID
	if c.more() {
		requested = c.requestedID()
	}
	trim.finish(c, false)
	fields := c.rest()
	if len(fields) == 0 || len(fields)%2 != 0 {
		c.fail(wrongArity(c.spec))
	} else if requested == (requestedID{}) {
		c.fail(replyError("ERR The ID specified in XADD must be greater than 0-0"))
	}
	if err := c.done(); err != nil {
		return err
	}
	s, fx, err := c.openStream(key, create)
	if s == nil {
		c.out.Null()
		return err
	}
	id, err := requested.resolve(s, c.tx)
	if err != nil {
		return err
	}
	s.Add(fx, id, fields)
	if trim.given {
		s.Trim(fx, trim.Trim)
	}
	c.replyID(id)
	return nil
}

func runXTrim(c *call) error {
	key := c.bytes()
	var trim trimOptions
	for c.more() {
		if !trim.accept(c) {
			c.fail(errSyntax)
		}
	}
	trim.finish(c, true)
	if err := c.done(); err != nil {
		return err
	}
	s, fx, err := c.openStream(key, false)
	if s == nil {
		c.out.Int(0)
		return err
	}
	c.out.Int(int64(s.Trim(fx, trim.Trim)))
	return nil
}

func runXDel(c *call) error {
	s, fx, err := c.openStream(c.bytes(), false)
	if s == nil {
		c.out.Int(0)
		return err
	}
	return c.countIDs(func(id stream.ID) bool { return s.Delete(fx, id) })
}

// countIDs reads the remaining IDs, and then replies with the number for which change reports success.
func (c *call) countIDs(change func(stream.ID) bool) error {
	ids := c.streamIDs()
	if err := c.done(); err != nil {
		return err
	}
	var n int64
	for _, id := range ids {
		if change(id) {
			n++
		}
	}
	c.out.Int(n)
	return nil
}

func runXLen(c *call) error {
	s, err := engine.Read[*stream.Stream](c.tx, c.bytes())
	if s == nil {
		c.out.Int(0)
		return err
	}
	c.out.Int(int64(s.Len()))
	return nil
}

func runXRange(c *call) error    { return c.streamRange(c.args[2], c.args[3], false) }
func runXRevRange(c *call) error { return c.streamRange(c.args[3], c.args[2], true) }

func (c *call) streamRange(startText, endText []byte, reverse bool) error {
	key, start, end, count := c.take(3)[0], c.intervalStart(startText), c.intervalEnd(endText), int64(math.MaxInt64)
	for c.accept("COUNT") {
		count = c.integer()
	}
	if err := c.done(); err != nil {
		return err
	}
	s, err := engine.Read[*stream.Stream](c.tx, key)
	switch {
	case s == nil:
		c.out.Array(0)
	case count <= 0:
		c.out.NullArray()
	case reverse:
		replyEach(c, s.Descend(end, start), count, c.replyStreamEntry)
	default:
		replyEach(c, s.Ascend(start, end), count, c.replyStreamEntry)
	}
	return err
}

func runXSetID(c *call) error {
	const smaller = "The ID specified in XSETID is smaller than "
	key, marks := c.bytes(), stream.Marks{LastID: c.streamID(), Added: stream.Unknown}
	for c.more() {
		switch c.keyword() {
		case "ENTRIESADDED":
			marks.Added = c.integer()
			if marks.Added < 0 {
				c.fail(replyError("ERR entries_added must be positive"))
			}
		case "MAXDELETEDID":
			marks.MaxDeleted = c.streamID()
			if marks.LastID.Less(marks.MaxDeleted) {
				c.fail(errorf(smaller + "the provided max_deleted_entry_id"))
			}
		default:
			c.fail(errSyntax)
		}
	}
	if err := c.done(); err != nil {
		return err
	}
	s, fx, err := c.openStream(key, false)
	if s == nil {
		return cmp.Or[error](err, errNoSuchKey)
	}
	switch last, _ := s.Last(); {
	case marks.LastID.Less(s.Marks().MaxDeleted):
		return errorf(smaller + "current max_deleted_entry_id")
	case marks.LastID.Less(last.ID):
		return errorf(smaller + "the target stream top item")
	case marks.Added == stream.Unknown:
		marks.Added = s.Marks().Added
	case marks.Added < int64(s.Len()):
		return errorf("The entries_added specified in XSETID is smaller than the target stream length")
	}
	if !s.FitsHeld(marks) {
		return errorf("XSETID cannot go back behind %d trimmed entries that rules have yet to run or post", s.Held())
	}
	marks.MaxDeleted = cmp.Or(marks.MaxDeleted, s.Marks().MaxDeleted)
	s.SetMarks(fx, marks)
	c.out.OK()
	return nil
}
