package commands

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
	"github.com/ninegrid/ninegrid/internal/acl"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A ruleCall runs commands for a rule, as part of a transaction that is under way and with a session's rights.
type ruleCall struct {
	call
	reply resp.Writer
}

func newRuleCall(s *Session, tx *engine.Tx) *ruleCall {
	c := &ruleCall{call: call{tx: tx, inst: s.inst, session: s, mode: callQueued}}
	c.out = &c.reply
	return c
}

// admit makes the call a new command, and checks the session's right to it.
func (c *ruleCall) admit(sp *spec, args [][]byte) error {
	c.prepare(sp, args)
	c.reply.Buf = c.reply.Buf[:0]
	if c.session.loggedIn && c.session.modes == 0 && c.session.user.Load().Rights().Unrestricted {
		c.tx.Guard = nil
		return nil
	}
	return c.session.authorize(&c.call)
}

// Read implements rule.Reader. It returns engine.ErrRelock for a key that is not held.
func (c *ruleCall) Read(command ...string) (text string, found bool, err error) {
	args := bytesOf(command)
	sp, err := c.inst.table.resolve(args)
	if err == nil {
		err = c.admit(sp, args)
	}
	if err == nil {
		err = c.handle()
	}
	if err != nil {
		return "", false, err
	}
	const lineEnd = "\r\n"
	header, rest, _ := bytes.Cut(bytes.TrimPrefix(c.reply.Buf, []byte("*1"+lineEnd)), []byte(lineEnd))
	if header[0] == ':' {
		return string(header[1:]), true, nil
	}
	return string(bytes.TrimSuffix(rest, []byte(lineEnd))), len(rest) > 0, nil // null has only a header
}

// checkRuleStreams checks a user's rights to the two keys that a rule uses without a command.
func checkRuleStreams(user *acl.User, key string, d *stream.Definition) error {
	rights := user.Rights()
	if rights.Unrestricted {
		return nil
	}
	allows := func(key string, a access) bool {
		return slices.ContainsFunc(rights.Selectors, func(s acl.Selector) bool { return s.AllowsKey(key, a.right()) })
	}
	if !allows(key, updates) {
		return replyError("NOPERM " + denial{deniedKey, key, user.Name}.explain())
	}
	if failed := failedStreamOf(key, d); !allows(failed, writes) {
		return replyError("NOPERM " + denial{deniedKey, failed, user.Name}.explain() + ", which is the FAILED stream")
	}
	return nil
}

// maxRuleDepth is the most rules that may run one after another because of one client's write.
const maxRuleDepth = 8

// keptFailures bounds a FAILED stream that the rule did not name, which nobody may be reading.
const keptFailures = 10_000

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
		fields := bytesOf([]string{"rule", l.name, "id", e.ID.String(), "reason", reason})
		for name, value := range e.Fields() {
			fields = append(fields, append([]byte("event."), name...), value)
		}
		l.tx.Guard, l.tx.Depth = nil, e.depth+1
		key := failedStreamOf(l.key, d)
		if err := l.addFailure([]byte(key), fields, d.Failed == ""); err != nil {
			reason = fmt.Sprintf("%s; and it was not added to %s: %s", reason, key, replyText(err))
		}
	}
	if r, fx := l.reopen(); r != nil {
		r.Fail(fx, reason)
	}
	l.tx.EndCommand()
}

func (l *ruleLane) addFailure(key []byte, fields [][]byte, bounded bool) error {
	defer l.tx.EndCommand()
	s, fx, err := l.openStream(key, true)
	if err != nil {
		return err
	}
	id, ok := s.NextID(l.tx.Now())
	if !ok {
		return errStreamExhausted
	}
	s.Add(fx, id, fields)
	if bounded {
		s.Trim(fx, stream.Trim{MaxLen: keptFailures})
	}
	return nil
}
