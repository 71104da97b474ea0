package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/internal/topology"
)

// maxFailuresNamed is how many keys may have a write refused before following is given up.
const maxFailuresNamed = 100

// A writer turns the commands that a Redis sends to its replicas into requests to the target.
type writer struct {
	job   *Job
	shard int // of the source, which the commands come from
	db    int // that the source has selected

	inTransaction bool
	// held are the writes of the transaction under way, and queued those that wait for flush.
	held        []write
	queued      []*request
	queuedBytes int
	ackWanted   bool
	failed      map[string]bool // the keys that have been named
}

type write struct {
	db    int
	words []string // the first in capitals
}

func (w write) key() string {
	at := 1
	if w.words[0] == "XGROUP" || w.words[0] == "BITOP" || w.words[0] == "MSETEX" {
		at = 2
	}
	return w.words[min(at, len(w.words)-1)]
}

func (w *writer) full() bool { return len(w.queued) >= pageElements || w.queuedBytes >= batchBytes }

func (w *writer) takeAckRequest() (wanted bool) {
	wanted, w.ackWanted = w.ackWanted, false
	return wanted
}

func (w *writer) add(ctx context.Context, words []string) (err error) {
	if len(words) == 0 {
		return nil
	}
	words[0] = strings.ToUpper(words[0])
	switch words[0] {
	case "PING", "PUBLISH", "SPUBLISH", "SCRIPT": // no data
	case "REPLCONF":
		w.ackWanted = true
	case "SELECT":
		w.db, err = strconv.Atoi(words[len(words)-1])
	case "MULTI":
		w.inTransaction = true
	case "EXEC":
		w.inTransaction = false
	case "RESTORE-ASKING":
		err = errSlotsMoved
	default:
		err = w.hold(words)
	}
	if err != nil || w.inTransaction {
		return err
	}
	writes := w.held
	w.held = nil
	return w.queue(ctx, writes)
}

// hold rewrites a command as the target needs it.
func (w *writer) hold(words []string) error {
	j, verb, db := w.job, words[0], w.db
	if j.options.OneDatabase {
		followed := j.options.Source.Database
		if crossesDatabase(words, db, followed) {
			return fmt.Errorf("%s moves keys into or out of the database that is followed", verb)
		}
		if verb == "FLUSHALL" {
			words, db = []string{"FLUSHDB"}, followed
		}
		if db != followed || verb == "SWAPDB" {
			return nil
		}
	} else if verb == "FLUSHALL" {
		db = 0 // which every target has
	}
	keysEvery := map[string]int{"DEL": 1, "UNLINK": 1, "MSET": 2, "MSETNX": 2}[verb]
	switch {
	case keysEvery > 0 && j.target.clustered():
		for part := range slices.Chunk(words[1:], keysEvery) {
			w.held = append(w.held, write{db, append([]string{verb}, part...)})
		}
	case verb == "XADD" || verb == "XTRIM":
		w.held = append(w.held, write{db, withoutLimit(words)})
	default:
		w.held = append(w.held, write{db, words})
	}
	if sequel := w.sequel(words); sequel != nil {
		w.held = append(w.held, write{db, sequel})
	}
	return nil
}

// sequel returns a command that must follow another in the target, or nil.
func (w *writer) sequel(words []string) []string {
	last := len(words) - 1
	isXX := func(word string) bool { return strings.EqualFold(word, "XX") }
	switch {
	case last < 3:
	case words[0] == "ZADD" && w.job.indexes(words[1]) && !slices.ContainsFunc(words[2:last], isXX):
		// Redis passes GEOADD on as ZADD. A GEOADD that finds its member there only indexes the key. With XX, the key is
		// not new, and the member may be missing.
		return []string{"GEOADD", words[1], "NX", "0", "0", words[last]}
	case words[0] == "XCLAIM" && words[last-1] == "LASTID" && w.omitsEntriesRead():
		// The count would go stale, and the group's lag with it. This has the target work it out.
		return []string{"XGROUP", "SETID", words[1], words[2], words[last]}
	}
	return nil
}

