package integration

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// A stepResult is what one server made of a step.
type stepResult struct {
	replies []resp.Value
	events  []keyEvent
}

type keyEvent struct{ key, name string }

// compare returns the step's first difference, if it has one, and the command that shows it.
func (s step) compare(ours, theirs stepResult) (culprit scripted, difference string) {
	var queued step
	for i, cmd := range s {
		a, b := ours.replies[i], theirs.replies[i]
		if cmd.args[0] == "EXEC" && len(a.Elems) == len(queued) && len(b.Elems) == len(queued) && len(queued) > 0 {
			culprit, difference = queued.compare(stepResult{replies: a.Elems}, stepResult{replies: b.Elems})
			if difference != "" {
				return culprit, difference
			}
		} else if isQueued(a) && isQueued(b) {
			queued = append(queued, cmd)
		} else if !cmd.agrees(a, b) {
			if cmd.args[0] == "EXEC" {
				return s[0], fmt.Sprintf("%v\nninegrid: %s\n   Redis: %s", s, spell(a), spell(b))
			}
			return cmd, fmt.Sprintf("%v\nninegrid: %s\n   Redis: %s", cmd, spell(a), spell(b))
		}
	}
	if !slices.Equal(ours.events, theirs.events) {
		return append(queued, s[0])[0], fmt.Sprintf("the events of %v\nninegrid: %q\n   Redis: %q",
			s, ours.events, theirs.events)
	}
	return scripted{}, ""
}

func isQueued(v resp.Value) bool { return v.Kind == resp.KindStatus && v.Text == "QUEUED" }

func (cmd scripted) agrees(ours, theirs resp.Value) bool {
	if cmd.same == nil || ours.Err() != nil || theirs.Err() != nil {
		return spell(ours) == spell(theirs)
	}
	return cmd.same(cmd.args, ours, theirs)
}

// spell writes a reply so that two are identical exactly if their spellings are.
func spell(v resp.Value) string {
	switch v.Kind {
	case resp.KindArray, resp.KindMap, resp.KindSet, resp.KindPush:
		return fmt.Sprintf("%c[%s]", v.Kind, strings.Join(spellRuns(v, 1), " "))
	case resp.KindNull:
		if v.NullArray {
			return "*nil"
		}
		return "nil"
	case resp.KindBulk:
		return resp.Quote(v.Text)
	default:
		return string(v.Kind) + v.Text
	}
}

// spellRuns spells an aggregate's elements, n at a time.
func spellRuns(v resp.Value, n int) (runs []string) {
	for run := range slices.Chunk(v.Elems, n) {
		text := spell(run[0])
		for _, element := range run[1:] {
			text += " " + spell(element)
		}
		runs = append(runs, text)
	}
	return runs
}

func sortedRuns(v resp.Value, n int) []string { return slices.Sorted(slices.Values(spellRuns(v, n))) }

// sameKind compares replies whose content is random or particular to the server.
func sameKind(_ []string, ours, theirs resp.Value) bool {
	return ours.Kind == theirs.Kind && ours.NullArray == theirs.NullArray
}

// sameInRunsOf compares replies whose elements come n at a time, in any order.
func sameInRunsOf(n int) func([]string, resp.Value, resp.Value) bool {
	return func(_ []string, ours, theirs resp.Value) bool {
		return sameKind(nil, ours, theirs) && ours.Text == theirs.Text &&
			slices.Equal(sortedRuns(ours, n), sortedRuns(theirs, n))
	}
}

// sameAfter compares replies once a function has removed from each what may differ.
func sameAfter(normalise func(resp.Value) resp.Value) func([]string, resp.Value, resp.Value) bool {
	return func(_ []string, ours, theirs resp.Value) bool {
		return spell(normalise(ours)) == spell(normalise(theirs))
	}
}
