package lua

import (
	"reflect"
	"runtime/metrics"
	"unsafe"

	"github.com/ninegrid/ninegrid/internal/base/raw"
)

// A meter holds a script to its limit on memory. Garbage does not count, so the limit is on what the script can still
// reach. Measuring that is slow. But it cannot have grown by more than the whole process has allocated since the last
// measurement, which is quick to learn, and so most scripts are never measured.
type meter struct {
	started   bool
	live      int64 // at the last measurement
	allocated int64 // by the process, at that time
	sample    [1]metrics.Sample
}

func (m *meter) processAllocated() int64 {
	m.sample[0].Name = "/gc/heap/allocs:bytes"
	metrics.Read(m.sample[:])
	return int64(m.sample[0].Value.Uint64())
}

// fits reports whether the script may allocate so many more bytes. One that is near the limit is measured only each time
// that it may have grown by an eighth.
func (m *meter) fits(vm *VM, more, limit int64) bool {
	allocated := m.processAllocated()
	if !m.started {
		m.started, m.live, m.allocated = true, 0, allocated
	}
	if more > limit {
		return false
	}
	if grown := allocated - m.allocated + more; m.live+grown <= limit || grown < m.live/8 {
		return true
	}
	m.live = vm.buffered + sizeOf(vm.threads) - vm.restingSize
	m.allocated = m.processAllocated()
	return m.live+more <= limit
}

// sizeOf adds up what threads can reach. It goes by reflection, since gopher-lua hides its stacks and the keys that a
// table has dropped but still holds.
func sizeOf(threads []*thread) int64 {
	w := walk{seen: map[unsafe.Pointer]struct{}{}}
	for _, t := range threads {
		w.visit(reflect.ValueOf(t))
	}
	for len(w.pending) > 0 {
		last := len(w.pending) - 1
		object := w.pending[last]
		w.pending = w.pending[:last]
		w.visit(object)
	}
	return w.size
}

type walk struct {
	size    int64
	seen    map[unsafe.Pointer]struct{}
	pending []reflect.Value
}

func (w *walk) first(p unsafe.Pointer) bool {
	_, seen := w.seen[p]
	if !seen {
		w.seen[p] = struct{}{}
	}
	return !seen
}

func (w *walk) visit(v reflect.Value) {
	const shortString, boxed, mapHeader = 128, 16, 300
	switch v.Kind() {
	case reflect.String:
		if s := v.String(); len(s) <= shortString || w.first(unsafe.Pointer(unsafe.StringData(s))) {
			w.size += int64(len(s)) + boxed
		}
	case reflect.Float64:
		w.size += 8
	case reflect.Interface:
		w.visit(v.Elem())
	case reflect.Pointer:
		// A thread leads to the VM, through which lies the whole server.
		if !v.IsNil() && v.Type() != reflect.TypeFor[*VM]() && w.first(v.UnsafePointer()) {
			w.size += int64(v.Type().Elem().Size())
			w.pending = append(w.pending, v.Elem())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			w.visit(v.Field(i))
		}
	case reflect.Slice:
		element := v.Type().Elem()
		w.size += int64(v.Cap()) * int64(element.Size())
		// Call frames are passed over: their functions are on the stack of values too.
		if kind := element.Kind(); kind == reflect.Interface || kind == reflect.Pointer {
			for i := range v.Len() {
				w.visit(v.Index(i))
			}
		}
	case reflect.Map:
		if v.IsNil() {
			return
		}
		w.size += mapHeader + int64(v.Len())*int64(v.Type().Key().Size()+v.Type().Elem().Size())*3/2
		if v.Type().Elem().Kind() != reflect.Interface {
			return
		}
		// A table lists its keys in a slice too, where they are counted.
		for entry := v.MapRange(); entry.Next(); {
			w.visit(entry.Value())
		}
		if v.Type().Key().Kind() == reflect.String {
			const firstCapacity = 32 * 64 // gopher-lua makes room for 32 fields at once
			w.size += firstCapacity
		}
	default:
	}
}

// arraySlots is the length of a table's array, with the nils at its end.
func arraySlots(t *table) int { return reflect.ValueOf(t).Elem().FieldByName("array").Len() }

// everHeld reports whether a table has a place for a key in its order, which a removed key keeps.
func everHeld(t *table, key value) bool {
	return reflect.ValueOf(t).Elem().FieldByName("k2i").MapIndex(reflect.ValueOf(key)).IsValid()
}

// A buffer builds a string within the script's limit.
type buffer struct {
	vm    *VM
	bytes []byte
}

func newBuffer(L *thread) buffer { return buffer{vm: vmOf(L)} }

// grow makes room for n more bytes.
func (b *buffer) grow(n int) {
	b.vm.step()
	if cap(b.bytes)-len(b.bytes) >= n {
		return
	}
	size := max(len(b.bytes)+n, cap(b.bytes)*3/2, 64)
	b.vm.buffered -= int64(cap(b.bytes))
	b.vm.need(size)
	b.bytes = append(make([]byte, 0, size), b.bytes...)
	b.vm.buffered += int64(size)
}

func (b *buffer) add(text string) {
	b.grow(len(text))
	b.bytes = append(b.bytes, text...)
}

func (b *buffer) addByte(c byte) {
	b.grow(1)
	b.bytes = append(b.bytes, c)
}

// finish returns the string. The buffer is not used again.
func (b *buffer) finish() str {
	b.vm.buffered -= int64(cap(b.bytes))
	return str(raw.String(b.bytes))
}
