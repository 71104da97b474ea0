package importer

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const batchRows = 1000

// Outcome counts what the server has acknowledged.
type Outcome struct{ Added, Updated, Fences int }

// Store sends the fences, whose events go to stream, and then the members, and tells progress how many each batch
// held. It stops after a batch in which the server refuses a row. The first row goes alone, so that a wrong key or a
// missing right is found before anything changes.
func (f *File) Store(ctx context.Context, c *resp.Client, key, stream string, progress func(int)) (Outcome, error) {
	var outcome Outcome
	stream = cmp.Or(stream, eventsKey(key))
	rows := len(f.Fences) + len(f.Members)
	for from, to := 0, min(1, rows); from < rows; from, to = to, min(to+batchRows, rows) {
		commands, lines := make([][]string, to-from), make([]int, to-from)
		for i := range commands {
			lines[i], commands[i] = f.command(from+i, key, stream)
		}
		replies, err := endpoint.Batch(ctx, c, commands)
		var refusal error
		for i, reply := range replies {
			switch {
			case reply.Kind != resp.KindInt:
				refusal = cmp.Or(refusal, fmt.Errorf("the server refused line %d: %s", lines[i], reply.Text))
			case from+i < len(f.Fences):
				outcome.Fences++
			case reply.Int == 1:
				outcome.Added++
			default:
				outcome.Updated++
			}
		}
		if err := cmp.Or(refusal, err); err != nil {
			return outcome, err
		}
		progress(to - from)
	}
	return outcome, nil
}

// eventsKey returns a name in the same cluster slot as key.
func eventsKey(key string) string {
	if _, tagged, _ := strings.Cut(key, "{"); strings.IndexByte(tagged, '}') > 0 {
		return key + ":events"
	}
	return "{" + key + "}:events"
}

func (f *File) command(row int, key, stream string) (line int, args []string) {
	if row < len(f.Fences) {
		fence := f.Fences[row]
		return fence.Line, []string{"FENCE.SET", key, fence.Name, "BYGEOJSON", fence.Geometry, "STREAM", stream}
	}
	m := f.Members[row-len(f.Fences)]
	degrees := func(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }
	args = append(make([]string, 0, 7+len(m.Fields)), "GEOUPDATE", key, degrees(m.Lon), degrees(m.Lat), m.Name)
	if len(m.Fields) > 0 {
		args = append(append(args, "FIELDS", strconv.Itoa(len(m.Fields)/2)), m.Fields...)
	}
	return m.Line, args
}
