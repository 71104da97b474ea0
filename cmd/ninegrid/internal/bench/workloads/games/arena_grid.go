package games

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/engine/grid"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	arenaKey, arenaGroup = harness.KeyPrefix + "arena", "gateway"
	// The server applies one batch while the client encodes the next.
	arenaBatch = 2500
)

// A viewHolder reads the replies to polls in one form.
type viewHolder interface {
	form() string
	apply(reply []byte, full bool) error
	// check compares what it holds for the gateway's own players with the arena.
	check(isOwn func(id int) bool) error
}

// A gridClient is one gateway with all the players. In a frame it sends packed moves and a poll.
type gridClient struct {
	*arena
	key string
	// With other phases, it has only its share of the players, starting at first.
	others []string
	first  int

	names       []string
	frameID     string
	views       viewHolder
	blob, reply []byte
}

func newGridClient(world *arena, key string) *gridClient {
	if world.compact {
		return &gridClient{arena: world, key: key, views: &compactViews{arena: world}}
	}
	return &gridClient{arena: world, key: key, views: &packedViews{arena: world}}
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
	l.Out = resp.AppendCommand(l.Out, "GRID.POLL", c.key, arenaGroup, c.frameID, c.views.form())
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
	return c.views.apply(c.reply[:size], full == 1)
}

func (c *gridClient) check(l *harness.Conn) error {
	if err := c.views.check(c.has); err != nil {
		return err
	}
	_, err := l.Do("GRID.UNWATCH", c.key, arenaGroup)
	return err
}

// timeFanOut plays a few more frames, and returns the median time that it takes to write the players' packets for one.
func (c *gridClient) timeFanOut(l *harness.Conn, views *compactViews) (time.Duration, error) {
	var times [9]time.Duration
	l.ExtendDeadline(0)
	for i := range times {
		if _, err := c.frame(l); err != nil {
			return 0, err
		}
		began := time.Now()
		views.fanOut()
		times[i] = time.Since(began)
	}
	slices.Sort(times[:])
	return times[len(times)/2], nil
}
