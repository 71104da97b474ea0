package topology

import (
	"errors"
	"fmt"
)

// moveSize is the most slots in one Move. It limits how much copying a failure can waste.
const moveSize = 1024

// BeginMove starts to move some of a shard's slots.
func (l *Layout) BeginMove(m Move) error {
	from, to := l.Shard(m.From), l.Shard(m.To)
	switch {
	case l.Move != nil:
		return errors.New("other slots are being moved")
	case from == nil || to == nil || from == to:
		return errors.New("a move needs two shards")
	case from.State != Serving || to.State != Serving || from.Heir != "" || to.Heir != "":
		return errors.New("a shard of the move has no primary")
	}
	for _, r := range m.Slots {
		if r.First < 0 || r.First > r.Last || r.Last >= SlotCount {
			return fmt.Errorf("%s is not a range of slots", r)
		}
	}
	if len(m.Slots.with(from.Slots, false)) > 0 {
		return fmt.Errorf("shard %d does not own all of %s", from.ID, m.Slots)
	}
	m.ID = l.Version
	l.Move = &m
	return nil
}

// EndMove gives the slots to their new owner if the move is complete, and otherwise cancels it.
func (l *Layout) EndMove(id uint64, complete bool) error {
	m := l.Move
	if m == nil || m.ID != id {
		return errors.New("the move has ended already")
	}
	l.Move = nil
	if complete {
		from, to := l.Shard(m.From), l.Shard(m.To)
		from.Slots, to.Slots = from.Slots.with(m.Slots, false), to.Slots.with(m.Slots, true)
	}
	return nil
}

// Balance returns the next move toward equal shares, and the number of slots that must move in all. The draining
// shard, unless that is 0, is to have none.
func (l *Layout) Balance(draining uint64) (next Move, remaining int, err error) {
	sharing := len(l.Shards)
	if draining != 0 {
		sharing--
		if sharing == 0 {
			return Move{}, 0, errors.New("there is no other primary to take the slots")
		}
	}
	var giver, taker *Shard
	most, least, rank := 0, 0, 0
	for i := range l.Shards {
		s := &l.Shards[i]
		excess := s.Slots.Count()
		if s.ID != draining {
			excess -= (rank+1)*SlotCount/sharing - rank*SlotCount/sharing
			rank++
		}
		remaining += max(excess, 0)
		if excess > most {
			giver, most = s, excess
		} else if excess < least {
			taker, least = s, excess
		}
	}
	if giver == nil || taker == nil {
		return Move{}, 0, nil
	}
	return Move{From: giver.ID, To: taker.ID, Slots: giver.Slots.first(min(most, -least, moveSize))}, remaining, nil
}
