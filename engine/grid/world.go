package grid

import (
	"bytes"

	"github.com/ninegrid/ninegrid/engine/store/members"
)

// A ref identifies an entity in a World: the slots of each phase are numbered from its base.
type ref = int32

const noRef ref = -1

// A World is several grids with the same settings, its phases, read as one at one instant. An entity hides any entity
// of the same name in a later phase. The grids' keys are held while it is used. The zero value has no phases.
type World struct {
	space  Space
	phases []phase
	slots  int32
	clock  members.Clock
	now    instant
}

type phase struct {
	*Grid
	base ref // of its slot 0
}

// Reset leaves the world without phases, at a time in Unix milliseconds.
func (w *World) Reset(now int64) {
	clear(w.phases)
	*w = World{phases: w.phases[:0], now: instant(now)}
	w.clock = &w.now
}

// Renumber must follow a change to a phase that has been added.
func (w *World) Renumber() {
	w.slots = 0
	for i := range w.phases {
		w.phases[i].base = w.slots
		w.slots += int32(len(w.phases[i].entities))
	}
}

// Add adds a phase, unless its space differs from that of the first.
func (w *World) Add(g *Grid) (ok bool) {
	if len(w.phases) > 0 && g.space != w.space {
		return false
	}
	w.space, w.phases = g.space, append(w.phases, phase{g, w.slots})
	w.slots += int32(len(g.entities))
	return true
}

// Space returns the settings of the phases, if there is one.
func (w *World) Space() (space Space, exists bool) { return w.space, len(w.phases) > 0 }

// at returns the entity of a ref, and the number of its phase.
func (w *World) at(r ref) (e *entity, phase int) {
	phase = len(w.phases) - 1
	for w.phases[phase].base > r {
		phase--
	}
	return &w.phases[phase].entities[r-w.phases[phase].base], phase
}

// phaseOf returns the phase whose range holds a ref, whether or not an entity has it.
func (w *World) phaseOf(r ref) *phase {
	i := len(w.phases) - 1
	for w.phases[i].base > r {
		i--
	}
	return &w.phases[i]
}

func (w *World) name(r ref, buf *members.NameBuffer) []byte {
	e, phase := w.at(r)
	return w.phases[phase].store.Name(e.handle, buf)
}

// find looks for a name in the first so many phases.
func (w *World) find(name []byte, phases int) ref {
	for _, p := range w.phases[:phases] {
		if slot, found := p.liveSlotOf(name, w.clock); found {
			return p.base + slot
		}
	}
	return noRef
}

func (w *World) compareNames(a, b ref) int {
	var first, second members.NameBuffer
	return bytes.Compare(w.name(a, &first), w.name(b, &second))
}
