package quadtree

import (
	"cmp"
	"fmt"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// Check verifies the tree's invariants, and that it holds exactly the members of its store. It is for tests, and needs
// the key held exclusively.
func (tree *Tree) Check() error {
	if tree.upper != nil {
		tree.upper.recount()
	}
	positions := map[members.Handle]uint64{}
	total, err := tree.checkNode(tree.root, wholeTree(), nil, positions)
	if err != nil {
		return err
	}
	if total != tree.store.Count() || total != len(positions) {
		return fmt.Errorf("the tree has %d entries for %d members", total, tree.store.Count())
	}
	for h, pos := range tree.store.All {
		if at, ok := positions[h]; !ok || at != pos {
			return fmt.Errorf("member %x is at %x in the store and %x in the tree", h, pos, at)
		}
	}
	return nil
}

func (tree *Tree) checkNode(n *node, sq square, within *region, positions map[members.Handle]uint64) (count int, err error) {
	if within != nil && n.region != nil {
		return 0, fmt.Errorf("the region of %v lies inside another", sq)
	}
	within = cmp.Or(within, n.region)
	if n.children != nil {
		for i := range uint32(4) {
			below, err := tree.checkNode(n.child(i), sq.child(i), within, positions)
			if err != nil {
				return 0, err
			}
			count += below
		}
	} else {
		for _, e := range n.appendEntries(nil) {
			at := coordsOf(e.Point)
			if !sq.holds(at) || !sphere.Holds(sq.rect(), e.Point) || tree.regionOf(at) != within {
				return 0, fmt.Errorf("%v is misplaced in %v", e, sq)
			}
			positions[e.Handle] = e.Pack()
			count++
		}
	}
	if count != n.count {
		return 0, fmt.Errorf("%v counts %d of %d", sq, n.count, count)
	}
	return count, nil
}

// HasShortcuts reports whether descents use the grid of shortcuts. It is for tests.
func (tree *Tree) HasShortcuts() bool { return tree.upper != nil && tree.upper.shortcuts != nil }
