package query

import (
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
)

const JoinSyntax = " [GET pattern [THEN pattern]...]..."

// maxChainSteps bounds the patterns of one GET, each of which is a round of fetches.
const maxChainSteps = 16

// A Joiner adds values from other keys to a query's rows. A connection has one, which keeps its memory.
//
// A handler writes its rows without those values and notes where each row ends. Once it has committed, the dispatcher
// fetches them, step by step, and puts them in. So a query never holds its keys and the joined ones together.
type Joiner struct {
	Steps  []KeyPattern
	Chains []Chain
	Fetcher

	members [][]byte
	ends    []int  // of each row in the reply
	text    []byte // holds the members; it only grows, so slices of it stay valid
	cells   []Fetched
	reply   []byte

	// One fetch: its keys, the first cell of each, and the patterns that read them.
	keys     [][]byte
	keyText  []byte
	targets  []int
	patterns []*KeyPattern
}

// A Chain is a GET and its THENs: Steps[From:To].
type Chain struct{ From, To int }

// JoinerOf returns the command's joiner, which is empty at first.
func JoinerOf(c *call.Call) *Joiner {
	j := call.Scratch[Joiner](c)
	c.Joins = j
	return j
}

// Drop empties the joiner, and keeps its memory unless that is unusually much.
func (j *Joiner) Drop(c *call.Call) {
	const maxKeptCells, maxKeptBytes = 4096, 256 << 10
	c.Joins = nil
	if cap(j.cells)+cap(j.Steps) > maxKeptCells ||
		cap(j.text)+cap(j.keyText)+cap(j.held.Buf)+cap(j.reply) > maxKeptBytes {
		*j = Joiner{}
	}
	clear(j.Steps)
	j.Steps, j.Chains, j.Lenient, j.UnderLocks, j.remote = j.Steps[:0], j.Chains[:0], false, false, nil
	j.members, j.ends, j.text, j.held.Buf = j.members[:0], j.ends[:0], j.text[:0], j.held.Buf[:0]
}

// Parse reads the pattern after a GET, and its THENs.
func (j *Joiner) Parse(c *call.Call) {
	from := len(j.Steps)
	for more := true; more; more = c.Accept("THEN") {
		switch {
		case len(j.Steps)-from == maxChainSteps:
			c.Fail(call.Errorf("a GET takes at most %d THENs", maxChainSteps-1))
		case j.Lenient:
			j.Steps = append(j.Steps, ParseKeyPattern(c.Bytes()))
		case len(j.Steps) > from && j.Steps[len(j.Steps)-1].reads == hashValue:
			c.Fail(call.Errorf("THEN cannot follow ->*, which reads a whole hash"))
		default:
			j.Steps = append(j.Steps, parseJoinPattern(c))
		}
	}
	j.Chains = append(j.Chains, Chain{from, len(j.Steps)})
}

// endRow notes that the joined values of a member belong at the present end of the reply.
func (j *Joiner) endRow(c *call.Call, member []byte) {
	j.text = append(j.text, member...)
	j.members, j.ends = append(j.members, j.text[len(j.text)-len(member):]), append(j.ends, len(c.Out.Buf))
}

// CheckWork refuses more lookups than the setting allows.
func (j *Joiner) CheckWork(c *call.Call, rows int) error {
	if limit := c.Server.Settings().QueryMaxWork; rows*len(j.Steps) > limit {
		return call.Errorf("the joins need %d lookups, more than query-max-work (%d); ask for fewer rows",
			rows*len(j.Steps), limit)
	}
	return nil
}

// Resolve returns the value of each chain for each member, row by row. They are valid until it is next called.
func (j *Joiner) Resolve(c *call.Call, members [][]byte, chains []Chain) ([]Fetched, error) {
	j.cells = slices.Grow(j.cells[:0], len(members)*len(chains))[:len(members)*len(chains)]
	for row, member := range members {
		for i := range chains {
			cell := &j.cells[row*len(chains)+i]
			cell.Kind, cell.Text = stringValue, member
		}
	}
	for depth := 0; slices.ContainsFunc(chains, func(ch Chain) bool { return ch.From+depth < ch.To }); depth++ {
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
func (j *Joiner) choosePatterns(chains []Chain, depth int) {
	j.patterns = j.patterns[:0]
	for i, ch := range chains {
		if ch.From+depth >= ch.To || i > 0 && (depth > 0 || !j.Steps[ch.From].sharesKey(j.patterns[0])) {
			return
		}
		j.patterns = append(j.patterns, &j.Steps[ch.From+depth])
	}
}

// advance takes the cells of the chosen patterns, from that column on, through their step.
func (j *Joiner) advance(c *call.Call, column, columns int) error {
	p, limit := j.patterns[0], c.MaxStringLength()
	keys, text, targets := j.keys[:0], j.keyText[:0], j.targets[:0]
	for at := column; at < len(j.cells) && !p.Self; at += columns {
		if cell := &j.cells[at]; !p.Starred {
			*cell = Fetched{}
		} else if cell.Kind != NoValue {
			from := len(text)
			text = append(append(append(text, p.prefix...), cell.Text...), p.suffix...)
			if int64(len(text)) > limit {
				return joinTooLong(limit)
			}
			keys, targets = append(keys, text[from:]), append(targets, at)
		}
	}
	j.keys, j.keyText, j.targets = keys, text, targets
	return j.fetch(c, keys, j.patterns, j.cells, targets)
}

// Complete follows a command that has committed, and whose reply starts at mark. If the joins fail, so does a
// read. A write has happened and must say what it did, so the error takes the place of each joined value.
func (j *Joiner) Complete(c *call.Call, mark int) error {
	defer j.Drop(c)
	if len(j.ends) == 0 {
		return nil
	}
	var cells []Fetched
	err := j.CheckWork(c, len(j.ends))
	if err == nil {
		cells, err = j.Resolve(c, j.members, j.Chains)
	}
	if err != nil && !c.Spec.Is(call.FlagWrite) {
		c.Out.Buf = c.Out.Buf[:mark]
		return err
	}
	j.reply, c.Out.Buf = append(j.reply[:0], c.Out.Buf[mark:]...), c.Out.Buf[:mark]
	from := 0
	for row, end := range j.ends {
		c.ReplyEncoded(j.reply[from : end-mark])
		from = end - mark
		for i := range j.Chains {
			if err != nil {
				c.Out.Error(call.ReplyText(err))
			} else {
				ReplyFetched(c, &cells[row*len(j.Chains)+i])
			}
		}
	}
	c.ReplyEncoded(j.reply[from:])
	return nil
}
