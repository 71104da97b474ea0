package migrate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ninegrid/ninegrid/internal/glob"
	"github.com/ninegrid/ninegrid/internal/rdb"
	"github.com/ninegrid/ninegrid/internal/resp"
	"github.com/ninegrid/ninegrid/internal/topology"
)

// A key is one of the source's on its way. It appears in the target whole or not at all: a small one in a transaction,
// and a large one under a draft's name first.
type key struct {
	name, kind string
	// page holds elements that have been read, and cursor says where to go on, or is empty at the end.
	page   []string
	cursor string
	// deadline, and fieldDeadlines for the page of a hash, are in Unix milliseconds, and 0 for none. For a running source
	// they are by this machine's clock, so the servers' clocks need not agree.
	deadline       int64
	fieldDeadlines []int64
	// stored is set if the key was read from an RDB file.
	stored *rdb.Key
	// geo says that the key is to get the geo index.
	geo bool
	// losses is set for a key of ninegrid's that may hold more than Redis can.
	losses *losses
	// err is why the key is not copied.
	err error
}

// errGone ends a key that the source has deleted meanwhile, which is no fault.
var errGone = errors.New("the key is gone")

// each sends the commands of every key that is still on its way in one batch, and hands each key its replies. An
// error among them ends that key.
func each(ctx context.Context, to *side, keys []*key, ask func(*key) [][]string, take func(*key, []resp.Value)) error {
	requests := make([]*request, len(keys))
	for i, k := range keys {
		requests[i] = &request{key: k.name}
		if k.err == nil {
			requests[i].commands = ask(k)
		}
	}
	if err := to.send(ctx, requests); err != nil {
		return err
	}
	for i, k := range keys {
		k.err = cmp.Or(k.err, requests[i].err)
		if k.err == nil && len(requests[i].replies) > 0 && take != nil {
			take(k, requests[i].replies)
		}
	}
	return nil
}

func (j *Job) copyKeys(ctx context.Context, keys []*key) error {
	for _, step := range []func(context.Context, []*key) error{j.inspect, j.spareTaken, j.read, j.write, j.conclude} {
		if err := step(ctx, keys); err != nil {
			return err
		}
	}
	return nil
}

// inspect learns the keys' types.
func (j *Job) inspect(ctx context.Context, keys []*key) error {
	err := each(ctx, j.source, keys, func(k *key) [][]string { return [][]string{{"TYPE", k.name}} },
		func(k *key, replies []resp.Value) { j.setKind(k, replies[0].Text) })
	if err != nil || !j.exporting() {
		return err
	}
	return j.inspectOwn(ctx, keys)
}

func (j *Job) setKind(k *key, kind string) {
	k.kind = kind
	switch kind {
	case "none":
		k.err = errGone
	case "zset":
		k.geo = j.indexes(k.name)
	case "string", "list", "set", "hash", "stream":
	default:
		k.err = fmt.Errorf("ninegrid has no type %q", kind)
		if j.exporting() {
			k.err = fmt.Errorf("a Redis has no type %q", kind)
		}
	}
}

func (j *Job) indexes(name string) bool {
	return slices.ContainsFunc(j.options.Geo, func(pattern string) bool { return glob.Match(pattern, name) })
}

// spareTaken ends the keys that the target has, unless they are to be replaced.
func (j *Job) spareTaken(ctx context.Context, keys []*key) error {
	if j.options.Replace {
		return nil
	}
	return each(ctx, j.target, keys, func(k *key) [][]string { return [][]string{{"EXISTS", k.name}} },
		func(k *key, replies []resp.Value) {
			if replies[0].Int != 0 {
				k.err = errors.New("the target has that key; --replace overwrites it")
			}
		})
}

// read takes each key's next page and its deadlines.
func (j *Job) read(ctx context.Context, keys []*key) error {
	err := each(ctx, j.source, keys, func(k *key) [][]string { return [][]string{k.request(), {"PTTL", k.name}} },
		func(k *key, replies []resp.Value) {
			k.take(replies[0])
			k.deadline = deadlineIn(replies[1].Int)
			if replies[1].Int == ttlOfMissing {
				k.err = errGone
			}
		})
	if err == nil && j.hashDeadlines {
		err = each(ctx, j.source, keys, (*key).fieldDeadlineRequest, func(k *key, replies []resp.Value) {
			k.fieldDeadlines = nil
			for _, ttl := range replies[0].Elems {
				k.fieldDeadlines = append(k.fieldDeadlines, deadlineIn(ttl.Int))
			}
		})
	}
	if err == nil && j.exporting() {
		err = each(ctx, j.source, keys, (*key).memberRequests, (*key).noteMembers)
	}
	return err
}

