// Package quota keeps the memory of many holders under one limit. When they want more than that, the largest loses:
// it is refused if it is the one that asks, and evicted otherwise.
package quota

import (
	"cmp"
	"slices"
	"sync"
)

// spareShare is the part of the limit that may lie idle, in buffers that are kept for reuse.
const spareShare = 8

// A Pool is safe for concurrent use, as are its Holders.
type Pool struct {
	limit func() int64

	mu          sync.Mutex
	used, spare int64 // spare is part of used
	holders     map[*Holder]struct{}
	evictions   int64
}

// New returns a Pool whose limit may change.
func New(limit func() int64) *Pool { return &Pool{limit: limit, holders: map[*Holder]struct{}{}} }

// Limit is the present limit in bytes.
func (p *Pool) Limit() int64 { return p.limit() }

// Stats returns the bytes that are charged and the number of holders evicted.
func (p *Pool) Stats() (used, evictions int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used, p.evictions
}

// ResetStats sets the number of evictions to zero.
func (p *Pool) ResetStats() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.evictions = 0
}

// Enforce evicts holders until the rest fit, after the limit has fallen or memory was taken without asking.
func (p *Pool) Enforce() {
	p.mu.Lock()
	limit := p.limit()
	// Spare buffers from before the limit fell are no reason to evict anyone.
	victims, _ := p.largest(p.used-max(p.spare-limit/spareShare, 0)-limit, 0)
	p.evictAndUnlock(victims)
}

// largest returns the fewest holders above a size that hold so many bytes, or all of them and false.
func (p *Pool) largest(bytes, above int64) (victims []*Holder, enough bool) {
	if bytes <= 0 {
		return nil, true
	}
	for h := range p.holders {
		if h.needed > above && !h.exempt && !h.busy {
			victims = append(victims, h)
		}
	}
	slices.SortFunc(victims, func(a, b *Holder) int { return cmp.Compare(b.needed, a.needed) })
	for i, h := range victims {
		bytes -= h.needed + h.spare
		if bytes <= 0 {
			return victims[:i+1], true
		}
	}
	return victims, false
}

func (p *Pool) evictAndUnlock(victims []*Holder) {
	for _, h := range victims {
		h.close()
	}
	p.evictions += int64(len(victims))
	p.mu.Unlock()
	for _, h := range victims {
		h.evict()
	}
}

// A Holder is what is evicted as a whole, such as a client.
type Holder struct {
	pool                 *Pool
	evict                func()
	needed, spare        int64
	exempt, busy, closed bool
}

// NewHolder adds a holder. Any goroutine may call evict, which must start to free its memory and does not wait.
func (p *Pool) NewHolder(evict func()) *Holder {
	h := &Holder{pool: p, evict: evict}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holders[h] = struct{}{}
	return h
}

// SetExempt keeps the holder from being evicted. It can still be refused.
func (h *Holder) SetExempt(exempt bool) {
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	h.exempt = exempt
}

// SetBusy is SetExempt for a holder that could not free its memory just now.
func (h *Holder) SetBusy(busy bool) {
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	h.busy = busy
}

// Evict is for a holder that cannot go on after a refusal.
func (h *Holder) Evict() {
	h.pool.mu.Lock()
	var victims []*Holder
	if !h.closed {
		victims = append(victims, h)
	}
	h.pool.evictAndUnlock(victims)
}

// Close releases all that the holder has. Its requests fail from now on.
func (h *Holder) Close() {
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	h.close()
}

func (h *Holder) close() {
	h.add(-h.needed, -h.spare)
	h.closed = true
	delete(h.pool.holders, h)
}

func (h *Holder) add(needed, spare int64) {
	if !h.closed {
		h.needed += needed
		h.spare += spare
		h.pool.used += needed + spare
		h.pool.spare += spare
	}
}

// A Charge is one buffer of a holder, and serves one goroutine at a time.
type Charge struct {
	holder        *Holder
	needed, spare int64 // one of them is 0
}

// NewCharge returns a Charge of no bytes.
func (h *Holder) NewCharge() Charge { return Charge{holder: h} }

// Size is the bytes that are charged.
func (c *Charge) Size() int64 { return c.needed + c.spare }

func (c *Charge) change(needed, spare int64) {
	c.holder.add(needed-c.needed, spare-c.spare)
	c.needed, c.spare = needed, spare
}

// Set charges a size without asking.
func (c *Charge) Set(size int64) {
	if c.needed != size || c.spare != 0 {
		c.set(size)
	}
}

func (c *Charge) set(size int64) {
	c.holder.pool.mu.Lock()
	defer c.holder.pool.mu.Unlock()
	c.change(size, 0)
}

// Request charges a size if it fits, perhaps by evicting holders that are larger than this one would be.
func (c *Charge) Request(size int64) bool {
	h, p := c.holder, c.holder.pool
	p.mu.Lock()
	var victims []*Holder
	granted := !h.closed
	if growth := size - c.Size(); granted && growth > 0 {
		victims, granted = p.largest(p.used+growth-p.limit(), h.needed-c.needed+size)
	}
	if !granted {
		p.mu.Unlock()
		return false
	}
	c.change(size, 0)
	p.evictAndUnlock(victims)
	return true
}

// Keep charges an idle buffer if the pool has room to spare, and otherwise charges nothing. An idle buffer never causes
// an eviction.
func (c *Charge) Keep(size int64) bool {
	p := c.holder.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	c.change(0, 0)
	limit := p.limit()
	if p.spare+size > limit/spareShare || p.used+size > limit {
		return false
	}
	c.change(0, size)
	return true
}
