// Package offline examines a data folder that no server is using, for ninegrid check. It is not a supported API.
package offline

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/persistence"
)

// newKeyspace has room for any database, and a clock at which nothing has expired.
func newKeyspace() *engine.Keyspace {
	return engine.New(engine.Options{
		Types: commands.Types(), Databases: config.MaxDatabases, Clock: func() int64 { return 1 },
	})
}

// Check verifies a folder and describes it. It changes no file.
func Check(out io.Writer, dir string) error {
	keyspace := newKeyspace()
	report, err := persistence.Check(dir, keyspace)
	if damage, ok := errors.AsType[*persistence.FileError](err); ok && damage.Repairable {
		return fmt.Errorf("%w\n--repair would drop the log from there on, and keep a copy", err)
	} else if err != nil {
		return err
	}
	if report.SnapshotBytes > 0 {
		fmt.Fprintf(out, "snapshot  %d bytes, taken %s\n",
			report.SnapshotBytes, report.SavedAt.UTC().Format(time.RFC3339))
	}
	if report.Segments > 0 {
		fmt.Fprintf(out, "log       %d bytes, segments: %d\n", report.LogBytes, report.Segments)
	}
	if report.TornBytes > 0 {
		fmt.Fprintf(out, "torn      %d bytes from offset %d of %s; the next start cuts them\n",
			report.TornBytes, report.TornAt, report.TornFile)
	}
	fmt.Fprintf(out, "history   %s, offset %d\n", report.History.ID, report.Position)
	if report.Role.Primary != "" {
		fmt.Fprintf(out, "role      replica of %s\n", report.Role.Primary)
	}
	fmt.Fprintf(out, "digest    %016x\n", keyspace.Digest())
	if err := listKeys(out, keyspace); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%s is sound\n", dir)
	return err
}

func listKeys(out io.Writer, keyspace *engine.Keyspace) error {
	tx := keyspace.NewTx()
	databases, err := tx.Census()
	for db, census := range databases {
		if census.Keys == 0 {
			continue
		}
		tx.DB = db
		byType := map[string]int{}
		for cursor, more := uint64(0), true; more && err == nil; more = cursor != 0 {
			cursor, err = tx.Scan(cursor, 1000, func(e *engine.Entry) { byType[e.Type().Name]++ })
		}
		var counts []string
		for _, name := range slices.Sorted(maps.Keys(byType)) {
			counts = append(counts, fmt.Sprint(byType[name], " ", name))
		}
		fmt.Fprintf(out, "db%-7d keys: %d (%s), with a deadline: %d\n",
			db, census.Keys, strings.Join(counts, ", "), census.WithDeadline)
	}
	return err
}

// Repair cuts the log at its first damage, having copied the files that it changes, and says what it did.
func Repair(out io.Writer, dir string) error {
	done, err := persistence.Repair(dir, newKeyspace())
	switch {
	case err != nil && done.Copy != "":
		return fmt.Errorf("%w; the files as they were are in %s", err, done.Copy)
	case err != nil:
		return fmt.Errorf("cannot repair: %w", err)
	case done.Copy == "":
		_, err = fmt.Fprintln(out, "nothing to repair")
	default:
		_, err = fmt.Fprintf(out,
			"dropped %d bytes of the log, from offset %d of %s on\nthe files as they were are in %s\n",
			done.Bytes, done.Offset, done.Path, done.Copy)
	}
	return err
}
