package harness

import (
	"fmt"
	"slices"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// A RoundTrip is Count requests that are sent together, and the replies that they must get, with arrays flattened.
type RoundTrip struct {
	Requests []byte
	Count    int
	Want     []string
}

func flatten(into []string, v resp.Value) []string {
	if v.Kind != resp.KindArray {
		return append(into, v.Text)
	}
	for _, element := range v.Elems {
		into = flatten(into, element)
	}
	return into
}

// Verify makes a round trip, and returns an error if the replies are not those wanted.
func (t *Trial) Verify(tr RoundTrip) error {
	var got []string
	t.ExtendDeadline(0)
	t.Out = append(t.Out, tr.Requests...)
	if err := t.Flush(); err != nil {
		return err
	}
	for range tr.Count {
		reply, err := t.Receive()
		if err != nil {
			return err
		}
		got = flatten(got, reply)
	}
	if !slices.Equal(got, tr.Want) {
		return fmt.Errorf("wrong answer: %.80q gives %.200s, not %.200s", tr.Requests, fmt.Sprint(got), fmt.Sprint(tr.Want))
	}
	return nil
}