// omitsEntriesRead reports a source that does not tell its replicas how many entries a group has read.
func (w *writer) omitsEntriesRead() bool {
	info := w.job.source.nodes[w.shard].info
	version := cmp.Or(info["valkey_version"], info["redis_version"])
	return strings.HasPrefix(version, "7.0.") || strings.HasPrefix(version, "7.2.")
}

// crossesDatabase reports that a command, run in db, names another database, and that one of the two is followed.
func crossesDatabase(words []string, db, followed int) bool {
	var others []string
	switch words[0] {
	case "SWAPDB":
		return slices.Contains(words, strconv.Itoa(followed))
	case "MOVE":
		others = words[min(2, len(words)):]
	case "COPY":
		others = slices.DeleteFunc(slices.Clone(words[min(3, len(words)):]), func(word string) bool {
			return strings.EqualFold(word, "REPLACE")
		})
	}
	return len(others) > 0 && (db == followed || slices.Contains(others, strconv.Itoa(followed)))
}

// withoutLimit takes LIMIT out of a trim that Redis has made exact, where only a replica accepts it.
func withoutLimit(words []string) []string {
	for i := 2; i+1 < len(words); i++ {
		switch strings.ToUpper(words[i]) {
		case "LIMIT":
			return slices.Delete(words, i, i+2)
		case "MAXLEN", "MINID":
			i++
			if words[i] == "=" || words[i] == "~" {
				i++
			}
		case "NOMKSTREAM", "KEEPREF", "DELREF", "ACKED":
		default:
			return words
		}
	}
	return words
}

// queue takes one write, or those of a transaction. They stay atomic if they share a database and, in a cluster, a slot.
func (w *writer) queue(ctx context.Context, writes []write) error {
	j := w.job
	for len(writes) > 0 {
		first, n := writes[0], 1
		for n < len(writes) && w.together(first, writes[n]) {
			n++
		}
		run := writes[:n]
		writes = writes[n:]
		if first.db != j.db || w.flushesSlots(first) {
			if err := w.flush(ctx); err != nil {
				return err
			}
		}
		entered, err := j.enter(ctx, first.db)
		switch {
		case entered && w.flushesSlots(first):
			err = w.emptySlots(ctx)
		case entered:
			w.queueRun(run)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) together(a, b write) bool {
	return a.db == b.db && !w.flushesSlots(a) && !w.flushesSlots(b) &&
		(!w.job.target.clustered() || topology.Slot(a.key()) == topology.Slot(b.key()))
}

func (w *writer) queueRun(run []write) {
	r := &request{key: run[0].key()}
	for _, one := range run {
		r.commands = append(r.commands, one.words)
		for _, word := range one.words {
			w.queuedBytes += len(word)
		}
	}
	if len(run) > 1 {
		r.commands = slices.Concat([][]string{{"MULTI"}}, r.commands, [][]string{{"EXEC"}})
	}
	w.queued = append(w.queued, r)
}

// flushesSlots reports a flush that cannot be passed on, since the source's node and the target's hold different slots.
func (w *writer) flushesSlots(one write) bool {
	return (one.words[0] == "FLUSHALL" || one.words[0] == "FLUSHDB") &&
		(w.job.source.clustered() || w.job.target.clustered())
}

// emptySlots deletes the target's keys that came from the writer's shard.
func (w *writer) emptySlots(ctx context.Context) error {
	return w.job.target.scan(ctx, func(names []string) error {
		for _, name := range names {
			if w.job.source.ownerOf(name) == w.shard {
				w.queueRun([]write{{words: []string{"UNLINK", name}}})
			}
		}
		return w.flush(ctx)
	})
}

// flush sends what is queued, and names the keys whose writes the target refused.
func (w *writer) flush(ctx context.Context) error {
	requests := w.queued
	w.queued, w.queuedBytes = nil, 0
	if err := w.job.target.send(ctx, requests); err != nil {
		return err
	}
	for _, r := range requests {
		if r.err == nil || w.failed[r.key] {
			continue
		}
		if len(w.failed) == maxFailuresNamed {
			return fmt.Errorf("the target has refused writes to more than %d keys", maxFailuresNamed)
		}
		w.failed[r.key] = true
		w.job.remark(&key{name: r.key}, fmt.Sprintf("now differs from the source: a write was refused: %.200v", r.err))
	}
	return nil
}
