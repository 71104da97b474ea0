package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/rdb"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A streamState is all of a stream but its entries, as commands spell it. Redis 6.2 has no added and maxDeleted.
type streamState struct {
	last, added, maxDeleted string
	groups                  []group
}

type group struct {
	name, delivered, read string
	consumers             []string
	pending               []pending
	pendingCount          int64
}

type pending struct{ id, consumer, time, deliveries string }

func (j *Job) copyStream(ctx context.Context, k *key, draft string, send func(...[]string) error) (err error) {
	var state streamState
	if k.stored != nil {
		state, err = copyStoredEntries(k.stored.Stream, draft, send)
	} else {
		state, err = j.copyLiveEntries(ctx, k, draft, send)
	}
	if err != nil {
		return err
	}
	counts := !strings.HasPrefix(j.target.nodes[0].info["redis_version"], "6.")
	marks := []string{"XSETID", draft, state.last}
	if counts && state.added != "" {
		marks = append(marks, "ENTRIESADDED", state.added, "MAXDELETEDID", state.maxDeleted)
	}
	err = send(marks)
	for _, g := range state.groups {
		if err == nil {
			err = j.copyGroup(ctx, k, g, g.commands(draft, counts))
		}
	}
	return err
}

// copyLiveEntries takes a stream's state at one moment, and then its entries up to that moment.
func (j *Job) copyLiveEntries(
	ctx context.Context, k *key, draft string, send func(...[]string) error,
) (state streamState, err error) {
	ask := func(command ...string) (reply resp.Value) {
		if err == nil {
			err = each(ctx, j.source, []*key{k}, func(*key) [][]string { return [][]string{command} },
				func(_ *key, replies []resp.Value) { reply = replies[0] })
		}
		return reply
	}
	room := int64(pageElements) // for what becomes pending between the two questions
	for _, group := range ask("XINFO", "GROUPS", k.name).Elems {
		room += endpoint.Fields(group)["pending"].Int
	}
	info := endpoint.Fields(ask("XINFO", "STREAM", k.name, "FULL", "COUNT", strconv.FormatInt(room, 10)))
	state = streamState{
		last: info["last-generated-id"].Text, added: info["entries-added"].Text,
		maxDeleted: info["max-deleted-entry-id"].Text,
	}
	for _, g := range info["groups"].Elems {
		state.groups = append(state.groups, groupOfInfo(endpoint.Fields(g)))
	}
	for entries := info["entries"].Elems; len(entries) > 0 && err == nil; {
		commands, id := make([][]string, len(entries)), ""
		for i, entry := range entries {
			id = column(entry, 0).Text
			commands[i] = append([]string{"XADD", draft, id}, column(entry, 1).Strings()...)
		}
		err = send(commands...)
		if id == state.last {
			break
		}
		entries = ask("XRANGE", k.name, "("+id, state.last, "COUNT", strconv.Itoa(pageElements)).Elems
	}
	return state, err
}

func groupOfInfo(info map[string]resp.Value) group {
	g := group{
		name: info["name"].Text, delivered: info["last-delivered-id"].Text,
		read: cmp.Or(info["entries-read"].Text, "-1"), pendingCount: info["pel-count"].Int,
	}
	for _, consumer := range info["consumers"].Elems {
		g.consumers = append(g.consumers, endpoint.Fields(consumer)["name"].Text)
	}
	for _, p := range info["pending"].Elems {
		g.pending = append(g.pending, pending{column(p, 0).Text, column(p, 1).Text, column(p, 2).Text, column(p, 3).Text})
	}
	return g
}

func copyStoredEntries(s *rdb.Stream, draft string, send func(...[]string) error) (streamState, error) {
	for entries := range slices.Chunk(s.Entries, pageElements) {
		commands := make([][]string, len(entries))
		for i, entry := range entries {
			commands[i] = append([]string{"XADD", draft, entry.ID.String()}, texts(entry.Fields)...)
		}
		if err := send(commands...); err != nil {
			return streamState{}, err
		}
	}
	state := streamState{
		last: s.Marks.LastID.String(), added: fmt.Sprint(s.Marks.Added), maxDeleted: s.Marks.MaxDeleted.String(),
	}
	for _, stored := range s.Groups {
		g := group{
			name: string(stored.Name), delivered: stored.Position.LastID.String(), read: fmt.Sprint(stored.Position.Read),
		}
		for _, c := range stored.Consumers {
			g.consumers = append(g.consumers, string(c.Name))
			for _, p := range c.Pending {
				g.pending = append(g.pending,
					pending{p.ID.String(), string(c.Name), fmt.Sprint(p.DeliveredAt), fmt.Sprint(p.Deliveries)})
			}
		}
		g.pendingCount = int64(len(g.pending))
		state.groups = append(state.groups, g)
	}
	return state, nil
}

// commands builds the group. counts says that the target knows how many entries a group has read.
func (g group) commands(stream string, counts bool) [][]string {
	create := []string{"XGROUP", "CREATE", stream, g.name, g.delivered}
	if counts {
		create = append(create, "ENTRIESREAD", g.read)
	}
	commands := [][]string{create}
	for _, consumer := range g.consumers {
		commands = append(commands, []string{"XGROUP", "CREATECONSUMER", stream, g.name, consumer})
	}
	for _, p := range g.pending {
		commands = append(commands, []string{
			"XCLAIM", stream, g.name, p.consumer, "0", p.id, "TIME", p.time, "RETRYCOUNT", p.deliveries, "FORCE", "JUSTID",
		})
	}
	return commands
}

func (j *Job) copyGroup(ctx context.Context, k *key, g group, commands [][]string) error {
	ask := func(*key) [][]string { return commands }
	return each(ctx, j.target, []*key{k}, ask, func(_ *key, replies []resp.Value) {
		lost := g.pendingCount
		for _, reply := range replies {
			lost -= int64(len(reply.Elems))
		}
		if lost > 0 {
			j.remark(k, fmt.Sprintf("was copied, but %d of the IDs pending in group %q were not: "+
				"their entries are gone", lost, g.name))
		}
	})
}
