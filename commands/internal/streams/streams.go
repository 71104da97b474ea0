// Package streams has Redis's commands on streams.
package streams

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
)

// Family returns the rows of this package for the command table.
func Family() call.Family {
	const trimming = "(MAXLEN|MINID) [=|~] threshold [LIMIT count]"
	specs := []call.Spec{
		{Name: "xadd", Arity: -5, Flags: call.FlagWrite | call.FlagDenyOOM | call.FlagFast | call.FlagAppends,
			Keys: call.FirstKey(call.Writes), Run: runXAdd,
			Syntax:  "key [NOMKSTREAM] [" + trimming + "] (*|id) field value [field value ...]",
			Summary: "Appends an entry to a stream."},
		{Name: "xtrim", Arity: -4, Flags: call.FlagWrite, Keys: call.FirstKey(call.Writes), Run: runXTrim,
			Syntax: "key " + trimming, Summary: "Removes the oldest entries of a stream."},
		{Name: "xdel", Arity: -3, Flags: call.FlagWrite | call.FlagFast, Keys: call.FirstKey(call.Writes), Run: runXDel,
			Syntax: "key id [id ...]", Summary: "Removes entries from a stream."},
		{Name: "xlen", Arity: 2, Flags: call.FlagReadOnly | call.FlagFast, Keys: call.FirstKey(call.Inspects),
			Run: runXLen, Syntax: "key", Summary: "Counts the entries of a stream."},
		{Name: "xrange", Arity: -4, Flags: call.FlagReadOnly, Keys: call.FirstKey(call.Reads), Run: runXRange,
			Syntax: "key start end [COUNT count]", Summary: "Returns the entries between two IDs, oldest first."},
		{Name: "xrevrange", Arity: -4, Flags: call.FlagReadOnly, Keys: call.FirstKey(call.Reads), Run: runXRevRange,
			Syntax: "key end start [COUNT count]", Summary: "Returns the entries between two IDs, newest first."},
		{Name: "xsetid", Arity: -3, Flags: call.FlagWrite | call.FlagDenyOOM | call.FlagFast,
			Keys: call.FirstKey(call.Writes), Run: runXSetID,
			Syntax:  "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
			Summary: "Sets the last ID of a stream."},
		xinfoSpec(),
		xgroupSpec(),
	}
	return call.Family{Group: "stream", Types: []*engine.Type{stream.Type},
		Specs: slices.Concat(specs, streamReadSpecs(), streamPendingSpecs(), streamDeleteSpecs())}
}

// trimOptions are the options that XADD and XTRIM share.
type trimOptions struct {
	stream.Trim
	given, limitGiven bool
}

// accept reads one option, if one is next.
func (t *trimOptions) accept(c *call.Call) bool {
	if c.Remaining() < 2 {
		return false
	}
	if c.Accept("LIMIT") {
		t.Limit, t.limitGiven = c.Integer(), true
		if t.Limit < 0 {
			c.Fail(call.Error("ERR The LIMIT argument must be >= 0."))
		}
		return true
	}
	byLength := c.Accept("MAXLEN")
	if !byLength && !c.Accept("MINID") {
		return false
	}
	if t.given {
		c.Fail(call.Error("ERR syntax error, MAXLEN and MINID options at the same time are not compatible"))
	}
	t.given, t.WholePages = true, c.Remaining() > 1 && !c.Accept("=") && c.Accept("~")
	if !byLength {
		t.MaxLen, t.MinID = math.MaxInt64, readStreamID(c)
		return true
	}
	t.MaxLen = c.Integer()
	if t.MaxLen < 0 {
		c.Fail(call.Error("ERR The MAXLEN argument must be >= 0."))
	}
	return true
}

func (t *trimOptions) finish(c *call.Call, required bool) {
	const defaultLimit = 10000
	switch {
	case t.Limit != 0 && !t.given:
		c.Fail(call.Error("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy"))
	case required && !t.given:
		c.Fail(call.Error("ERR syntax error, XTRIM must be called with a trimming strategy"))
	case t.limitGiven && !t.WholePages:
		c.Fail(call.Error("ERR syntax error, LIMIT cannot be used without the special ~ option"))
	case t.WholePages && !t.limitGiven:
		t.Limit = defaultLimit
	}
}

// A requestedID is XADD's ID, of which the server may have to choose all or the sequence number.
type requestedID struct {
	stream.ID
	automatic, automaticSeq bool
}

func parseRequestedID(c *call.Call) requestedID {
	text := c.Bytes()
	if string(text) == "*" {
		return requestedID{automatic: true}
	}
	if ms, found := bytes.CutSuffix(text, []byte("-*")); found && !bytes.Contains(ms, []byte("-")) {
		return requestedID{ID: streamIDFrom(c, ms, 0), automaticSeq: true}
	}
	return requestedID{ID: streamIDFrom(c, text, 0)}
}

const ErrStreamExhausted call.Error = "ERR The stream has exhausted the last possible ID, unable to add more items"

func (r requestedID) resolve(s *stream.Stream, tx *engine.Tx) (stream.ID, error) {
	last := s.Marks().LastID
	switch {
	case last == stream.MaxID():
		return last, ErrStreamExhausted
	case r.automatic:
		r.ID, _ = s.NextID(tx.Now())
	case r.automaticSeq && r.Ms == last.Ms:
		r.Seq = last.Seq + 1
	}
	if !last.Less(r.ID) {
		return last, call.Error("ERR The ID specified in XADD is equal or smaller than the target stream top item")
	}
	return r.ID, nil
}

