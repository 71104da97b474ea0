// Package quadtree finds the members of a geo key by place. It holds a tree of positions and the queries that read it:
// nearest first, within a shape, counts, and ranks by Redis's score. Names, fields and deadlines stay in a
// members.Store, to which the tree's entries refer.
//
// The tree has two layers. A region is a subtree of up to a few thousand members under one lock. The nodes above the
// regions are the upper tree, whose shape changes only while the key is held exclusively, so it is read without locks.
// Moves and searches therefore run in parallel while the key is held shared.
//
// Locks are taken in this order: the store's stripes, regions in the order of the tree, the upper tree's mutex. Whatever
// a search reads of a member changes only under the lock of the member's region.
//
// Read node.go and tree.go for the structure, then search.go and visit.go for queries. docs/geo-index.md has the design.
package quadtree
