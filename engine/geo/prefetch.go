package geo

import (
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// Prefetch implements engine.Prefetcher.
func (ix *Index) Prefetch(lookups []engine.Lookup, spare engine.PrefetchSteps) engine.PrefetchSteps {
	return ix.tree.Prefetch(lookups, spare)
}

// lookupOf implements engine.Type.LookupOf.
func lookupOf(ops []byte) engine.Lookup {
	var r codec.Reader
	r.Reset(ops)
	if op := engine.Op(r.Byte()); op <= opReport || op == opValues || op == opPutAll {
		return engine.Lookup{Element: r.Bytes(), Position: r.Fixed64(), HasPosition: true}
	}
	return engine.Lookup{}
}
