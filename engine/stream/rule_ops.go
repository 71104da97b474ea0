package stream

import (
	"math"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/internal/tree"
	"github.com/ninegrid/ninegrid/internal/base/codec"
)

func writeDefinition(w *codec.Writer, d *Definition) {
	w.String(d.User).String(d.Condition).String(d.URL).String(d.Failed).Uint(uint64(len(d.Commands)))
	for _, command := range d.Commands {
		w.Uint(uint64(len(command)))
		for _, word := range command {
			w.String(word)
		}
	}
}

func readString(r *codec.Reader) string { return string(r.Bytes()) }

func readDefinition(r *codec.Reader) *Definition {
	d := &Definition{User: readString(r), Condition: readString(r), URL: readString(r), Failed: readString(r)}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		command := make([]string, r.Count())
		for i := range command {
			command[i] = readString(r)
		}
		if len(command) == 0 {
			_ = r.Fail("a rule's command is empty")
		}
		d.Commands = append(d.Commands, command)
	}
	return d
}

func readAtMost(r *codec.Reader, most int) int {
	n := r.Uint()
	if n > uint64(most) {
		_ = r.Fail("a rule's count is too large")
		return 0
	}
	return int(n)
}

func (rs *ruleSet) encode(e *engine.Encoder) {
	for _, r := range rs.all {
		writeDefinition(e.Op(opSetRule).String(r.name), r.definition)
		st := r.status
		writeID(e.Op(opRuleStatus).String(r.name).Int(st.Version), st.Place).Int(st.Matched).Int(st.Failed).
			Int(st.Trimmed).String(st.LastError).String(st.URL).Uint(uint64(r.passed))
		for id := range tree.Ascend(&r.outbox, 0) {
			writeID(e.Op(opQueuePost).String(r.name), id)
		}
	}
	for c := range tree.Ascend(&rs.depths, 0) {
		writeID(e.Op(opDepth), c.id).Uint(uint64(c.depth))
	}
	if rs.held > 0 {
		e.Op(opHold).Uint(uint64(rs.held))
	}
}

// freeze returns a copy that serves only to be encoded.
func (rs *ruleSet) freeze() *ruleSet {
	if rs == nil {
		return nil
	}
	frozen := &ruleSet{depths: *rs.depths.Freeze(), held: rs.held, lastHeld: rs.lastHeld}
	for _, r := range rs.all {
		frozen.all = append(frozen.all, &Rule{
			name: r.name, definition: r.definition, status: r.status, passed: r.passed, outbox: *r.outbox.Freeze(),
		})
	}
	return frozen
}

func (s *Stream) applyToRules(op engine.Op, r *codec.Reader) {
	switch op {
	case opSetRule:
		if name, d := readString(r), readDefinition(r); r.Err() == nil {
			s.SetRule(nil, name, d)
		}
	case opDepth:
		if c := (chainDepth{readID(r), readAtMost(r, math.MaxInt8)}); r.Err() == nil && s.rules != nil {
			tree.Insert(&s.rules.depths, c)
		}
	default:
		if rule := s.Rule(readString(r)); rule != nil && r.Err() == nil {
			rule.apply(op, r)
		} else {
			_ = r.Fail("the rule is missing")
		}
	}
}

func (r *Rule) apply(op engine.Op, in *codec.Reader) {
	switch op {
	case opDeleteRule:
		r.Delete(nil)
	case opRuleStatus:
		status := Status{Version: in.Int(), Place: readID(in), Matched: in.Int(), Failed: in.Int(), Trimmed: in.Int(),
			LastError: readString(in), URL: readString(in)}
		if passed := readAtMost(in, r.stream.length); in.Err() == nil {
			r.status, r.passed = status, passed
		}
	case opPassEntries:
		if last, n, matched := readID(in), readAtMost(in, r.Unseen()), readAtMost(in, r.Unseen()); in.Err() == nil {
			r.Pass(nil, last, n, matched)
		}
	case opQueuePost:
		id := readID(in)
		if _, found := r.stream.getAny(id); !found || in.Err() != nil {
			_ = in.Fail("the entry to be posted is not in the stream")
			return
		}
		r.QueuePost(nil, id)
	case opFinishPost:
		if id := readID(in); in.Err() == nil {
			r.FinishPost(nil, id)
		}
	case opRuleFailed:
		if reason := readString(in); in.Err() == nil {
			r.Fail(nil, reason)
		}
	}
}
