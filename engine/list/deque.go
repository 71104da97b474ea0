package list

// A deque is a slice with spare room at both ends, so that either end grows in amortised constant time.
type deque[T any] struct {
	buf  []T
	head int
}

func (d *deque[T]) items() []T { return d.buf[d.head:] }

func (d *deque[T]) len() int { return len(d.buf) - d.head }

// open makes a gap of n items at a position, by moving the shorter side, and returns it. The capacity grows beyond
// limit only as far as the items need.
func (d *deque[T]) open(at, n, limit int) []T {
	length := d.len()
	if at < length-at {
		if d.head < n {
			d.makeRoom(n, limit, true)
		}
		d.head -= n
		copy(d.buf[d.head:], d.buf[d.head+n:][:at])
	} else {
		if cap(d.buf)-len(d.buf) < n {
			d.makeRoom(n, limit, false)
		}
		d.buf = d.buf[:len(d.buf)+n]
		copy(d.buf[d.head+at+n:], d.buf[d.head+at:][:length-at])
	}
	return d.buf[d.head+at:][:n]
}

// makeRoom leaves room for n items at one end, and gives that end most of what else is spare.
func (d *deque[T]) makeRoom(n, limit int, front bool) {
	items := d.items()
	need := len(items) + n
	buf := d.buf[:cap(d.buf)]
	if want := max(need, min(need+len(items), limit)); want > len(buf) {
		buf = make([]T, want)
	}
	spare := len(buf) - need
	head := spare / 4
	if front {
		head = n + spare - head
	}
	end := head + copy(buf[head:], items)
	clear(buf[:head])
	clear(buf[end:])
	d.buf, d.head = buf[:end], head
}

// close removes n items at a position, by moving the shorter side.
func (d *deque[T]) close(at, n int) {
	items := d.items()
	if at < len(items)-at-n {
		copy(items[n:], items[:at])
		clear(items[:n])
		d.head += n
		return
	}
	copy(items[at:], items[at+n:])
	clear(items[len(items)-n:])
	d.buf = d.buf[:len(d.buf)-n]
}
