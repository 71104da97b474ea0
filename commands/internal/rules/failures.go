package rules

import (
	"fmt"
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/commands/internal/streams"
	"github.com/ninegrid/ninegrid/engine/stream"
	"github.com/ninegrid/ninegrid/internal/acl"
)

// checkRuleStreams checks a user's rights to the two keys that a rule uses without a command.
func checkRuleStreams(user *acl.User, key string, d *stream.Definition) error {
	rights := user.Rights()
	if rights.Unrestricted {
		return nil
	}
	allows := func(key string, a call.Access) bool {
		return slices.ContainsFunc(rights.Selectors, func(s acl.Selector) bool { return s.AllowsKey(key, a.Right()) })
	}
	if !allows(key, call.Updates) {
		return call.Error("NOPERM " + call.Denial{Reason: call.DeniedKey, Object: key, User: user.Name}.Explain())
	}
	if failed := failedStreamOf(key, d); !allows(failed, call.Writes) {
		return call.Error("NOPERM " + call.Denial{Reason: call.DeniedKey, Object: failed, User: user.Name}.Explain() + ", which is the FAILED stream")
	}
	return nil
}

// maxRuleDepth is the most rules that may run one after another because of one client's write.
const maxRuleDepth = 8

// KeptFailures bounds a FAILED stream that the rule did not name, which nobody may be reading.
const KeptFailures = 10_000

// A ruleEvent is an entry, and the number of rules that led to it.
type ruleEvent struct {
	stream.Entry
	depth int
}

// fail counts a failed event and adds it to the FAILED stream, which is held: the rule's name, the event's ID and the
// reason, and then the event's own fields under the prefix "event.".
func (l *ruleLane) fail(d *stream.Definition, e ruleEvent, reason string) {
	// Failed events are events too, so streams that take each other's failures would pass them round for ever.
	if e.depth <= maxRuleDepth {
		fields := call.BytesOf([]string{"rule", l.name, "id", e.ID.String(), "reason", reason})
		for name, value := range e.Fields() {
			fields = append(fields, append([]byte("event."), name...), value)
		}
		l.tx.Guard, l.tx.Depth = nil, e.depth+1
		key := failedStreamOf(l.key, d)
		if err := l.addFailure([]byte(key), fields, d.Failed == ""); err != nil {
			reason = fmt.Sprintf("%s; and it was not added to %s: %s", reason, key, call.ReplyText(err))
		}
	}
	if r, fx := l.reopen(); r != nil {
		r.Fail(fx, reason)
	}
	l.tx.EndCommand()
}

func (l *ruleLane) addFailure(key []byte, fields [][]byte, bounded bool) error {
	defer l.tx.EndCommand()
	s, fx, err := streams.OpenStream(l.tx, key, true)
	if err != nil {
		return err
	}
	id, ok := s.NextID(l.tx.Now())
	if !ok {
		return streams.ErrStreamExhausted
	}
	s.Add(fx, id, fields)
	if bounded {
		s.Trim(fx, stream.Trim{MaxLen: KeptFailures})
	}
	return nil
}
