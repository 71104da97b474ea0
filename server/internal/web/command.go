package web

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	maxReplyBytes     = 4 << 20
	maxReplyLines     = 1000
	maxAnsweredFences = 100
)

var errNotReadOnly = errors.New("the console runs only commands that read")

// An answer is the reply to a typed command, and what of it can be drawn on the map of Key.
type answer struct {
	Text    string  `json:"text"`
	Key     *name   `json:"key,omitempty"`
	Members []point `json:"members,omitempty"`
	Cells   []cell  `json:"cells,omitempty"`
	Fences  []fence `json:"fences,omitempty"`
	// Undrawn counts the rows beyond those.
	Undrawn int `json:"undrawn"`
}

func runCommand(r *request) (a answer) {
	words, err := resp.Split(r.query.Get("line"))
	if err != nil || len(words) == 0 {
		r.fail(cmp.Or(err, errors.New("type a command")))
		return a
	}
	traits := traitsOf(r, words)
	r.fail(refusalOf(words[0], traits))
	reply := r.doWithin(maxReplyBytes, words)
	if r.err != nil {
		return a
	}
	a.Text = spellReply(reply)
	if slices.Contains(traits, "@geo") {
		a.draw(r, words, reply)
	}
	return a
}

// traitsOf returns a command's flags and ACL categories. It asks in a session of its own, since the table is no secret
// and a user with only @read may not run COMMAND.
func traitsOf(r *request, words []string) []string {
	const flags, categories, subcommands = 2, 6, 9
	session := r.node.Local(r.RemoteAddr)
	defer session.Close()
	session.Trust()
	rowOf := func(command string) []resp.Value {
		reply, err := session.Do("COMMAND", "INFO", command)
		if err != nil || len(reply.Elems[0].Elems) == 0 {
			r.fail(cmp.Or(err, fmt.Errorf("there is no command %s", shown(strings.ReplaceAll(command, "|", " ")))))
			return nil
		}
		return reply.Elems[0].Elems
	}
	row := rowOf(words[0])
	if row != nil && len(row[subcommands].Elems) > 0 && len(words) > 1 {
		row = rowOf(words[0] + "|" + words[1])
	}
	if row == nil {
		return nil
	}
	return append(row[flags].Strings(), row[categories].Strings()...)
}

// refusalOf decides by the command table alone, so a new command needs no thought here.
func refusalOf(command string, traits []string) error {
	has := func(trait string) bool { return slices.Contains(traits, trait) }
	var reason string
	switch {
	case has("write"):
		reason = "writes"
	case has("blocking"):
		reason = "can wait"
	case has("@scripting"):
		reason = "runs a script, which might never end"
	case has("stateful"):
		reason = "changes what other clients are told"
	case !has("readonly"):
		reason = "does not read keys"
	case has("@dangerous"):
		reason = "can hold up the server"
	default:
		return nil
	}
	return fmt.Errorf("%s %s: %w", strings.ToUpper(shown(command)), reason, errNotReadOnly)
}

// A replyLimit refuses a reply beyond a size, before it takes the memory.
type replyLimit struct {
	resp.Budget
	size   int
	passed bool
}

func (l *replyLimit) Grant(length, capacity int) bool {
	l.passed = l.passed || length > l.size
	return !l.passed && l.Budget.Grant(length, capacity)
}

func (r *request) doWithin(size int, words []string) resp.Value {
	limit := &replyLimit{Budget: r.session.Out.Budget, size: size}
	r.session.Out.Budget = limit
	defer func() { r.session.Out.Budget = limit.Budget }()
	reply := r.do(words...)
	if limit.passed {
		r.err = fmt.Errorf("the reply is larger than %d MB: ask for less, as with COUNT or a range", size>>20)
	}
	return reply
}

// spellReply lays a reply out as redis-cli does, but leaves text in any script readable.
func spellReply(reply resp.Value) string {
	lines := strings.Split(withPlainText(reply).CLI(), "\n")
	if len(lines) > maxReplyLines {
		lines = append(lines[:maxReplyLines], fmt.Sprintf("… %d of %d lines", maxReplyLines, len(lines)))
	}
	return strings.Join(lines, "\n")
}

func withPlainText(v resp.Value) resp.Value {
	if v.Kind == resp.KindBulk {
		return resp.Value{Kind: resp.KindVerbatim, Text: fmt.Sprintf("%q", v.Text[:min(len(v.Text), pageBytes)]) + cutNote(v.Text)}
	}
	v.Elems = slices.Clone(v.Elems)
	for i, elem := range v.Elems {
		v.Elems[i] = withPlainText(elem)
	}
	return v
}

func cutNote(text string) string {
	if len(text) <= pageBytes {
		return ""
	}
	return fmt.Sprintf("… (%d bytes)", len(text))
}

// draw finds where a spatial command's answer is. Its key is the first argument, and most rows start with a name.
func (a *answer) draw(r *request, words []string, reply resp.Value) {
	command, key := strings.ToUpper(words[0]), words[1]
	names := make([]string, len(reply.Elems))
	for i, row := range reply.Elems {
		names[i] = row.Text
		if len(row.Elems) > 0 {
			names[i] = row.Elems[0].Text
		}
	}
	switch command {
	case "GEOCELLS":
		a.Cells, names = cellsOf(reply).Cells, nil
	case "FENCE.AT", "FENCE.LIST", "FENCE.NEARBY":
		a.Fences = namedFences(r, key, names[:min(len(names), maxAnsweredFences)]).Fences
		a.Undrawn, names = len(names)-len(a.Fences), nil
	case "FENCE.GET":
		a.Fences, names = namedFences(r, key, words[2:]).Fences, nil
	case "GEOGET", "GEOPOS", "GEOHASH", "GRID.GET":
		names = words[2:]
	case "GEODIST":
		names = words[2:4]
	case "GEOCOUNT", "GRID.INFO", "GEOTILE":
		return
	}
	locate := memberOf
	if strings.HasPrefix(command, "GRID.") {
		locate = entityOf
	}
	a.Key, a.Undrawn = new(nameOf(key)), a.Undrawn+max(0, len(names)-maxMembers)
	for _, member := range names[:min(len(names), maxMembers)] {
		if found := locate(r, key, member); found != nil {
			a.Members = append(a.Members, point{Name: found.Name, X: found.X, Y: found.Y, Label: found.Label})
		}
	}
	r.err = nil // a user who may not ask where they are still gets the reply
}
