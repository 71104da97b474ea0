package quadtree

import (
	"cmp"
	"slices"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// maxClusterCells is the most cells on each side of a picture.
const maxClusterCells = 23

// A Picture asks for the members of an area in a form that can be drawn: one by one if they are few, and otherwise
// gathered in the cells of a grid.
//
// The cells are made of the tree's own squares, so a subtree is counted unread unless the area's edge cuts it.
type Picture struct {
	// Area has the members. Frame is the part of it that the grid covers; a member outside it joins the nearest cell.
	Area, Frame sphere.Rect
	// Few is the most members that are given one by one.
	Few int
}

// A Cluster stands for some members. Its point is near their mean position, and within the box around their cell.
type Cluster struct {
	sphere.Point
	Count int
}

// A clusterCell sums its members, so that one can be taken off again. If one is left, the sums are that member.
type clusterCell struct {
	count     int
	x, y      int64
	handle    members.Handle
	estimated bool // a subtree was added unread
}

// A clusterAxis cuts a range of the tree's coordinates into cells of a power of two.
type clusterAxis struct {
	low, high uint64
	bits      uint8
}

func axisOf(low, high uint64) clusterAxis {
	a := clusterAxis{low: low, high: high}
	for a.cellOf(high) >= maxClusterCells {
		a.bits++
	}
	return a
}

func (a clusterAxis) cellOf(at uint64) int {
	return int(min(max(at, a.low), a.high)>>a.bits - a.low>>a.bits)
}

// A clusterer is the state of a search for a Picture.
type clusterer struct {
	Picture
	columns, rows clusterAxis
	cells         [maxClusterCells * maxClusterCells]clusterCell
	// each counts every entry by itself, until there are too many.
	each    map[Entry]int
	tooMany bool
}

// Draw calls use with the clusters of a picture. During that call the members that are given one by one are the
// search's rows. The query has no order or limit, and its shape holds the picture's area.
func (s *Search) Draw(tree *Tree, q *Query, p Picture, clock members.Clock, use func([]Cluster)) error {
	low, high := coordsOf(sphere.Point{X: p.Frame.MinX, Y: p.Frame.MinY}), coordsOf(sphere.Point{X: p.Frame.MaxX, Y: p.Frame.MaxY})
	c := &clusterer{Picture: p, columns: axisOf(low.x, high.x), rows: axisOf(low.y, high.y), each: map[Entry]int{}}
	s.counter = counter{counts: map[uint64]int{}, clusters: c}
	defer func() { s.counter = counter{} }()
	return s.Run(tree, q, clock, func() {
		s.correctCounts(s.uncounted)
		var clusters []Cluster
		s.rows, clusters = c.result(s.rows[:0])
		use(clusters)
	})
}

func (c *clusterer) reset() {
	clear(c.cells[:])
	clear(c.each)
	c.tooMany = false
}

func (c *clusterer) cellAt(at coords) *clusterCell {
	return &c.cells[c.rows.cellOf(at.y)*maxClusterCells+c.columns.cellOf(at.x)]
}

// add counts an entry, or with a weight of -1 takes it off.
func (c *clusterer) add(e Entry, weight int) {
	if !sphere.Holds(c.Area, e.Point) {
		return
	}
	cell := c.cellAt(coordsOf(e.Point))
	cell.add(e.Point, weight)
	cell.handle += e.Handle * members.Handle(weight)
	if !c.tooMany {
		c.each[e] += weight
		c.tooMany = len(c.each) > c.Few
	}
}

func (cell *clusterCell) add(p sphere.Point, weight int) {
	cell.count += weight
	cell.x += int64(p.X) * int64(weight)
	cell.y += int64(p.Y) * int64(weight)
}

// addSubtree counts a subtree whose counts are true, if it is in the area and in one cell and need not be read.
func (c *clusterer) addSubtree(n *node, sq square) bool {
	r, last := sq.rect(), uint64(1)<<sq.bits-1
	cell := c.cellAt(sq.corner)
	if n.count <= blockSize || !c.tooMany && n.count <= c.Few ||
		cell != c.cellAt(coords{sq.corner.x + last, sq.corner.y + last}) ||
		!sphere.Holds(c.Area, sphere.Point{X: r.MinX, Y: r.MinY}) || !sphere.Holds(c.Area, sphere.Point{X: r.MaxX, Y: r.MaxY}) {
		return false
	}
	cell.add(n.roughMean(sq), n.count)
	cell.estimated, c.tooMany = true, true
	return true
}

// roughMean estimates the mean position of a subtree's members from the counts of its quarters. It follows them down
// only while one quarter has most, so it reads few nodes.
func (n *node) roughMean(sq square) sphere.Point {
	if n.coincident != nil {
		return n.coincident.runs[0][0].Point
	}
	var sum clusterCell
	if n.children == nil {
		for _, e := range n.run(0) {
			sum.add(e.Point, 1)
		}
		return sum.mean()
	}
	for i := range uint32(4) {
		child, part := n.child(i), sq.child(i)
		if 2*child.count > n.count {
			sum.add(child.roughMean(part), child.count)
		} else {
			r := part.rect()
			sum.add(sphere.Point{X: r.MinX + (r.MaxX-r.MinX)/2, Y: r.MinY + (r.MaxY-r.MinY)/2}, child.count)
		}
	}
	return sum.mean()
}

func (cell *clusterCell) mean() sphere.Point {
	return sphere.Point{X: onGrid(cell.x / int64(cell.count)), Y: onGrid(cell.y / int64(cell.count))}
}

func (c *clusterer) result(rows []row) ([]row, []Cluster) {
	if !c.tooMany {
		for e, count := range c.each {
			if count > 0 {
				rows = append(rows, row{Entry: e})
			}
		}
		// A fixed order makes an unchanged picture the same bytes.
		slices.SortFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.Pack(), b.Pack()), a.compare(b.Entry)) })
		return rows, nil
	}
	var clusters []Cluster
	for i := range c.cells {
		switch cell := &c.cells[i]; {
		case cell.count == 1 && !cell.estimated:
			rows = append(rows, row{Entry: Entry{cell.mean(), cell.handle}})
		case cell.count > 0:
			clusters = append(clusters, Cluster{c.confine(cell.mean(), i), cell.count})
		}
	}
	return rows, clusters
}

// confine keeps a mean in its cell. It can stray when members were taken off a sum that was estimated.
func (c *clusterer) confine(p sphere.Point, cell int) sphere.Point {
	corner := coords{
		(c.columns.low>>c.columns.bits + uint64(cell%maxClusterCells)) << c.columns.bits,
		(c.rows.low>>c.rows.bits + uint64(cell/maxClusterCells)) << c.rows.bits,
	}
	wide, tall := square{corner, c.columns.bits}.rect(), square{corner, c.rows.bits}.rect()
	return sphere.Point{X: min(max(p.X, wide.MinX), wide.MaxX), Y: min(max(p.Y, tall.MinY), tall.MaxY)}
}
