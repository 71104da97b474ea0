package migrate

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	pageKeys     = 200
	pageElements = 1000
	// geoEncoding is what OBJECT ENCODING calls a geo key.
	geoEncoding = "geoindex"
)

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
	for i, deadline := range k.fieldDeadlines[:min(len(k.fieldDeadlines), len(k.page)/2)] {
		if deadline != 0 {
			commands = append(commands, append(k.expiry("HPEXPIRE", name, deadline), "FIELDS", "1", k.page[2*i]))
		}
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
