package games

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
)

const (
	crowdKey = harness.KeyPrefix + "crowd"
	// setBatch is how many players' requests go out in one write.
	setBatch = 500
)

// A setClient is Redis's recipe: a string for each position, a set for each cell, SMOVE on a crossing, and SUNION of
// the cells around each player, which gives ids without positions. Nine sets would return the whole of a crowd, so
// that is a geo key instead, with a hundred units to the degree. The client streams requests and skims the replies.
type setClient struct {
	*arena
	cellKeys, playerKeys [][]byte // as arguments
	around               []int    // from a cell's index to those of its neighbours and itself
	set, move, union     []byte   // the encoded starts of requests
	geoAdd, search       []byte
	searchOptions        []byte
}

// cellOf numbers the cells with a margin of one, so that every player has all its neighbours.
func (c *setClient) cellOf(p *player) (cell int) {
	for axis := range c.dim {
		cell = cell*(int(c.width)/arenaCell+2) + int(p.at[axis]/arenaCell) + 1
	}
	return cell
}

func (c *setClient) enter(l *harness.Conn) error {
	side, cells := c.cells()+2, 1
	c.around = []int{0}
	for range c.dim {
		for _, offset := range c.around {
			c.around = append(c.around, offset-cells, offset+cells)
		}
		cells *= side
	}
	for cell := range cells {
		c.cellKeys = append(c.cellKeys, harness.AppendStrings(nil, harness.KeyPrefix+"c"+strconv.Itoa(cell)))
	}
	for id := range c.players {
		c.playerKeys = append(c.playerKeys, harness.AppendStrings(nil, harness.KeyPrefix+"p"+strconv.Itoa(id)))
	}
	c.set, c.move, c.union = harness.CommandPrefix(2, "SET"), harness.CommandPrefix(3, "SMOVE"),
		harness.CommandPrefix(len(c.around), "SUNION")
	// The least radius that holds enough for nearly every player, in a corner too.
	radius := math.Sqrt(4*1.3*crowdCount/(math.Pi*float64(c.players))) * arenaCell / 1e4 * 111_226
	c.geoAdd, c.search = harness.CommandPrefix(3, "GEOADD", crowdKey),
		harness.CommandPrefix(7, "GEOSEARCH", crowdKey, "FROMMEMBER")
	c.searchOptions = harness.AppendStrings(nil, "BYRADIUS", fmt.Sprintf("%.0f", radius), "m", "ASC", "COUNT",
		strconv.Itoa(crowdCount+1))
	add := harness.CommandPrefix(2, "SADD")
	_, err := c.stream(l, func(out []byte, id int) ([]byte, int) {
		out = c.appendPosition(out, id)
		if c.crowded {
			return out, 1
		}
		return harness.AppendNumber(append(append(out, add...), c.cellKeys[c.cellOf(&c.all[id])]...), id, 0), 2
	})
	return err
}

func (c *setClient) appendPosition(out []byte, id int) []byte {
	at := c.all[id].at
	if c.crowded {
		return harness.AppendNumber(harness.AppendNumber(harness.AppendNumber(append(out, c.geoAdd...), int(at[0]), 4),
			int(at[1]), 4), id, 0)
	}
	const bits = 20 // a position is one integer, which Redis stores most cheaply
	packed := int(at[0])<<(2*bits) | int(at[1])<<bits | int(at[2])
	if c.dim == 2 {
		packed = int(at[0])<<31 | int(at[1])
	}
	return harness.AppendNumber(append(append(out, c.set...), c.playerKeys[id]...), packed, 0)
}

func (c *setClient) appendMove(out []byte, id int) (_ []byte, requests int) {
	if id%c.moveEvery != 0 {
		return out, 0
	}
	p := &c.all[id]
	from := c.cellOf(p)
	c.step(p)
	out = c.appendPosition(out, id)
	if to := c.cellOf(p); to != from {
		return harness.AppendNumber(append(append(append(out, c.move...), c.cellKeys[from]...), c.cellKeys[to]...), id, 0), 2
	}
	return out, 1
}

func (c *setClient) appendView(out []byte, id int) (_ []byte, requests int) {
	if c.crowded {
		return append(harness.AppendNumber(append(out, c.search...), id, 0), c.searchOptions...), 1
	}
	out = append(out, c.union...)
	cell := c.cellOf(&c.all[id])
	for _, offset := range c.around {
		out = append(out, c.cellKeys[cell+offset]...)
	}
	return out, 1
}

// stream sends each pass's requests for every player, while it reads the replies. It returns the bytes of both.
func (c *setClient) stream(l *harness.Conn, passes ...func(out []byte, id int) ([]byte, int)) (bytes int, err error) {
	sent := make(chan int, len(passes)*(c.players/setBatch+1))
	var sendErr error
	go func() {
		defer close(sent)
		for _, pass := range passes {
			for from := 0; from < c.players && sendErr == nil; from += setBatch {
				requests := 0
				for id := from; id < min(from+setBatch, c.players); id++ {
					var n int
					l.Out, n = pass(l.Out, id)
					requests += n
				}
				bytes += len(l.Out)
				sendErr = l.Flush()
				sent <- requests
			}
		}
	}()
	before := l.Skimmed
	for requests := range sent {
		if err = cmp.Or(err, l.Skim(requests)); err != nil {
			l.Close()
		}
	}
	return bytes + l.Skimmed - before, cmp.Or(err, sendErr)
}

func (c *setClient) frame(l *harness.Conn) (bytes int, err error) {
	return c.stream(l, c.appendMove, c.appendView)
}

func (c *setClient) check(l *harness.Conn) error {
	for id := 0; id < c.players; id += c.checkEvery() {
		request, _ := c.appendView(nil, id)
		reply, err := l.Ask(request)
		if err != nil {
			return err
		}
		var seen []int
		for _, name := range reply.Strings() {
			if other := harness.ParseLength([]byte(name)); other != id {
				seen = append(seen, other)
			}
		}
		if c.crowded {
			err = c.checkRoughly(id, seen)
		} else {
			err = c.checkView(id, seen)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkRoughly allows for Redis's coarser positions, and for a corner where its radius falls short.
func (c *setClient) checkRoughly(id int, seen []int) error {
	want := c.trueView(id)
	missed := slices.DeleteFunc(slices.Clone(want), func(other int) bool { return slices.Contains(seen, other) })
	if len(missed) > len(want)/4 {
		return fmt.Errorf("wrong answer: player %d does not see %v", id, missed)
	}
	return nil
}
