package persistence

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/ninegrid/ninegrid/engine"
)

// A Report describes a sound data folder.
type Report struct {
	Cut
	Role Role
	// SnapshotBytes is 0 if there is no snapshot.
	SnapshotBytes int64
	SavedAt       time.Time
	Segments      int
	LogBytes      int64
	// TornBytes, from TornAt in TornFile on, are what a crash left of a last write. The next start cuts them.
	TornBytes, TornAt int64
	TornFile          string
}

// Check loads a folder that no server is using into an empty keyspace, and changes no file. Damage is a *FileError.
func Check(dir string, ks *engine.Keyspace) (Report, error) {
	var report Report
	err := inspect(folder(dir), ks, func(found *scan, err error) error {
		report = Report{
			Cut: found.Cut, SnapshotBytes: found.snapshotSize, SavedAt: time.UnixMilli(found.base.savedAt),
			Segments: len(found.segments), LogBytes: found.logBytes,
			TornBytes: found.tornBytes, TornAt: found.lastSize, TornFile: found.folder.log().segment(found.last),
		}
		if err == nil {
			report.Role, _, err = found.folder.loadRole()
		}
		return err
	})
	return report, err
}

// inspect scans a folder and passes on the outcome while it still holds the lock.
func inspect(f folder, ks *engine.Keyspace, then func(*scan, error) error) error {
	if _, err := os.ReadDir(string(f)); err != nil {
		return err
	}
	if _, err := os.Stat(f.lockFile()); err == nil { // a backup has none, and may be read-only
		lock, err := f.lock()
		if err != nil {
			return err
		}
		defer lock.Close()
	}
	found := &scan{folder: f, keyspace: ks, progress: func(_, _ int64) error { return nil }}
	err := found.run()
	if err == nil && !found.hasLog && found.snapshotSize == 0 {
		return fmt.Errorf("%s holds neither a snapshot nor a log", f)
	}
	return then(found, err)
}

// A Repaired tells what Repair did.
type Repaired struct {
	// Bytes of the log were dropped, from Offset in Path on.
	Path          string
	Offset, Bytes int64
	// Copy is the folder that holds the files as they were. It is empty if nothing was wrong.
	Copy string
}

// Repair cuts the log at its first damaged entry, missing segment or torn tail, which leaves the data as it was at
// that moment. It first copies every file that it will change. It returns any other damage as an error.
func Repair(dir string, ks *engine.Keyspace) (Repaired, error) {
	var done Repaired
	err := inspect(folder(dir), ks, func(found *scan, err error) error {
		number, offset := found.last, found.lastSize
		if damage, ok := errors.AsType[*FileError](err); ok && damage.Repairable {
			number, offset = damage.segment, damage.Offset
		} else if err != nil || found.tornBytes == 0 {
			return err
		}
		done = Repaired{Path: found.folder.log().segment(number), Offset: offset}
		var copied int64
		if done.Copy, copied, err = found.copySegments(number); err != nil {
			return fmt.Errorf("nothing was cut, because the copy failed: %w", err)
		}
		done.Bytes = copied - offset
		return found.cutLog(number, offset)
	})
	return done, err
}

// copySegments durably copies the segments from a number on into a new folder.
func (s *scan) copySegments(from uint64) (dir string, size int64, err error) {
	if dir, err = os.MkdirTemp(string(s.folder), "before-repair-"); err != nil {
		return "", 0, err
	}
	for _, number := range s.segments {
		if number >= from {
			n, err := copyFile(s.folder.log().segment(number), logDir(dir).segment(number))
			if err != nil {
				return "", 0, errors.Join(err, os.RemoveAll(dir))
			}
			size += n
		}
	}
	return dir, size, errors.Join(syncDir(dir), syncDir(filepath.Dir(dir)))
}

func copyFile(from, to string) (int64, error) {
	in, err := os.Open(from)
	if err != nil {
		return 0, err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, filePerms)
	if err != nil {
		return 0, err
	}
	n, err := io.Copy(out, in)
	return n, errors.Join(err, out.Sync(), out.Close())
}
