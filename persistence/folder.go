package persistence

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/gofrs/flock"
	"github.com/tidwall/wal"
)

const (
	dirPerms  = 0o700
	filePerms = 0o600
	// unfinished ends the name of what is not yet, or no longer, part of the data. A start removes it.
	unfinished = ".tmp"
)

// A folder is the path of a data folder.
type folder string

func (f folder) lockFile() string { return filepath.Join(string(f), "lock") }
func (f folder) snapshot() string { return filepath.Join(string(f), "snapshot") }
func (f folder) role() string     { return filepath.Join(string(f), "role") }
func (f folder) received() string { return filepath.Join(string(f), "received"+unfinished) }
func (f folder) log() logDir      { return logDir(filepath.Join(string(f), "log")) }

// lock takes the folder for this process. The system releases it if the process dies.
func (f folder) lock() (*flock.Flock, error) {
	lock := flock.New(f.lockFile(), flock.SetPermissions(filePerms))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("locking the data folder: %w", err)
	case !locked:
		return nil, fmt.Errorf("the data folder %s is in use by another ninegrid", f)
	}
	return lock, nil
}

func (f folder) removeUnfinished() error {
	return errors.Join(os.RemoveAll(f.snapshot()+unfinished), os.RemoveAll(f.received()),
		os.RemoveAll(string(f.log()+unfinished)))
}

// createLog makes the log's folder appear together with its first segment, so that one without it has lost it.
func (f folder) createLog(logID, number uint64) error {
	temp := f.log() + unfinished
	if err := os.Mkdir(string(temp), dirPerms); err != nil {
		return err
	}
	if err := temp.create(logID, number); err != nil {
		return err
	}
	if err := os.Rename(string(temp), string(f.log())); err != nil {
		return err
	}
	return syncDir(string(f))
}

// removeLog makes the whole log vanish at once.
func (f folder) removeLog() error {
	if err := os.Rename(string(f.log()), string(f.log()+unfinished)); err != nil {
		return err
	}
	if err := syncDir(string(f)); err != nil {
		return err
	}
	return f.removeUnfinished()
}

// A logDir is the path of a folder of segments.
type logDir string

// segment names a file as tidwall/wal does.
func (d logDir) segment(number uint64) string {
	return filepath.Join(string(d), fmt.Sprintf("%020d", number))
}

// list returns the segments' numbers in ascending order.
func (d logDir) list() ([]uint64, error) {
	files, err := os.ReadDir(string(d))
	var numbers []uint64
	for _, file := range files {
		if number, err := strconv.ParseUint(file.Name(), 10, 64); err == nil && len(file.Name()) == 20 {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

// create durably makes a segment that holds only its header.
func (d logDir) create(logID, number uint64) error {
	if err := os.WriteFile(d.segment(number), header{segmentFile, logID, number}.frame(), filePerms); err != nil {
		return err
	}
	if err := syncPath(d.segment(number)); err != nil {
		return err
	}
	return syncDir(string(d))
}

// keep durably removes the segments outside first to last. Later ones go newest first, which never leaves a gap.
func (d logDir) keep(first, last uint64) error {
	numbers, err := d.list()
	for i := len(numbers) - 1; i >= 0 && err == nil; i-- {
		if numbers[i] < first || numbers[i] > last {
			if err = os.Remove(d.segment(numbers[i])); errors.Is(err, fs.ErrNotExist) {
				err = nil
			}
		}
	}
	return cmp.Or(err, syncDir(string(d)))
}

func syncPath(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no call for this
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// A disk holds the calls that tests make fail.
type disk struct {
	write func(log *wal.Log, index uint64, entry []byte) error
	sync  func(*os.File) error
}

func realDisk() disk { return disk{write: (*wal.Log).Write, sync: (*os.File).Sync} }
