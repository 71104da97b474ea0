package call

import (
	"math"

	"github.com/ninegrid/ninegrid/engine"
)

// An ExpiryForm is how a command states a key's deadline.
type ExpiryForm uint8

const (
	KeepDeadline ExpiryForm = iota + 1
	DropDeadline
	InSeconds
	InMilliseconds
	AtSecond
	AtMillisecond
)

// ExpiryFormNamed returns the form of an option, or 0. A command that sets values takes KEEPTTL, and another PERSIST.
func ExpiryFormNamed(word string, isSet bool) ExpiryForm {
	switch {
	case word == "EX":
		return InSeconds
	case word == "PX":
		return InMilliseconds
	case word == "EXAT":
		return AtSecond
	case word == "PXAT":
		return AtMillisecond
	case word == "KEEPTTL" && isSet:
		return KeepDeadline
	case word == "PERSIST" && !isSet:
		return DropDeadline
	}
	return 0
}

func (form ExpiryForm) TakesTime() bool { return form >= InSeconds }

// Unit is in milliseconds.
func (form ExpiryForm) Unit() int64 {
	if form == InSeconds || form == AtSecond {
		return 1000
	}
	return 1
}

// Origin is the Unix millisecond from which the form counts.
func (form ExpiryForm) Origin(c *Call) int64 {
	if form == InSeconds || form == InMilliseconds {
		return c.Tx.Now()
	}
	return 0
}

func InvalidExpireTime(c *Call) error {
	return Errorf("invalid expire time in '%s' command", c.Spec.Name)
}

// Deadline turns a time in this form into a Unix millisecond.
func (form ExpiryForm) Deadline(c *Call, n int64) (int64, error) {
	unit, origin := form.Unit(), form.Origin(c)
	if n > (math.MaxInt64-origin)/unit || n < math.MinInt64/unit {
		return 0, InvalidExpireTime(c)
	}
	return origin + n*unit, nil
}

// ExpireKey gives an existing key a deadline, or removes it if that has come.
func ExpireKey(c *Call, fx *engine.Effects, deadline int64) {
	if deadline <= c.Tx.Now() {
		fx.Delete()
		return
	}
	fx.SetDeadline(deadline)
	fx.Notify(ClassKeyspace, "expire")
}

// PersistKey removes the deadline of an existing key, and reports whether it had one.
func PersistKey(fx *engine.Effects) bool {
	if fx.Entry().Deadline() == 0 {
		return false
	}
	fx.SetDeadline(0)
	fx.Notify(ClassKeyspace, "persist")
	return true
}

// Bind makes a row's handler of one that serves several forms.
func (form ExpiryForm) Bind(handler func(*Call, ExpiryForm) error) func(*Call) error {
	return func(c *Call) error { return handler(c, form) }
}
