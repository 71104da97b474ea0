package commands

import (
	"slices"
)

const joinSyntax = " [GET pattern [THEN pattern]...]..."

// maxChainSteps bounds the patterns of one GET, each of which is a round of fetches.
const maxChainSteps = 16

// A joiner adds values from other keys to a query's rows. A connection has one, which keeps its memory.
//
// A handler writes its rows without those values and notes where each row ends. Once it has committed, the dispatcher
// fetches them, step by step, and puts them in. So a query never holds its keys and the joined ones together.
type joiner struct {
	steps  []keyPattern
	chains []chain
	fetcher

	members [][]byte
	ends    []int  // of each row in the reply
	text    []byte // holds the members; it only grows, so slices of it stay valid
	cells   []fetched
	reply   []byte

	// One fetch: its keys, the first cell of each, and the patterns that read them.
	keys     [][]byte
	keyText  []byte
	targets  []int
	patterns []*keyPattern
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
	c.joins = nil
	if cap(j.cells)+cap(j.steps) > maxKeptCells ||
		cap(j.text)+cap(j.keyText)+cap(j.held.Buf)+cap(j.reply) > maxKeptBytes {
		*j = joiner{}
	}
	clear(j.steps)
	j.steps, j.chains, j.lenient, j.underLocks, j.remote = j.steps[:0], j.chains[:0], false, false, nil
	j.members, j.ends, j.text, j.held.Buf = j.members[:0], j.ends[:0], j.text[:0], j.held.Buf[:0]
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
	j.cells = slices.Grow(j.cells[:0], len(members)*len(chains))[:len(members)*len(chains)]
	for row, member := range members {
		for i := range chains {
			cell := &j.cells[row*len(chains)+i]
			cell.kind, cell.text = stringValue, member
		}
	}
	for depth := 0; slices.ContainsFunc(chains, func(ch chain) bool { return ch.from+depth < ch.to }); depth++ {
		for column := 0; column < len(chains); column += max(len(j.patterns), 1) {
			j.choosePatterns(chains[column:], depth)
			if len(j.patterns) > 0 {
				if err := j.advance(c, column, len(chains)); err != nil {
					return nil, err
				}
			}
		}
		if err := j.fetchRemote(c); err != nil {
			return nil, err
		}
	}
	return j.cells, nil
}

// choosePatterns takes the first chain's step of that depth, if it has one. At first every cell of a row holds the
// member, so the following chains share the fetch while they name the same key.
func (j *joiner) choosePatterns(chains []chain, depth int) {
	j.patterns = j.patterns[:0]
	for i, ch := range chains {
		if ch.from+depth >= ch.to || i > 0 && (depth > 0 || !j.steps[ch.from].sharesKey(j.patterns[0])) {
			return
		}
		j.patterns = append(j.patterns, &j.steps[ch.from+depth])
	}
}

// advance takes the cells of the chosen patterns, from that column on, through their step.
func (j *joiner) advance(c *call, column, columns int) error {
	p, limit := j.patterns[0], c.maxStringLength()
	keys, text, targets := j.keys[:0], j.keyText[:0], j.targets[:0]
	for at := column; at < len(j.cells) && !p.self; at += columns {
		if cell := &j.cells[at]; !p.starred {
			*cell = fetched{}
		} else if cell.kind != noValue {
			from := len(text)
			text = append(append(append(text, p.prefix...), cell.text...), p.suffix...)
			if int64(len(text)) > limit {
				return joinTooLong(limit)
			}
			keys, targets = append(keys, text[from:]), append(targets, at)
		}
	}
	j.keys, j.keyText, j.targets = keys, text, targets
	return j.fetch(c, keys, j.patterns, j.cells, targets)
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
		c.replyEncoded(j.reply[from : end-mark])
		from = end - mark
		for i := range j.chains {
			if err != nil {
				c.out.Error(replyText(err))
			} else {
				c.replyFetched(&cells[row*len(j.chains)+i])
			}
		}
	}
	c.replyEncoded(j.reply[from:])
	return nil
}

// replyEncoded adds a part of a reply that has been spelled already.
func (c *call) replyEncoded(part []byte) {
	if c.out.Reserve(len(part)) {
		c.out.Buf = append(c.out.Buf, part...)
	}
}

// mayJoin reports whether the arguments may hold a join or phases, which open keys that are not declared.
func (c *call) mayJoin() bool {
	return c.spec.is(flagJoins) && slices.ContainsFunc(c.args, func(arg []byte) bool {
		return isWord(arg, "GET") || isWord(arg, "PHASES")
	})
}
