package members

import (
	"bytes"
	"maps"
	"sync"
	"sync/atomic"
)

const (
	maxNameLists    = 255
	maxNameListSize = 512
)

// nameLists holds the lists of field names that a store's members share, so that a record needs only a list's number.
// Lists are numbered from 1 and stay until the store is rebuilt. Once there are too many, records hold their own names.
type nameLists struct {
	known atomic.Pointer[knownLists]
	bytes atomic.Int64
	mu    sync.Mutex // held to add one
}

// knownLists is immutable.
type knownLists struct {
	lists   [][]byte
	numbers map[string]byte
}

func (n *nameLists) get(number byte) []byte { return n.known.Load().lists[number-1] }

// number returns a list's number, or 0 if it has none and cannot be given one.
func (n *nameLists) number(names []byte) byte {
	if len(names) > maxNameListSize {
		return 0
	}
	known := n.known.Load()
	if known == nil {
		return n.add(names)
	}
	number := known.numbers[string(names)]
	if number == 0 && len(known.lists) < maxNameLists {
		return n.add(names)
	}
	return number
}

func (n *nameLists) add(names []byte) byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	next := knownLists{numbers: map[string]byte{}}
	if known := n.known.Load(); known != nil {
		if number := known.numbers[string(names)]; number != 0 || len(known.lists) == maxNameLists {
			return number
		}
		next.lists = append(next.lists, known.lists...)
		maps.Copy(next.numbers, known.numbers)
	}
	next.lists = append(next.lists, bytes.Clone(names))
	next.numbers[string(names)] = byte(len(next.lists))
	n.known.Store(&next)
	n.bytes.Add(int64(2*len(names) + 64))
	return byte(len(next.lists))
}
