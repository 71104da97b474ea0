package games

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/engine/grid"
)

// compactViews ends each frame holding every player's view and every position, from compact replies without fields. Its
// slices are indexed by the ids of the replies.
type compactViews struct {
	*arena
	playerOf []int32 // -1 for a free id
	places   []place
	views    [][]int32
	frame    int32
	packet   []byte
}

type place struct {
	at      grid.Point
	movedIn int32 // a frame
}

func (c *compactViews) form() string { return "COMPACT" }

// A compactReader consumes a reply, which it trusts.
type compactReader []byte

func (r *compactReader) word() int32 {
	word := binary.LittleEndian.Uint32(*r)
	*r = (*r)[4:]
	return int32(word)
}

func (r *compactReader) point(at *grid.Point, dim int) {
	b := *r
	for axis := range at[:dim] {
		at[axis] = floatAt(b[8*axis:])
	}
	*r = b[8*dim:]
}

func (c *compactViews) apply(reply []byte, full bool) error {
	if full {
		c.playerOf, c.places, c.views = nil, nil, nil
	}
	const version, noFields = 3, 0
	if len(reply) < 3 || [3]byte(reply) != [3]byte{version, byte(c.dim), noFields} {
		return fmt.Errorf("GRID.POLL: compact changes begin with %.3x", reply)
	}
	r := compactReader(reply[3:])
	c.frame++
	for range r.word() {
		c.introduce(&r)
	}
	c.move(&r)
	if r.word() != 0 {
		return errors.New("wrong answer: fields have changed, in a group that has none")
	}
	for range r.word() {
		if err := c.changeView(&r); err != nil {
			return err
		}
	}
	for range r.word() {
		c.playerOf[r.word()] = -1
	}
	return nil
}

func (c *compactViews) move(r *compactReader) {
	count, size := int(r.word()), 4+8*c.dim
	places, frame := c.places, c.frame
	for items := (*r)[:count*size]; len(items) > 0; items = items[size:] {
		item := items[:size]
		p := &places[binary.LittleEndian.Uint32(item)]
		p.at[0], p.at[1], p.movedIn = floatAt(item[4:]), floatAt(item[12:]), frame
		if len(item) > 20 {
			p.at[2] = floatAt(item[20:])
		}
	}
	*r = (*r)[count*size:]
}

func floatAt(b []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(b)) }

func (c *compactViews) introduce(r *compactReader) {
	id := r.word()
	for int(id) >= len(c.playerOf) {
		const usualView = 16
		c.playerOf, c.places, c.views = append(c.playerOf, -1), append(c.places, place{}),
			append(c.views, make([]int32, 0, usualView))
	}
	length, size := binary.Uvarint(*r)
	c.playerOf[id], *r = int32(harness.ParseLength((*r)[size:][:length])), (*r)[size+int(length):]
	r.point(&c.places[id].at, c.dim)
}

func (c *compactViews) changeView(r *compactReader) error {
	observer, entered, left := r.word(), r.word(), r.word()
	view := c.views[observer]
	for range entered {
		view = append(view, r.word())
	}
	for range left {
		i := slices.Index(view, r.word())
		if i < 0 {
			return fmt.Errorf("wrong answer: someone leaves the view of player %d without being in it", c.playerOf[observer])
		}
		view[i], view = view[len(view)-1], view[:len(view)-1]
	}
	c.views[observer] = view
	return nil
}

// fanOut writes for each player, as a gateway would, a packet with the id and position of each one in view that has
// moved in this frame. It sends none.
func (c *compactViews) fanOut() {
	for _, view := range c.views {
		packet := c.packet[:0]
		for _, id := range view {
			if p := &c.places[id]; p.movedIn == c.frame {
				packet = binary.LittleEndian.AppendUint32(packet, uint32(id))
				for _, coordinate := range p.at[:c.dim] {
					packet = binary.LittleEndian.AppendUint64(packet, math.Float64bits(coordinate))
				}
			}
		}
		c.packet = packet
	}
}

// check compares every position and every view with the arena.
func (c *compactViews) check(isOwn func(id int) bool) error {
	seen := make([][]int, c.players)
	for id, player := range c.playerOf {
		if player < 0 {
			continue
		}
		if err := c.checkPosition(int(player), c.places[id].at); err != nil {
			return err
		}
		seen[player] = []int{}
		for _, other := range c.views[id] {
			seen[player] = append(seen[player], int(c.playerOf[other]))
		}
		slices.Sort(seen[player])
	}
	for player, want := range c.trueRings() {
		if isOwn(player) && (seen[player] == nil || !slices.Equal(seen[player], want)) {
			return fmt.Errorf("wrong answer: player %d sees %v, not %v", player, seen[player], want)
		}
	}
	return nil
}

// trueRings is like trueView for every player of a flat arena that is not crowded.
func (a *arena) trueRings() [][]int {
	type cell struct{ x, y int32 }
	byCell, rings := map[cell][]int{}, make([][]int, a.players)
	for id, p := range a.all {
		home := cell{p.at[0] / arenaCell, p.at[1] / arenaCell}
		byCell[home] = append(byCell[home], id)
	}
	for home, ids := range byCell {
		var ring []int
		for i := range int32(9) {
			ring = append(ring, byCell[cell{home.x + i%3 - 1, home.y + i/3 - 1}]...)
		}
		slices.Sort(ring)
		for _, id := range ids {
			rings[id] = slices.DeleteFunc(slices.Clone(ring), func(other int) bool { return other == id })
		}
	}
	return rings
}
