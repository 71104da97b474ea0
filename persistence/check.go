package persistence

import (
	"errors"
	"fmt"
	"strconv"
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
func Check(dir string, ks *engine.Keyspace) (Report, error) { return folder{osDisk{}, dir}.check(ks) }

func (f folder) check(ks *engine.Keyspace) (Report, error) {
	var report Report
	err := inspect(f, ks, func(found *scan, err error) error {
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
	if _, err := f.disk.ReadDir(f.path); err != nil {
		return err
	}
	if _, err := f.disk.Size(f.lockFile()); err == nil { // a backup has none, and may be read-only
		lock, err := f.lock()
		if err != nil {
			return err
		}
		defer lock.Close()
	}
	found := &scan{folder: f, keyspace: ks, progress: func(_, _ int64) error { return nil }}
	err := found.run()
	if err == nil && !found.hasLog && found.snapshotSize == 0 {
		return fmt.Errorf("%s holds neither a snapshot nor a log", f.path)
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
	return folder{osDisk{}, dir}.repair(ks)
}

func (f folder) repair(ks *engine.Keyspace) (Repaired, error) {
	var done Repaired
	err := inspect(f, ks, func(found *scan, err error) error {
		number, offset := found.last, found.lastSize
		if damage, ok := errors.AsType[*FileError](err); ok && damage.Repairable {
			number, offset = damage.segment, damage.Offset
		} else if err != nil || found.tornBytes == 0 {
			return err
		}
		done = Repaired{Path: found.folder.log().segment(number), Offset: offset}
		var copied int64
		done.Copy, copied, err = found.copySegments(number)
		if err != nil {
			return fmt.Errorf("nothing was cut, because the copy failed: %w", err)
		}
		done.Bytes = copied - offset
		return found.cutLog(number, offset)
	})
	return done, err
}

// copySegments durably copies the segments from a number on into a new folder.
func (s *scan) copySegments(from uint64) (path string, size int64, err error) {
	const prefix = "before-repair-"
	numbers, err := s.folder.numbered(prefix)
	if err != nil {
		return "", 0, err
	}
	d := s.folder.disk
	copies := logDir{d, s.folder.join(prefix + strconv.Itoa(nextNumber(numbers)))}
	if err := d.MkdirAll(copies.path); err != nil {
		return "", 0, err
	}
	for _, number := range s.segments {
		if number < from {
			continue
		}
		content, err := readFile(d, s.folder.log().segment(number))
		if err == nil {
			err = writeFile(d, copies.segment(number), content)
		}
		if err != nil {
			return "", 0, errors.Join(err, d.RemoveAll(copies.path))
		}
		size += int64(len(content))
	}
	return copies.path, size, errors.Join(d.SyncDir(copies.path), s.folder.sync())
}
