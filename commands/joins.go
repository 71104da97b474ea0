package commands

import (
	"bytes"
	"slices"
)

const joinSyntax = " [GET pattern [THEN pattern]...]..."

// maxChainSteps bounds the patterns of one GET, each of which is a batch.
const maxChainSteps = 16

// A joiner adds values from other keys to a query's rows. A connection has one, which keeps its memory.
//
// A handler writes its rows without those values and notes where each row ends. Once it has committed, the dispatcher
// fetches them, a batch for each step, and puts them in. So a query never holds its keys and the joined ones together.
type joiner struct {
	steps  []keyPattern
	chains []chain
	// lenient takes a key of another type as missing, as SORT does.
	lenient bool

	members [][]byte
	ends    []int  // of each row in the reply
	text    []byte // the members and the keys made from them; it only grows, so slices of it stay valid
	cells   []fetched
	batch   fetchBatch
	targets []int // the cell of each lookup
	reply   []byte
}

// A chain is a GET and its THENs: steps[from:to].
type chain struct{ from, to int }

// joiner returns the command's joiner, which is empty at first.
func (c *call) joiner() *joiner {
	if c.joins == nil {
		c.joins = scratch[joiner](c)
	}
	return c.joins
}

// dropJoins empties the joiner, and keeps its memory unless that is unusually much.
func (c *call) dropJoins() {
	const maxKeptCells, maxKeptBytes = 4096, 256 << 10
	j := c.joins
	if c.joins = nil; cap(j.cells)+cap(j.steps) > maxKeptCells ||
		cap(j.text)+cap(j.batch.held.Buf)+cap(j.reply) > maxKeptBytes {
		*j = joiner{}
	}
	clear(j.steps)
	j.steps, j.chains, j.lenient = j.steps[:0], j.chains[:0], false
	j.members, j.ends, j.text, j.batch.held.Buf = j.members[:0], j.ends[:0], j.text[:0], j.batch.held.Buf[:0]
}

// parse reads the pattern after a GET, and its THENs.
func (j *joiner) parse(c *call) {
	from := len(j.steps)
	for more := true; more; more = c.accept("THEN") {
		switch {
		case len(j.steps)-from == maxChainSteps:
			c.fail(errorf("a GET takes at most %d THENs", maxChainSteps-1))
		case j.lenient:
			j.steps = append(j.steps, parseKeyPattern(c.bytes()))
		case len(j.steps) > from && j.steps[len(j.steps)-1].reads == hashValue:
			c.fail(errorf("THEN cannot follow ->*, which reads a whole hash"))
		default:
			j.steps = append(j.steps, c.joinPattern())
		}
	}
	j.chains = append(j.chains, chain{from, len(j.steps)})
}

// endRow notes that the joined values of a member belong at the present end of the reply.
func (j *joiner) endRow(c *call, member []byte) {
	j.text = append(j.text, member...)
	j.members, j.ends = append(j.members, j.text[len(j.text)-len(member):]), append(j.ends, len(c.out.Buf))
}

// checkWork refuses more lookups than the setting allows.
func (j *joiner) checkWork(c *call, rows int) error {
	if limit := c.inst.Settings().QueryMaxWork; rows*len(j.steps) > limit {
		return errorf("the joins need %d lookups, more than query-max-work (%d); ask for fewer rows",
			rows*len(j.steps), limit)
	}
	return nil
}

// resolve returns the value of each chain for each member, row by row. They are valid until it is next called.
func (j *joiner) resolve(c *call, members [][]byte, chains []chain) ([]fetched, error) {
	j.cells = slices.Grow(j.cells[:0], len(members)*len(chains))
	for _, member := range members {
		for range chains {
			j.cells = append(j.cells, fetched{stringValue, member})
		}
	}
	for depth := 0; slices.ContainsFunc(chains, func(ch chain) bool { return ch.from+depth < ch.to }); depth++ {
		if limit := c.maxStringLength(); !j.plan(chains, depth, limit) {
			return nil, joinTooLong(limit)
		}
		if err := c.fetch(&j.batch); err != nil {
			return nil, err
		}
		for i, value := range j.batch.values {
			if value.kind == otherType {
				if value.kind = noValue; !j.lenient {
					return nil, wrongJoinedType(&j.batch.lookups[i])
				}
			}
			j.cells[j.targets[i]] = value
		}
	}
	return j.cells, nil
}

// plan makes the batch that takes each cell through its chain's step of that depth, unless the keys so far take
// more than maxBytes.
func (j *joiner) plan(chains []chain, depth int, maxBytes int64) (fits bool) {
	j.batch.lookups, j.targets = j.batch.lookups[:0], j.targets[:0]
	for row := 0; row < len(j.cells); row += len(chains) {
		var key []byte // the last one made in this row, and its pattern
		var last *keyPattern
		for i, ch := range chains {
			cell := &j.cells[row+i]
			if ch.from+depth >= ch.to || cell.kind == noValue {
				continue
			}
			if p := &j.steps[ch.from+depth]; p.starred {
				// At first every cell of a row holds the member, so fields of one hash share their key.
				if depth > 0 || last == nil || !bytes.Equal(p.prefix, last.prefix) || !bytes.Equal(p.suffix, last.suffix) {
					from := len(j.text)
					j.text = append(append(append(j.text, p.prefix...), cell.text...), p.suffix...)
					if key, last = j.text[from:], p; int64(len(j.text)) > maxBytes {
						return false
					}
				}
				j.batch.lookups = append(j.batch.lookups, lookup{key, p.field, p.reads})
				j.targets = append(j.targets, row+i)
			} else if !p.self {
				*cell = fetched{}
			}
		}
	}
	return true
}

func joinTooLong(limit int64) error {
	return errorf("the joined keys or values are longer than proto-max-bulk-len (%d bytes)", limit)
}

func wrongJoinedType(l *lookup) error {
	wanted := "hash"
	if l.reads == stringValue {
		wanted = "string"
	}
	return replyError("WRONGTYPE the joined key '" + string(excerpt(l.key)) + "' does not hold a " + wanted)
}

// completeJoins follows a command that has committed, and whose reply starts at mark. If the joins fail, so does a
// read. A write has happened and must say what it did, so the error takes the place of each joined value.
func (c *call) completeJoins(mark int) error {
	j := c.joins
	defer c.dropJoins()
	if len(j.ends) == 0 {
		return nil
	}
	var cells []fetched
	err := j.checkWork(c, len(j.ends))
	if err == nil {
		cells, err = j.resolve(c, j.members, j.chains)
	}
	if err != nil && !c.spec.is(flagWrite) {
		c.out.Buf = c.out.Buf[:mark]
		return err
	}
	j.reply, c.out.Buf = append(j.reply[:0], c.out.Buf[mark:]...), c.out.Buf[:mark]
	from := 0
	for row, end := range j.ends {
		c.out.Buf, from = append(c.out.Buf, j.reply[from:end-mark]...), end-mark
		for i := range j.chains {
			if err != nil {
				c.out.Error(replyText(err))
			} else {
				c.replyFetched(&cells[row*len(j.chains)+i])
			}
		}
	}
	c.out.Buf = append(c.out.Buf, j.reply[from:]...)
	return nil
}

// mayJoin reports whether the arguments may hold a join or phases, which open keys that are not declared.
func (c *call) mayJoin() bool {
	return c.spec.is(flagJoins) && slices.ContainsFunc(c.args, func(arg []byte) bool {
		return isWord(arg, "GET") || isWord(arg, "PHASES")
	})
}
