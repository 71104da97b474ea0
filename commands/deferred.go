package commands

import (
	"slices"

	"github.com/ninegrid/ninegrid/commands/internal/call"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// afterwards runs do once the present command or transaction has committed and released its keys.
func (s *Session) afterwards(do func()) { s.deferred = append(s.deferred, do) }

// A replySpan is where a reply lies in Out.
type replySpan struct{ from, to int }

// ReplyOnceDone is for a command whose last step waits for a disk. The step runs afterwards, and before the reply is
// sent. If it fails, its error takes the reply's place, also inside a transaction's.
func (c *execution) ReplyOnceDone(reply func(*resp.Writer), step func() error) error {
	s, sp, from := c.session, c.Spec, len(c.Out.Buf)
	reply(c.Out)
	s.promised = append(s.promised, replySpan{from, len(c.Out.Buf)})
	s.afterwards(func() {
		span := s.promised[0]
		s.promised = s.promised[1:]
		if err := step(); err != nil {
			s.counters.Commands[sp.ID].Failed.Add(1)
			s.inst.metrics.CountError(call.ReplyText(err))
			var failure resp.Writer
			failure.Error(call.ReplyText(err))
			s.replaceOut(span, failure.Buf)
		}
	})
	return nil
}

// replaceOut changes a part of Out, and keeps track of the promised replies behind it.
func (s *Session) replaceOut(span replySpan, with []byte) {
	s.Out.Buf = slices.Replace(s.Out.Buf, span.from, span.to, with...)
	for i, later := range s.promised {
		if shift := len(with) - (span.to - span.from); later.from >= span.to {
			s.promised[i] = replySpan{later.from + shift, later.to + shift}
		}
	}
}

func (s *Session) runDeferred() {
	deferred := s.deferred
	s.deferred = nil
	s.tx.Release()
	for _, do := range deferred {
		do()
	}
}
