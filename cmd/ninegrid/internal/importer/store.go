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

// A batch ends at whichever of these it reaches first.
const (
	batchRows  = 1000
	batchBytes = 4 << 20
)

// A Target is where a file goes.
type Target struct {
	Key    string
	Stream string // for the events of the fences; empty for none
}

// Outcome counts what the server has acknowledged.
type Outcome struct {
	Added, Updated, Fences int
	Events                 int // what the target's stream gained meanwhile
}

// EventsKey returns the usual stream for a key's events, which is in the same cluster slot.
func EventsKey(key string) string {
	if _, tagged, _ := strings.Cut(key, "{"); strings.IndexByte(tagged, '}') > 0 {
		return key + ":events"
	}
	return "{" + key + "}:events"
}

// Store sends the fences and then the members, and tells progress how many each batch held. It stops after a batch in
// which the server refuses a row. The first row goes alone, so that a wrong key or a missing right is found before
// anything changes.
func (f *File) Store(ctx context.Context, c *resp.Client, target Target, progress func(int)) (Outcome, error) {
	s := sender{ctx: ctx, client: c, Target: target, progress: progress}
	if err := s.checkVertices(f); err != nil {
		return Outcome{}, err
	}
	before := s.eventsSoFar()
	err := s.sendAll(f, fence, f.Fences)
	if err == nil {
		err = s.sendAll(f, member, f.Members)
	}
	if s.outcome != (Outcome{}) {
		s.outcome.Events = max(0, s.eventsSoFar()-before)
	}
	return s.outcome, err
}

type sender struct {
	ctx    context.Context
	client *resp.Client
	Target
	progress func(int)
	outcome  Outcome

	commands [][]string
	lines    []int // of each command
	bytes    int
}

// checkVertices fails if a shape is past the server's limit. A user who may not read settings learns that only when the
// server refuses the shape.
func (s *sender) checkVertices(f *File) error {
	const setting, leastVertexBytes = "shape-max-vertices", len("[0,0]")
	if f.Fences == 0 {
		return nil
	}
	reply, _ := endpoint.Do(s.ctx, s.client, "CONFIG", "GET", setting)
	limit, err := strconv.Atoi(endpoint.Fields(reply)[setting].Text)
	if err != nil || f.longestShape/leastVertexBytes <= limit {
		return nil
	}
	var tooLarge error
	err = f.Each(func(p Place) bool {
		if len(p.Shape)/leastVertexBytes <= limit {
			return true
		}
		if err := checkShape(p.Shape, limit); err != nil {
			tooLarge = fmt.Errorf("nothing was imported: line %d: %w; simplify it, or raise the server's %s",
				p.Line, err, setting)
		}
		return tooLarge == nil
	})
	return cmp.Or(tooLarge, err)
}

// eventsSoFar returns the number of entries that the stream has ever had, or 0 if there is none that can be read.
func (s *sender) eventsSoFar() int {
	if s.Stream == "" {
		return 0
	}
	info, _ := endpoint.Do(s.ctx, s.client, "XINFO", "STREAM", s.Stream)
	return int(endpoint.Fields(info)["entries-added"].Int)
}

// sendAll reads the file until it has sent its count places of one kind.
func (s *sender) sendAll(f *File, kind kind, count int) error {
	if count == 0 {
		return nil
	}
	var sendErr error
	readErr := f.Each(func(p Place) bool {
		if p.Err != nil || (p.Shape != "") != (kind == fence) {
			return true
		}
		count--
		s.add(p)
		if count == 0 || len(s.commands) == batchRows || s.bytes >= batchBytes || s.outcome == (Outcome{}) {
			sendErr = s.flush(kind)
		}
		return count > 0 && sendErr == nil
	})
	return cmp.Or(sendErr, readErr)
}

func (s *sender) add(p Place) {
	args := make([]string, 0, 9+len(p.Fields))
	if p.Shape == "" {
		degrees := func(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }
		args = append(args, "GEOUPDATE", s.Key, degrees(p.Lon), degrees(p.Lat), p.Name)
	} else {
		args = append(args, "FENCE.SET", s.Key, p.Name, "BYGEOJSON", p.Shape)
	}
	if len(p.Fields) > 0 {
		args = append(append(args, "FIELDS", strconv.Itoa(len(p.Fields)/2)), p.Fields...)
	}
	if p.Shape != "" && s.Stream != "" {
		args = append(args, "STREAM", s.Stream)
	}
	for _, arg := range args {
		s.bytes += len(arg)
	}
	s.commands, s.lines = append(s.commands, args), append(s.lines, p.Line)
}

func (s *sender) flush(kind kind) error {
	replies, err := endpoint.Batch(s.ctx, s.client, s.commands)
	var refusal error
	for i, reply := range replies {
		switch {
		case reply.Kind != resp.KindInt:
			refusal = cmp.Or(refusal, fmt.Errorf("the server refused line %d: %s", s.lines[i], reply.Text))
		case kind == fence:
			s.outcome.Fences++
		case reply.Int == 1:
			s.outcome.Added++
		default:
			s.outcome.Updated++
		}
	}
	s.progress(len(replies))
	s.commands, s.lines, s.bytes = s.commands[:0], s.lines[:0], 0
	return cmp.Or(refusal, err)
}
