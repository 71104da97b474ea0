package persistence

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

// tempSuffix ends the name of a file or folder that is not yet, or no longer, part of the data. A start removes those.
const tempSuffix = ".tmp"

// A folder is a data folder. The zero value stands for none.
type folder struct {
	disk disk
	path string
}

func (f folder) exists() bool            { return f.path != "" }
func (f folder) join(name string) string { return filepath.Join(f.path, name) }
func (f folder) lockFile() string        { return f.join("lock") }
func (f folder) snapshot() string        { return f.join("snapshot") }
func (f folder) received() string        { return f.join("received" + tempSuffix) }
func (f folder) log() logDir             { return logDir{f.disk, f.join("log")} }
func (f folder) sync() error             { return f.disk.SyncDir(f.path) }

// create durably makes the folder, whose path is absolute, and the folders above it.
func (f folder) create() error {
	if err := f.disk.MkdirAll(f.path); err != nil {
		return err
	}
	// Sync each parent, since an earlier start may have created it and then crashed. A parent that we may not read or
	// cannot sync was not changed by us.
	for dir := f.path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		err := f.disk.SyncDir(filepath.Dir(dir))
		if errors.Is(err, syscall.EIO) || errors.Is(err, syscall.ENOSPC) {
			return err
		}
	}
	return nil
}

func (f folder) lock() (io.Closer, error) {
	lock, err := f.disk.Lock(f.lockFile())
	if errors.Is(err, errLocked) {
		return nil, fmt.Errorf("the data folder %s is %w", f.path, err)
	}
	return lock, err
}

// discard removes files and folders that are no part of the data. It syncs the folder first, because the rename that
// made them obsolete may not be on the disk yet. A power cut could otherwise undo that rename after their contents are
// gone.
func (f folder) discard(paths ...string) error {
	if err := f.sync(); err != nil {
		return err
	}
	for _, path := range paths {
		if err := f.disk.RemoveAll(path); err != nil {
			return err
		}
	}
	return nil
}

func (f folder) removeUnfinished() error {
	return f.discard(f.snapshot()+tempSuffix, f.received(), f.log().path+tempSuffix, f.asideTemp().path)
}

// createLog creates the log's folder and its first segment atomically. So a log folder without a segment is always
// damaged, never just new.
func (f folder) createLog(logID, number uint64) error {
	temp := logDir{f.disk, f.log().path + tempSuffix}
	if err := f.disk.MkdirAll(temp.path); err != nil {
		return err
	}
	if err := temp.create(logID, number); err != nil {
		return err
	}
	if err := f.disk.Rename(temp.path, f.log().path); err != nil {
		return err
	}
	return f.sync()
}

// removeLog removes the whole log atomically.
func (f folder) removeLog() error {
	if err := f.disk.Rename(f.log().path, f.log().path+tempSuffix); err != nil {
		return err
	}
	return f.discard(f.log().path + tempSuffix)
}

// numbered returns, in ascending order, the numbers that follow a prefix in the folder's names.
func (f folder) numbered(prefix string) ([]int, error) {
	names, err := f.disk.ReadDir(f.path)
	var numbers []int
	for _, name := range names {
		number, err := strconv.Atoi(name[min(len(prefix), len(name)):])
		if err == nil && number > 0 && name == prefix+strconv.Itoa(number) {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// nextNumber returns the number after those that numbered found.
func nextNumber(numbers []int) int {
	if len(numbers) == 0 {
		return 1
	}
	return numbers[len(numbers)-1] + 1
}

// A logDir is a folder of segments.
type logDir struct {
	disk disk
	path string
}

// segment names a file as tidwall/wal does.
func (d logDir) segment(number uint64) string {
	return filepath.Join(d.path, fmt.Sprintf("%020d", number))
}

// list returns the segments' numbers in ascending order.
func (d logDir) list() ([]uint64, error) {
	names, err := d.disk.ReadDir(d.path)
	var numbers []uint64
	for _, name := range names {
		if number, err := strconv.ParseUint(name, 10, 64); err == nil && len(name) == 20 {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

// create durably makes a segment that holds only its header.
func (d logDir) create(logID, number uint64) error {
	if err := writeFile(d.disk, d.segment(number), header{segmentFile, logID, number}.frame()); err != nil {
		return err
	}
	return d.disk.SyncDir(d.path)
}

// keep durably removes the segments outside first to last. Later ones go newest first, which never leaves a gap.
func (d logDir) keep(first, last uint64) error {
	numbers, err := d.list()
	if err != nil {
		return err
	}
	for _, number := range slices.Backward(numbers) {
		if number < first || number > last {
			if err := d.disk.RemoveAll(d.segment(number)); err != nil {
				return err
			}
		}
	}
	return d.disk.SyncDir(d.path)
}
