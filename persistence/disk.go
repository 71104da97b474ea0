package persistence

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"

	"github.com/gofrs/flock"
	"github.com/tidwall/wal"
)

const (
	dirPerms  = 0o700
	filePerms = 0o600
)

// A disk makes every file operation of this package, so that a test can watch them, fail them and cut the power.
// A file's bytes are durable only after its Sync, and a name that was made, changed or removed only after SyncDir.
type disk interface {
	OpenFile(path string, flag int) (file, error)
	// OpenLog opens the last segment of a folder, which must end with a whole entry, for appending.
	OpenLog(dir string) (entryLog, error)
	Size(path string) (int64, error)
	// ReadDir returns names in ascending order.
	ReadDir(path string) ([]string, error)
	MkdirAll(path string) error
	Rename(from, to string) error
	RemoveAll(path string) error
	SyncDir(path string) error
	// Lock takes a file for this process, or fails with errLocked. The system releases it if the process dies.
	Lock(path string) (io.Closer, error)
}

type file interface {
	io.ReadWriteCloser
	io.WriterAt
	Truncate(size int64) error
	Sync() error
}

// An entryLog frames entries and appends them to a file. After an error it no longer agrees with the file.
type entryLog interface {
	Append(entry []byte) error
	io.Closer
}

var errLocked = errors.New("in use by another ninegrid")

type osDisk struct{}

func (osDisk) OpenFile(path string, flag int) (file, error) {
	f, err := os.OpenFile(path, flag, filePerms)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// OpenLog makes a wal.Log that never rolls over, because the library would sync the old file inside a write, would
// not sync the folder, and would keep the old file's bytes in memory.
func (osDisk) OpenLog(dir string) (entryLog, error) {
	log, err := wal.Open(dir, &wal.Options{
		NoSync: true, AllowEmpty: true, SegmentSize: math.MaxInt, SegmentCacheSize: 1,
		DirPerms: dirPerms, FilePerms: filePerms,
	})
	if err != nil {
		return nil, err
	}
	return walLog{log}, nil
}

type walLog struct{ *wal.Log }

func (l walLog) Append(entry []byte) error {
	last, err := l.LastIndex()
	if err != nil {
		return err
	}
	return l.Write(last+1, entry)
}

func (osDisk) Size(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (osDisk) ReadDir(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, err
}

func (osDisk) MkdirAll(path string) error   { return os.MkdirAll(path, dirPerms) }
func (osDisk) Rename(from, to string) error { return os.Rename(from, to) }
func (osDisk) RemoveAll(path string) error  { return os.RemoveAll(path) }

func (osDisk) SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no call for this
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (osDisk) Lock(path string) (io.Closer, error) {
	lock := flock.New(path, flock.SetPermissions(filePerms))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("locking the data folder: %w", err)
	case !locked:
		return nil, errLocked
	}
	return lock, nil
}

// readFile reads a file that nobody is writing.
func readFile(d disk, path string) ([]byte, error) {
	size, err := d.Size(path)
	if err != nil {
		return nil, err
	}
	f, err := d.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content := make([]byte, size)
	_, err = io.ReadFull(f, content)
	return content, err
}

// writeFile makes a file's content durable. The caller syncs its folder.
func writeFile(d disk, path string, content []byte) error {
	f, err := d.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}
