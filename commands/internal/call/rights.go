package call

import (
	"fmt"

	"github.com/ninegrid/ninegrid/internal/acl"
)

// Allowing appends the selectors that allow a command with its declared keys and channels. If there are none, the
// denial is that of the selector that came nearest.
func Allowing(rights *acl.Rights, c *Call, found []*acl.Selector) (_ []*acl.Selector, nearest Denial) {
	for i := range rights.Selectors {
		if refused := denialBy(&rights.Selectors[i], c); refused.Reason == 0 {
			found = append(found, &rights.Selectors[i])
		} else if refused.Reason > nearest.Reason {
			nearest = refused
		}
	}
	return found, nearest
}

func denialBy(selector *acl.Selector, c *Call) Denial {
	var firstArg []byte
	if len(c.Args) > 1 {
		firstArg = c.Args[1]
	}
	if !selector.AllowsCommand(acl.Command{Name: c.Spec.FullName, Categories: c.Spec.ACLCategories}, firstArg) {
		return Denial{Reason: DeniedCommand, Object: c.Spec.FullName}
	}
	for _, k := range c.Keys {
		if !selector.AllowsKey(string(c.Args[k.Index]), k.Access.Right()) {
			return Denial{Reason: DeniedKey, Object: string(Excerpt(c.Args[k.Index]))}
		}
	}
	if c.Spec.Channels.Leaves {
		return Denial{}
	}
	for _, channel := range c.Spec.Channels.Among(c.Args) {
		if !selector.AllowsChannel(string(channel), c.Spec.Channels.Patterns) {
			return Denial{Reason: deniedChannel, Object: string(Excerpt(channel))}
		}
	}
	return Denial{}
}

func (a Access) Right() acl.Access {
	return [...]acl.Access{Reads: acl.Reads, Writes: acl.Writes, Updates: acl.Reads | acl.Writes}[a]
}

// A Denial is one refusal by the access rules.
type Denial struct {
	Reason       denialReason
	Object, User string
}

type denialReason int

const (
	DeniedCommand denialReason = iota + 1
	DeniedKey
	deniedChannel
	DeniedLogin
	DenialReasons
)

func (r denialReason) String() string { return [...]string{"", "command", "key", "channel", "auth"}[r] }

func (d Denial) Explain() string {
	if d.Reason == DeniedCommand {
		return fmt.Sprintf("User %s has no permissions to run the '%s' command", d.User, d.Object)
	}
	return fmt.Sprintf("User %s has no permissions to access the '%s' %s", d.User, d.Object, d.Reason)
}