// OpenStream opens a stream for writing, and makes it if create says so.
func OpenStream(tx *engine.Tx, key []byte, create bool) (*stream.Stream, *engine.Effects, error) {
	if create {
		return engine.Create[*stream.Stream](tx, key, stream.Type)
	}
	return engine.Write[*stream.Stream](tx, key)
}

func runXAdd(c *call.Call) error {
	key, create := c.Bytes(), true
	var trim trimOptions
	for c.More() {
		if c.Accept("NOMKSTREAM") {
			create = false
		} else if !trim.accept(c) {
			break
		}
	}
	var requested requestedID
	if c.More() {
		requested = parseRequestedID(c)
	}
	trim.finish(c, false)
	fields := c.Rest()
	if len(fields) == 0 || len(fields)%2 != 0 {
		c.Fail(call.WrongArity(c.Spec))
	} else if requested == (requestedID{}) {
		c.Fail(call.Error("ERR The ID specified in XADD must be greater than 0-0"))
	}
	if err := c.Done(); err != nil {
		return err
	}
	s, fx, err := OpenStream(c.Tx, key, create)
	if s == nil {
		c.Out.Null()
		return err
	}
	id, err := requested.resolve(s, c.Tx)
	if err != nil {
		return err
	}
	s.Add(fx, id, fields)
	if trim.given {
		s.Trim(fx, trim.Trim)
	}
	replyID(c, id)
	return nil
}

func runXTrim(c *call.Call) error {
	key := c.Bytes()
	var trim trimOptions
	for c.More() {
		if !trim.accept(c) {
			c.Fail(call.ErrSyntax)
		}
	}
	trim.finish(c, true)
	if err := c.Done(); err != nil {
		return err
	}
	s, fx, err := OpenStream(c.Tx, key, false)
	if s == nil {
		c.Out.Int(0)
		return err
	}
	c.Out.Int(int64(s.Trim(fx, trim.Trim)))
	return nil
}

func runXDel(c *call.Call) error {
	s, fx, err := OpenStream(c.Tx, c.Bytes(), false)
	if s == nil {
		c.Out.Int(0)
		return err
	}
	return countIDs(c, func(id stream.ID) bool { return s.Delete(fx, id) })
}

// countIDs reads the remaining IDs, and then replies with the number for which change reports success.
func countIDs(c *call.Call, change func(stream.ID) bool) error {
	ids := readStreamIDs(c)
	if err := c.Done(); err != nil {
		return err
	}
	var n int64
	for _, id := range ids {
		if change(id) {
			n++
		}
	}
	c.Out.Int(n)
	return nil
}

func runXLen(c *call.Call) error {
	s, err := engine.Read[*stream.Stream](c.Tx, c.Bytes())
	if s == nil {
		c.Out.Int(0)
		return err
	}
	c.Out.Int(int64(s.Len()))
	return nil
}

func runXRange(c *call.Call) error    { return streamRange(c, c.Args[2], c.Args[3], false) }
func runXRevRange(c *call.Call) error { return streamRange(c, c.Args[3], c.Args[2], true) }

func streamRange(c *call.Call, startText, endText []byte, reverse bool) error {
	key, start, end, count := c.Take(3)[0], parseIntervalStart(c, startText), parseIntervalEnd(c, endText), int64(math.MaxInt64)
	for c.Accept("COUNT") {
		count = c.Integer()
	}
	if err := c.Done(); err != nil {
		return err
	}
	s, err := engine.Read[*stream.Stream](c.Tx, key)
	switch {
	case s == nil:
		c.Out.Array(0)
	case count <= 0:
		c.Out.NullArray()
	case reverse:
		replyEach(c, s.Descend(end, start), count, entryReplier(c))
	default:
		replyEach(c, s.Ascend(start, end), count, entryReplier(c))
	}
	return err
}

func runXSetID(c *call.Call) error {
	const smaller = "The ID specified in XSETID is smaller than "
	key, marks := c.Bytes(), stream.Marks{LastID: readStreamID(c), Added: stream.Unknown}
	for c.More() {
		switch c.Keyword() {
		case "ENTRIESADDED":
			marks.Added = c.Integer()
			if marks.Added < 0 {
				c.Fail(call.Error("ERR entries_added must be positive"))
			}
		case "MAXDELETEDID":
			marks.MaxDeleted = readStreamID(c)
			if marks.LastID.Less(marks.MaxDeleted) {
				c.Fail(call.Errorf(smaller + "the provided max_deleted_entry_id"))
			}
		default:
			c.Fail(call.ErrSyntax)
		}
	}
	if err := c.Done(); err != nil {
		return err
	}
	s, fx, err := OpenStream(c.Tx, key, false)
	if s == nil {
		return cmp.Or[error](err, call.ErrNoSuchKey)
	}
	switch last, _ := s.Last(); {
	case marks.LastID.Less(s.Marks().MaxDeleted):
		return call.Errorf(smaller + "current max_deleted_entry_id")
	case marks.LastID.Less(last.ID):
		return call.Errorf(smaller + "the target stream top item")
	case marks.Added == stream.Unknown:
		marks.Added = s.Marks().Added
	case marks.Added < int64(s.Len()):
		return call.Errorf("The entries_added specified in XSETID is smaller than the target stream length")
	}
	if !s.FitsHeld(marks) {
		return call.Errorf("XSETID cannot go back behind %d trimmed entries that rules have yet to run or post", s.Held())
	}
	marks.MaxDeleted = cmp.Or(marks.MaxDeleted, s.Marks().MaxDeleted)
	s.SetMarks(fx, marks)
	c.Out.OK()
	return nil
}
