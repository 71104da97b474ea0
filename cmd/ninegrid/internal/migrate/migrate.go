// Package migrate moves keys between Redis and ninegrid. It copies a running server in either direction with ordinary
// commands, loads an RDB file, or follows a Redis as its replica. Each side may be a cluster.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ninegrid/ninegrid/internal/endpoint"
)

// ParseURL reads a redis:// or rediss:// URL. Its errors do not repeat it, since it may hold a password.
func ParseURL(text string) (e endpoint.Endpoint, namesDatabase bool, err error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "redis" && u.Scheme != "rediss" || u.Hostname() == "" || u.RawQuery != "" {
		return e, false, errors.New("the URL must look like redis://[user[:password]@]host[:port][/db], " +
			"with signs in the password percent-encoded")
	}
	e = endpoint.Endpoint{Host: u.Hostname(), User: u.User.Username(), TLS: u.Scheme == "rediss", Foreign: true}
	e.Password, _ = u.User.Password()
	db := strings.Trim(u.Path, "/")
	port, portErr := strconv.ParseUint(cmp.Or(u.Port(), "6379"), 10, 16)
	number, dbErr := strconv.ParseUint(cmp.Or(db, "0"), 10, 31)
	if portErr != nil || dbErr != nil {
		return e, false, errors.New("the URL's port or database is not a number in range")
	}
	e.Port, e.Database = int(port), int(number)
	return e, db != "", nil
}

// Options describe a copy.
type Options struct {
	// Target is ninegrid and Source is Redis, unless Target is Foreign.
	Source, Target endpoint.Endpoint
	// File, if set, is an RDB file that takes the place of Source.
	File string
	// OneDatabase copies the source's database into the target's. Otherwise every database keeps its number.
	OneDatabase bool
	// Geo holds the patterns of the sorted sets to index.
	Geo     []string
	Replace bool
}

// A Job is a copy whose connections are open.
type Job struct {
	// Keys is how many the source had at the start.
	Keys int
	// Copied counts the keys stored, and Indexed those of them that are geo keys.
	Copied, Indexed int

	options        Options
	source, target *side // source is nil for a file
	db             int   // of the source, being copied
	// refused says, of each database that has been tried, whether the target lacks it.
	refused map[int]bool
	// hashDeadlines says that the source can give the fields of a hash deadlines.
	hashDeadlines bool
	progress      func(keys int)
	report        func(problem string)
}

// Open connects to both sides, or checks the whole file, and changes nothing.
func Open(ctx context.Context, options Options) (*Job, error) {
	target, err := openSide(ctx, options.Target)
	if err != nil {
		return nil, fmt.Errorf("the target: %w", err)
	}
	j := &Job{options: options, target: target, refused: map[int]bool{}}
	if options.File != "" {
		err = j.checkFile(ctx)
	} else {
		err = j.openSource(ctx)
	}
	if err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

func (j *Job) openSource(ctx context.Context) (err error) {
	j.source, err = openSide(ctx, j.options.Source)
	if err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	if j.source.overlaps(j.target) {
		return errors.New("the source and the target are one server; --host and --port name ninegrid")
	}
	for db, keys := range j.source.keyCounts() {
		if j.wants(db) {
			j.Keys += keys
		}
	}
	// Valkey's INFO does not tell whether any field has a deadline, so every hash is asked, if the command exists.
	refusal, err := j.source.broadcast(ctx, "HPTTL")
	j.hashDeadlines = refusal != nil && !strings.Contains(refusal.Error(), "unknown command")
	return err
}

// Close ends the connections.
func (j *Job) Close() {
	j.target.close()
	if j.source != nil {
		j.source.close()
	}
}

// wants reports that one of the source's databases is to be copied.
func (j *Job) wants(db int) bool { return !j.options.OneDatabase || db == j.options.Source.Database }

// enter points the target at the place for one of the source's databases. It reports false if there is none.
func (j *Job) enter(ctx context.Context, db int) (bool, error) {
	if !j.wants(db) || j.refused[db] {
		return false, nil
	}
	if j.options.OneDatabase || db == j.db {
		j.db = db
		return true, nil
	}
	refusal, err := j.target.broadcast(ctx, "SELECT", strconv.Itoa(db))
	j.refused[db] = refusal != nil
	if refusal != nil {
		j.report(fmt.Sprintf("database %d was not copied: %v", db, refusal))
		return false, nil
	}
	j.db = db
	return err == nil, err
}

// Run copies the keys. It gives report whatever it cannot copy, and goes on; an error means that it had to stop.
func (j *Job) Run(ctx context.Context, progress func(keys int), report func(problem string)) error {
	j.progress, j.report = progress, report
	if j.source == nil {
		return j.loadFile(ctx)
	}
	libraries, _ := endpoint.Do(ctx, j.source.nodes[0].client, "FUNCTION", "LIST") // an old or restricted source refuses
	for _, library := range libraries.Elems {
		j.reportLibrary(endpoint.Fields(library)["library_name"].Text)
	}
	for _, db := range slices.Sorted(maps.Keys(j.source.keyCounts())) {
		if err := j.copyDatabase(ctx, db); err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) reportLibrary(name string) {
	j.report(fmt.Sprintf("function library %q was not copied: ninegrid has scripts, but no functions", name))
}

func (j *Job) copyDatabase(ctx context.Context, db int) error {
	if entered, err := j.enter(ctx, db); !entered {
		return err
	}
	if !j.options.OneDatabase && db != 0 {
		refusal, err := j.source.broadcast(ctx, "SELECT", strconv.Itoa(db))
		if refusal != nil || err != nil {
			return cmp.Or(err, refusal)
		}
	}
	seen := map[string]bool{} // SCAN may repeat a key
	return j.source.scan(ctx, func(names []string) error {
		var keys []*key
		for _, name := range names {
			if !seen[name] {
				seen[name], keys = true, append(keys, &key{name: name})
			}
		}
		return j.copyKeys(ctx, keys)
	})
}
