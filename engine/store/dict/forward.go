package dict

import "unsafe"

// forwarded is the form of a Dict whose entries have moved to another.
const forwarded Form = Table + 1

// Forward moves the entries to another Dict, and leaves in d only its address. That lets the owner of d, which has no
// room for another pointer, keep more beside its entries. From then on only Forwarded may be called on d.
func (d *Dict) Forward(to *Dict) {
	*to = *d
	*d = Dict{data: unsafe.Pointer(to), form: forwarded}
}

// Forwarded returns the Dict that was given to Forward, or nil.
func (d *Dict) Forwarded() *Dict {
	if d.form != forwarded {
		return nil
	}
	return (*Dict)(d.data)
}
