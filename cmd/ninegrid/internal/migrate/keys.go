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

	"github.com/ninegrid/ninegrid/internal/endpoint"
	"github.com/ninegrid/ninegrid/internal/glob"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// A key is one of the source's on its way. It appears in the target whole or not at all: a small one in a transaction,
// and a large one under a draft's name first.
type key struct {
	name, kind string
	// page holds elements that have been read, and cursor says where to go on, or is empty at the end.
	page   []string
	cursor string
	// deadline is by this machine's clock, so the servers' clocks need not agree. It is zero for none.
	deadline time.Time
	geo      bool
	// err is why the key is not copied.
	err error
}

// errGone ends a key that the source has deleted meanwhile, which is no fault.
var errGone = errors.New("the key is gone")

// each sends the commands of every key that is still on its way in one batch, and hands each key its replies. An
// error among them ends that key.
func each(ctx context.Context, c *resp.Client, keys []*key, ask func(*key) [][]string,
	take func(*key, []resp.Value),
) error {
	var commands [][]string
	counts := make([]int, len(keys))
	for i, k := range keys {
		if k.err == nil {
			own := ask(k)
			commands, counts[i] = append(commands, own...), len(own)
		}
	}
	replies, err := endpoint.Batch(ctx, c, commands)
	if err != nil {
		return err
	}
	for i, k := range keys {
		own := replies[:counts[i]]
		replies = replies[counts[i]:]
		k.err = cmp.Or(k.err, firstError(own))
		if k.err == nil && len(own) > 0 && take != nil {
			take(k, own)
		}
	}
	return nil
}

func firstError(replies []resp.Value) error {
	for _, reply := range replies {
		if err := cmp.Or(reply.Err(), firstError(reply.Elems)); err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) copyKeys(ctx context.Context, keys []*key) error {
	if err := j.inspect(ctx, keys); err != nil {
		return err
	}
	if err := j.read(ctx, keys); err != nil {
		return err
	}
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
	err := each(ctx, j.target, small, func(k *key) [][]string {
		return slices.Concat([][]string{{"MULTI"}, {"DEL", k.name}}, k.opening(k.name), k.writes(k.name),
			k.expiry(), [][]string{{"EXEC"}})
	}, nil)
	if err != nil {
		return err
	}
	return j.conclude(ctx, keys)
}

// inspect learns the keys' types, and ends those that the target has.
func (j *Job) inspect(ctx context.Context, keys []*key) error {
	err := each(ctx, j.source, keys, func(k *key) [][]string { return [][]string{{"TYPE", k.name}} },
		func(k *key, replies []resp.Value) {
			k.kind = replies[0].Text
			switch k.kind {
			case "none":
				k.err = errGone
			case "zset":
				k.geo = slices.ContainsFunc(j.options.Geo, func(p string) bool { return glob.Match(p, k.name) })
			case "string", "list", "set", "hash", "stream":
			default:
				k.err = fmt.Errorf("ninegrid has no type %q", k.kind)
			}
		})
	if err != nil || j.options.Replace {
		return err
	}
	return each(ctx, j.target, keys, func(k *key) [][]string { return [][]string{{"EXISTS", k.name}} },
		func(k *key, replies []resp.Value) {
			if replies[0].Int != 0 {
				k.err = errors.New("the target has that key; --replace overwrites it")
			}
		})
}

// read takes each key's next page and its deadline.
func (j *Job) read(ctx context.Context, keys []*key) error {
	err := each(ctx, j.source, keys, func(k *key) [][]string { return [][]string{k.request(), {"PTTL", k.name}} },
		func(k *key, replies []resp.Value) {
			const missing = -2
			k.take(replies[0])
			if i := slices.IndexFunc(k.page, func(element string) bool { return len(element) > j.maxBytes }); i >= 0 {
				k.err = fmt.Errorf("it holds %d bytes in one piece, more than proto-max-bulk-len", len(k.page[i]))
			}
			k.deadline = time.Time{}
			if ttl := replies[1].Int; ttl == missing {
				k.err = errGone
			} else if ttl >= 0 {
				k.deadline = time.UnixMilli(time.Now().UnixMilli() + ttl)
			}
		})
	if err != nil || j.databases[j.db].hashesWithDeadlines == 0 {
		return err
	}
	return each(ctx, j.source, keys, (*key).fieldDeadlineRequest, func(k *key, replies []resp.Value) {
		if slices.ContainsFunc(replies[0].Elems, func(ttl resp.Value) bool { return ttl.Int >= 0 }) {
			k.err = errors.New("its fields have deadlines of their own, which ninegrid lacks")
		}
	})
}

func (k *key) expiry() [][]string {
	if k.deadline.IsZero() {
		return [][]string{{"PERSIST", k.name}}
	}
	return [][]string{{"PEXPIRE", k.name, strconv.FormatInt(k.deadline.UnixMilli()-time.Now().UnixMilli(), 10)}}
}

// copyLarge goes on from a key's first page. The draft has a deadline, so that a broken import leaves nothing for long.
func (j *Job) copyLarge(ctx context.Context, k *key) error {
	draft := "ninegrid-import:" + rand.Text()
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
		if err = send(k.writes(draft)...); k.cursor == "" || err != nil {
			break
		}
		err = j.read(ctx, []*key{k})
	}
	if err == nil {
		err = send(slices.Concat([][]string{{"MULTI"}, {"RENAME", draft, k.name}}, k.expiry(), [][]string{{"EXEC"}})...)
	}
	if err != nil || k.err != nil {
		_, _ = endpoint.Do(context.WithoutCancel(ctx), j.target, "DEL", draft) // or else it expires
	}
	return err
}

// conclude counts the keys, and names those that were not copied as asked.
func (j *Job) conclude(ctx context.Context, keys []*key) error {
	indexed := slices.DeleteFunc(slices.Clone(keys), func(k *key) bool { return !k.geo })
	err := each(ctx, j.target, indexed, func(k *key) [][]string { return [][]string{{"OBJECT", "ENCODING", k.name}} },
		func(k *key, replies []resp.Value) {
			if replies[0].Text == "geoindex" {
				j.Indexed++
			} else if replies[0].Kind != resp.KindNull {
				j.remark(k, "was copied as a plain sorted set: a score is not a position")
			}
		})
	for _, k := range keys {
		if k.err == nil {
			j.Copied++
		} else if !errors.Is(k.err, errGone) {
			j.remark(k, "was not copied: "+k.err.Error())
		}
	}
	return err
}

func (j *Job) remark(k *key, text string) {
	j.report(fmt.Sprintf("%q in database %d %s", k.name, j.db, text))
}
