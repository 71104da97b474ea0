// Package migrate copies the keys of a running Redis with ordinary commands, so it depends on no version's file format
// and needs no right to replicate.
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
	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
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
	Source, Target endpoint.Endpoint
	// OneDatabase copies the source's database into the target's. Otherwise every database keeps its number.
	OneDatabase bool
	// Geo holds the patterns of the sorted sets to index.
	Geo     []string
	Replace bool
}

// A Job is a copy between two open connections.
type Job struct {
	// Copied counts the keys stored, and Indexed those of them that are geo keys.
	Copied, Indexed int

	options        Options
	source, target *resp.Client
	sourceInfo     map[string]string
	databases      map[int]census
	maxBytes       int // of one argument to the target, which hangs up on a longer one
	db             int // of the source, being copied
	report         func(problem string)
}

// A census is a database's line in INFO.
type census struct{ keys, hashesWithDeadlines int }

// Open connects to both servers and changes nothing.
func Open(ctx context.Context, options Options) (*Job, error) {
	j := &Job{options: options, databases: map[int]census{}}
	var targetInfo map[string]string
	var err error
	j.source, j.sourceInfo, err = connect(ctx, options.Source)
	if err != nil {
		return nil, fmt.Errorf("the source: %w", err)
	}
	j.target, targetInfo, err = connect(ctx, options.Target)
	if err != nil {
		j.source.Close()
		return nil, fmt.Errorf("the target: %w", err)
	}
	if id := targetInfo["run_id"]; id != "" && id == j.sourceInfo["run_id"] {
		j.Close()
		return nil, errors.New("the source and the target are one server; --host and --port name the target")
	}
	if cluster, err := endpoint.Do(ctx, j.target, "CLUSTER", "INFO"); err == nil &&
		peer.ParseInfo(cluster.Text)["cluster_size"] != "1" {
		j.Close()
		return nil, errors.New("the target is a cluster node without all of the slots; " +
			"import into a cluster of one primary, then add nodes and rebalance")
	}
	limit, _ := endpoint.Do(ctx, j.target, "CONFIG", "GET", "proto-max-bulk-len") // a restricted user is refused
	j.maxBytes, _ = strconv.Atoi(cmp.Or(column(limit, 1).Text, "536870912"))
	for name, line := range j.sourceInfo {
		var db int
		var c census
		if n, _ := fmt.Sscanf(name+" "+line, "db%d keys=%d", &db, &c.keys); n == 2 &&
			(!options.OneDatabase || db == options.Source.Database) {
			_, count, _ := strings.Cut(line, "subexpiry=")
			_, _ = fmt.Sscanf(count, "%d", &c.hashesWithDeadlines) // absent before Redis 7.4
			j.databases[db] = c
		}
	}
	return j, nil
}

func connect(ctx context.Context, to endpoint.Endpoint) (*resp.Client, map[string]string, error) {
	c, err := to.Dial(ctx)
	if err != nil {
		return nil, nil, err
	}
	info, err := endpoint.Do(ctx, c, "INFO")
	if err != nil {
		c.Close()
		return nil, nil, err
	}
	return c, peer.ParseInfo(info.Text), nil
}

// Close ends both connections.
func (j *Job) Close() {
	j.source.Close()
	j.target.Close()
}

// Keys is how many the source had at the start.
func (j *Job) Keys() (n int) {
	for _, c := range j.databases {
		n += c.keys
	}
	return n
}

// Run copies the keys. It gives report whatever it cannot copy, and goes on; an error means that it had to stop.
func (j *Job) Run(ctx context.Context, progress func(keys int), report func(problem string)) error {
	j.report = report
	if j.sourceInfo["cluster_enabled"] == "1" {
		report("the source is one node of a cluster: run the import for each of the other primaries too")
	}
	libraries, _ := endpoint.Do(ctx, j.source, "FUNCTION", "LIST") // an old or restricted source refuses
	for _, library := range libraries.Elems {
		report(fmt.Sprintf("function library %q was not copied: ninegrid runs no Lua",
			endpoint.Fields(library)["library_name"].Text))
	}
	for _, j.db = range slices.Sorted(maps.Keys(j.databases)) {
		if !j.options.OneDatabase && j.db != 0 {
			if _, err := endpoint.Do(ctx, j.target, "SELECT", strconv.Itoa(j.db)); err != nil {
				report(fmt.Sprintf("database %d was not copied: %v", j.db, err))
				continue
			}
			if _, err := endpoint.Do(ctx, j.source, "SELECT", strconv.Itoa(j.db)); err != nil {
				return err
			}
		}
		if err := j.copyDatabase(ctx, progress); err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) copyDatabase(ctx context.Context, progress func(keys int)) error {
	seen := map[string]bool{} // SCAN may repeat a key
	for cursor := "0"; ; {
		page, err := endpoint.Do(ctx, j.source, "SCAN", cursor, "COUNT", "200")
		if err != nil || len(page.Elems) != 2 {
			return cmp.Or(err, errors.New("SCAN: malformed reply"))
		}
		var keys []*key
		for _, name := range page.Elems[1].Strings() {
			if !seen[name] {
				seen[name], keys = true, append(keys, &key{name: name})
			}
		}
		if err := j.copyKeys(ctx, keys); err != nil {
			return err
		}
		progress(len(keys))
		if page.Elems[0].Text == "0" {
			return nil
		}
		cursor = page.Elems[0].Text
	}
}
