package games

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/engine/grid"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	arenaKey, arenaGroup = harness.KeyPrefix + "arena", "gateway"
	// The server applies one batch while the client encodes the next.
	arenaBatch = 2500
)

// A gridClient is one gateway with all the players. In a frame it sends packed moves and a packed poll, decodes the
// reply and follows every reference in it. It keeps the views of the checked players.
type gridClient struct {
	*arena
	key string
	// With other phases, it has only its share of the players, starting at first.
	others []string
	first  int

	names   []string
	frameID string
	views   map[int]map[int]grid.Point

	blob, reply []byte
	changes     grid.Changes
	ids         []int32 // by row
	forwarded   int     // the sum of the ids in all changes; adding them up stands in for sending them to players
}

func (c *gridClient) has(id int) bool { return id%(len(c.others)+1) == c.first }

func (c *gridClient) enter(l *harness.Conn) error {
	if _, err := l.Do("GRID.CREATE", c.key, strconv.Itoa(arenaCell/100), "DIM", strconv.Itoa(c.dim)); err != nil {
		return err
	}
	var own []string
	for id := range c.players {
		c.names = append(c.names, strconv.Itoa(id))
		if c.has(id) {
			own = append(own, c.names[id])
		}
	}
	watch := []string{"GRID.WATCH", c.key, arenaGroup}
	if c.crowded {
		watch = append(watch, "COUNT", strconv.Itoa(crowdCount))
	}
	if len(c.others) > 0 {
		watch = append(append(watch, "PHASES", strconv.Itoa(len(c.others))), c.others...)
	}
	for names := range slices.Chunk(own, arenaBatch) {
		if _, err := l.Do(slices.Concat(watch, []string{"ENTITIES", strconv.Itoa(len(names))}, names)...); err != nil {
			return err
		}
	}
	c.frameID = "0"
	_, err := c.play(l, 1)
	return err
}

func (c *gridClient) frame(l *harness.Conn) (bytes int, err error) { return c.play(l, c.moveEvery) }

func (c *gridClient) play(l *harness.Conn, moveEvery int) (bytes int, err error) {
	batches := 0
	moveEvery *= len(c.others) + 1
	for id := c.first; moveEvery > 0 && id < c.players; batches++ {
		count := min(arenaBatch, (c.players-id+moveEvery-1)/moveEvery)
		blob := grid.AppendHeader(c.blob[:0], c.dim, count)
		for ; count > 0; count, id = count-1, id+moveEvery {
			c.step(&c.all[id])
			at := grid.Point(c.all[id].point())
			blob = grid.AppendRow(blob, c.names[id], &at, c.dim)
		}
		c.blob, l.Out = blob, resp.AppendCommand(l.Out, []byte("GRID.MMOVEPACKED"), []byte(c.key), blob)
		bytes += len(l.Out)
		if err == nil {
			err = l.Flush()
		}
	}
	l.Out = resp.AppendCommand(l.Out, "GRID.POLL", c.key, arenaGroup, c.frameID, "PACKED")
	bytes += len(l.Out)
	if err = cmp.Or(err, l.Flush()); err == nil {
		err = l.Skim(batches)
	}
	if err == nil {
		err = c.receive(l)
	}
	return bytes + len(c.reply), err
}

// receive reads a poll's reply into memory that it reuses.
func (c *gridClient) receive(l *harness.Conn) error {
	var frame string
	var full, size int
	line, err := l.In.ReadString('\n')
	if err != nil || line != "*3\r\n" {
		return cmp.Or(err, fmt.Errorf("GRID.POLL: the server replied %.200q", line))
	}
	if _, err := fmt.Fscanf(l.In, "$%d\n%s\n:%d\n$%d\n", &size, &frame, &full, &size); err != nil {
		return fmt.Errorf("GRID.POLL: %w", err)
	}
	c.frameID, c.reply = frame, slices.Grow(c.reply[:0], size+2)[:size+2]
	if _, err := io.ReadFull(l.In, c.reply); err != nil {
		return err
	}
	if full == 1 {
		c.views = map[int]map[int]grid.Point{}
	}
	if err := c.changes.Decode(c.reply[:size]); err != nil {
		return err
	}
	c.apply()
	return nil
}

func (c *gridClient) apply() {
	c.ids = c.ids[:0]
	for i := range c.changes.Rows {
		c.ids = append(c.ids, int32(harness.ParseLength(c.changes.Rows[i].Name)))
	}
	ids, every, sum := c.ids, int32(c.checkEvery()), 0
	for change := range c.changes.All {
		for _, rows := range [...][]int32{change.Entered, change.Moved, change.Left} {
			for _, row := range rows {
				sum += int(ids[row])
			}
		}
		if id := ids[change.Observer]; id%every == 0 {
			c.hold(int(id), change)
		}
	}
	c.forwarded += sum
}

func (c *gridClient) hold(id int, change grid.Change) {
	if c.views[id] == nil {
		c.views[id] = map[int]grid.Point{}
	}
	view := c.views[id]
	for _, rows := range [...][]int32{change.Entered, change.Moved} {
		for _, row := range rows {
			view[int(c.ids[row])] = c.changes.Rows[row].At
		}
	}
	for _, row := range change.Left {
		delete(view, int(c.ids[row]))
	}
}

func (c *gridClient) check(l *harness.Conn) error {
	for id := 0; id < c.players; id += c.checkEvery() {
		if !c.has(id) {
			continue
		}
		if err := c.checkView(id, slices.Collect(maps.Keys(c.views[id]))); err != nil {
			return err
		}
		for other, at := range c.views[id] {
			if want := c.all[other].point(); at != want {
				return fmt.Errorf("wrong answer: player %d sees %d at %v, not %v", id, other, at, want)
			}
		}
	}
	_, err := l.Do("GRID.UNWATCH", c.key, arenaGroup)
	return err
}
