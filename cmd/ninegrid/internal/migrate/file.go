package migrate

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/ninegrid/ninegrid/internal/rdb"
)

// batchBytes is how much of a file's keys is sent at once, unless one key is larger.
const batchBytes = 4 << 20

func (j *Job) withFile(use func(*rdb.Reader) error) error {
	if info, err := os.Stat(j.options.File); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, which can be checked first and then read again", j.options.File)
	}
	file, err := os.Open(j.options.File)
	if err != nil {
		return err
	}
	defer file.Close()
	err = use(rdb.NewReader(bufio.NewReader(file)))
	if _, damaged := errors.AsType[*rdb.Error](err); damaged {
		return fmt.Errorf("%s: %w", j.options.File, err)
	}
	return err
}

// checkFile reads the whole file and counts its keys.
func (j *Job) checkFile(ctx context.Context) error {
	err := j.withFile(func(r *rdb.Reader) error {
		for ctx.Err() == nil {
			stored, err := r.Next()
			if errors.Is(err, io.EOF) {
				return r.CheckEnd()
			} else if err != nil {
				return err
			}
			j.Keys++
			if !stored.Supported() {
				continue
			}
			if _, err := stored.Build(); err != nil {
				return &rdb.Error{Offset: stored.Offset, Reason: err.Error()}
			}
		}
		return context.Cause(ctx)
	})
	if err != nil {
		return fmt.Errorf("%w; nothing was imported", err)
	}
	return nil
}

func (j *Job) loadFile(ctx context.Context) error {
	return j.withFile(func(r *rdb.Reader) error { return j.load(ctx, r, time.Now().UnixMilli()) })
}

// load stores the keys of an RDB file, but for those that had expired by a given time.
func (j *Job) load(ctx context.Context, r *rdb.Reader, now int64) error {
	var batch []*key
	var size int
	for {
		stored, readErr := r.Next()
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return readErr
		}
		if stored == nil || stored.Database != j.db || len(batch) == pageKeys || size > batchBytes {
			if err := j.storeKeys(ctx, batch); err != nil {
				return err
			}
			batch, size = nil, 0
		}
		if stored == nil {
			break
		}
		entered, err := j.enter(ctx, stored.Database)
		if err != nil {
			return err
		}
		if entered && (stored.Deadline == 0 || stored.Deadline >= now) {
			k := &key{name: string(stored.Name), deadline: stored.Deadline, stored: stored}
			j.setKind(k, stored.Type)
			batch, size = append(batch, k), size+stored.PayloadSize()
		}
	}
	for _, name := range r.Libraries {
		j.reportLibrary(name)
	}
	return nil
}

// storeKeys hands each key to RESTORE as it was in the file. A geo key, and one too large for that, go by commands.
func (j *Job) storeKeys(ctx context.Context, keys []*key) error {
	if err := j.spareTaken(ctx, keys); err != nil {
		return err
	}
	var whole, piecemeal []*key
	for _, k := range keys {
		if k.geo || k.stored.PayloadSize() > j.target.maxBytes {
			k.page, k.fieldDeadlines = storedPage(k.stored), k.stored.Deadlines
			piecemeal = append(piecemeal, k)
		} else {
			whole = append(whole, k)
		}
	}
	err := each(ctx, j.target, whole, func(k *key) [][]string {
		deadline := strconv.FormatInt(k.deadline, 10)
		return [][]string{{"RESTORE", k.name, deadline, string(k.stored.Payload()), "ABSTTL", "REPLACE"}}
	}, nil)
	if err == nil {
		err = j.write(ctx, piecemeal)
	}
	if err == nil {
		err = j.conclude(ctx, keys)
	}
	return err
}

// storedPage spells all of a key's elements as a scan would.
func storedPage(stored *rdb.Key) (page []string) {
	if stored.Type != "zset" {
		return texts(stored.Elements)
	}
	for i, member := range stored.Elements {
		page = append(page, string(member), strconv.FormatFloat(stored.Scores[i], 'g', -1, 64))
	}
	return page
}

func texts(elements [][]byte) []string {
	words := make([]string, len(elements))
	for i, element := range elements {
		words[i] = string(element)
	}
	return words
}