// What PTTL and HPTTL reply in place of a time.
const (
	ttlOfLasting = -1
	ttlOfMissing = -2
)

// deadlineIn turns a reply of PTTL or HPTTL into a deadline, which has passed if the key or field is missing.
func deadlineIn(ttl int64) int64 {
	if ttl == ttlOfLasting {
		return 0
	}
	return time.Now().UnixMilli() + ttl
}

// expiry starts the command that sets a deadline. verb is PEXPIRE or HPEXPIRE.
func (k *key) expiry(verb, name string, deadline int64) []string {
	if k.stored != nil {
		return []string{verb + "AT", name, strconv.FormatInt(deadline, 10)}
	}
	return []string{verb, name, strconv.FormatInt(max(deadline-time.Now().UnixMilli(), 0), 10)}
}

// closing returns the commands that end the transaction in which a key appears.
func (k *key) closing() [][]string {
	if k.deadline == 0 {
		return [][]string{{"PERSIST", k.name}, {"EXEC"}}
	}
	return [][]string{k.expiry("PEXPIRE", k.name, k.deadline), {"EXEC"}}
}

// write stores keys whose first pages have been read.
func (j *Job) write(ctx context.Context, keys []*key) error {
	var small []*key
	for _, k := range keys {
		if k.cursor == "" && len(k.page) <= 2*pageElements && k.kind != "stream" {
			small = append(small, k)
		} else if k.err == nil {
			if err := j.copyLarge(ctx, k); err != nil {
				return err
			}
		}
	}
	return each(ctx, j.target, small, func(k *key) [][]string {
		return slices.Concat([][]string{{"MULTI"}, {"DEL", k.name}}, k.opening(k.name), k.writes(k.name), k.closing())
	}, nil)
}

// draftName returns a new name that, in a cluster, is in the key's slot.
func (j *Job) draftName(k *key) string {
	stem, slot := "ninegrid-import:"+rand.Text(), topology.Slot(k.name)
	name := stem
	for n := 0; j.target.clustered() && topology.Slot(name) != slot; n++ {
		name = stem + strconv.Itoa(n)
	}
	return name
}

// copyLarge goes on from a key's first page. The draft has a deadline, so that a broken copy leaves nothing for long.
func (j *Job) copyLarge(ctx context.Context, k *key) error {
	draft := j.draftName(k)
	send := func(commands ...[]string) error {
		return each(ctx, j.target, []*key{k}, func(*key) [][]string {
			return append(commands, []string{"EXPIRE", draft, "3600"})
		}, nil)
	}
	err := send(k.opening(draft)...)
	if k.kind == "stream" && err == nil {
		err = j.copyStream(ctx, k, draft, send)
	}
	for k.kind != "stream" && err == nil && k.err == nil {
		err = send(k.writes(draft)...)
		if k.cursor == "" || err != nil {
			break
		}
		err = j.read(ctx, []*key{k})
	}
	if err == nil {
		err = send(append([][]string{{"MULTI"}, {"RENAME", draft, k.name}}, k.closing()...)...)
	}
	if err != nil || k.err != nil {
		discard := &request{key: draft, commands: [][]string{{"DEL", draft}}}
		_ = j.target.send(context.WithoutCancel(ctx), []*request{discard}) // or else it expires
	}
	return err
}

// conclude counts the keys, and names those that were not copied as asked.
func (j *Job) conclude(ctx context.Context, keys []*key) error {
	indexed := slices.DeleteFunc(slices.Clone(keys), func(k *key) bool { return !k.geo })
	err := each(ctx, j.target, indexed, func(k *key) [][]string { return [][]string{{"OBJECT", "ENCODING", k.name}} },
		func(k *key, replies []resp.Value) {
			if replies[0].Text == geoEncoding {
				j.Indexed++
			} else if replies[0].Kind != resp.KindNull {
				j.remark(k, "was copied as a plain sorted set: a score is not a position")
			}
		})
	for _, k := range keys {
		if k.err == nil {
			j.Copied++
			j.reportLosses(k)
		} else if !errors.Is(k.err, errGone) {
			j.remark(k, "was not copied: "+k.err.Error())
		}
	}
	j.progress(len(keys))
	return err
}

func (j *Job) remark(k *key, text string) {
	j.report(fmt.Sprintf("%q in database %d %s", k.name, j.db, text))
}
