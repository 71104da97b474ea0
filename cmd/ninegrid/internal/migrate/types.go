package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const pageElements = 1000

// request returns the command that reads a key's next page. A list is read at once, since its indexes shift.
func (k *key) request() []string {
	switch k.kind {
	case "string":
		return []string{"GET", k.name}
	case "list":
		return []string{"LRANGE", k.name, "0", "-1"}
	case "stream":
		return []string{"XLEN", k.name} // see copyStream
	}
	scan := map[string]string{"hash": "HSCAN", "set": "SSCAN", "zset": "ZSCAN"}[k.kind]
	return []string{scan, k.name, cmp.Or(k.cursor, "0"), "COUNT", strconv.Itoa(pageElements)}
}

// take reads the reply to request.
func (k *key) take(reply resp.Value) {
	switch {
	case k.kind == "stream":
	case reply.Kind == resp.KindNull:
		k.err = errGone
	case k.kind == "string":
		k.page = []string{reply.Text}
	case k.kind == "list":
		k.page = reply.Strings()
	case len(reply.Elems) != 2 || k.kind != "set" && len(reply.Elems[1].Elems)%2 != 0:
		k.err = errors.New("the source's reply is malformed")
	default:
		k.cursor, k.page = reply.Elems[0].Text, reply.Elems[1].Strings()
		if k.cursor == "0" {
			k.cursor = ""
		}
	}
}

// opening returns the commands that come before a key's elements.
func (k *key) opening(name string) [][]string {
	switch {
	case k.geo && len(k.page) > 0: // makes a geo key, in which ZADD then moves and adds members
		return [][]string{{"GEOADD", name, "0", "0", k.page[0]}}
	case k.kind == "stream": // the only way to make one without an entry
		return [][]string{{"XGROUP", "CREATE", name, "", "0", "MKSTREAM"}, {"XGROUP", "DESTROY", name, ""}}
	}
	return nil
}

// writes returns the commands that add the page to a key of the target.
func (k *key) writes(name string) (commands [][]string) {
	verb := map[string]string{"string": "SET", "list": "RPUSH", "set": "SADD", "hash": "HSET", "zset": "ZADD"}[k.kind]
	for elements := range slices.Chunk(k.page, 2*pageElements) {
		command := append([]string{verb, name}, elements...)
		if k.kind == "zset" {
			slices.Reverse(command[2:]) // each score before its member
		}
		commands = append(commands, command)
	}
	return commands
}

func (k *key) fieldDeadlineRequest() [][]string {
	if k.kind != "hash" || len(k.page) == 0 {
		return nil
	}
	command := []string{"HPTTL", k.name, "FIELDS", strconv.Itoa(len(k.page) / 2)}
	for pair := range slices.Chunk(k.page, 2) {
		command = append(command, pair[0])
	}
	return [][]string{command}
}

// copyStream takes a stream's marks and groups at one moment, and then its entries up to that moment.
func (j *Job) copyStream(ctx context.Context, k *key, draft string, send func(...[]string) error) (err error) {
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
	state := endpoint.Fields(ask("XINFO", "STREAM", k.name, "FULL", "COUNT", strconv.FormatInt(room, 10)))
	last := state["last-generated-id"].Text
	for entries := state["entries"].Elems; len(entries) > 0 && err == nil; {
		commands, id := make([][]string, len(entries)), ""
		for i, entry := range entries {
			id = column(entry, 0).Text
			commands[i] = append([]string{"XADD", draft, id}, column(entry, 1).Strings()...)
		}
		err = send(commands...)
		if id == last {
			break
		}
		entries = ask("XRANGE", k.name, "("+id, last, "COUNT", strconv.Itoa(pageElements)).Elems
	}
	marks := []string{"XSETID", draft, last}
	if added, known := state["entries-added"]; known { // since Redis 7
		marks = append(marks, "ENTRIESADDED", added.Text, "MAXDELETEDID", state["max-deleted-entry-id"].Text)
	}
	if err == nil {
		err = send(marks)
	}
	for _, group := range state["groups"].Elems {
		if err == nil {
			err = j.copyGroup(ctx, k, draft, endpoint.Fields(group))
		}
	}
	return err
}

func column(row resp.Value, i int) (cell resp.Value) {
	if i < len(row.Elems) {
		cell = row.Elems[i]
	}
	return cell
}

func (j *Job) copyGroup(ctx context.Context, k *key, draft string, group map[string]resp.Value) error {
	name := group["name"].Text
	commands := [][]string{{"XGROUP", "CREATE", draft, name, group["last-delivered-id"].Text,
		"ENTRIESREAD", cmp.Or(group["entries-read"].Text, "-1")}}
	for _, consumer := range group["consumers"].Elems {
		commands = append(commands,
			[]string{"XGROUP", "CREATECONSUMER", draft, name, endpoint.Fields(consumer)["name"].Text})
	}
	for _, pending := range group["pending"].Elems {
		commands = append(commands, []string{"XCLAIM", draft, name, column(pending, 1).Text, "0",
			column(pending, 0).Text, "TIME", column(pending, 2).Text,
			"RETRYCOUNT", column(pending, 3).Text, "FORCE", "JUSTID"})
	}
	ask := func(*key) [][]string { return commands }
	return each(ctx, j.target, []*key{k}, ask, func(_ *key, replies []resp.Value) {
		lost := group["pel-count"].Int
		for _, reply := range replies {
			lost -= int64(len(reply.Elems))
		}
		if lost > 0 {
			j.remark(k, fmt.Sprintf("was copied, but %d of the IDs pending in group %q were not: "+
				"their entries are gone", lost, name))
		}
	})
}
