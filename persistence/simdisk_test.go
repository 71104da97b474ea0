package persistence

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const simFolder = "/var/ninegrid"

// A simDisk is a file system in memory that promises only what POSIX does, and knows what a power cut could leave.
type simDisk struct {
	// before is called ahead of each operation, without mu, and fails it with an error.
	before func(op operation, path string) error
	// ignoresSync, if set, turns a sync into nothing.
	ignoresSync func() bool

	mu     sync.Mutex
	root   *inode
	random *rand.Rand
}

type operation string

const (
	opRead     operation = "read"
	opCreate   operation = "create"
	opWrite    operation = "write"
	opTruncate operation = "truncate"
	opSync     operation = "sync"
	opRename   operation = "rename"
	opRemove   operation = "remove"
	opSyncDir  operation = "sync folder"
)

// An inode is a file, or a folder if names is not nil. Its byte slices are never changed in place.
type inode struct {
	cached []byte
	// versions are the file as the disk has it, and then as each write since would leave it.
	versions [][]byte

	names, storedNames map[string]*inode
	changes            []nameChange // since storedNames
}

// A nameChange makes, removes or renames a name. It reaches the disk whole or not at all.
type nameChange struct {
	from, to string
	node     *inode
}

func (c nameChange) applyTo(names map[string]*inode) {
	delete(names, c.from)
	if c.to != "" {
		names[c.to] = c.node
	}
}

func newSimFile(content []byte) *inode { return &inode{cached: content, versions: [][]byte{content}} }
func newSimDir() *inode {
	return &inode{names: map[string]*inode{}, storedNames: map[string]*inode{}}
}

func newSimDisk(seed uint64) *simDisk {
	return &simDisk{root: newSimDir(), random: rand.New(rand.NewPCG(seed, 1))}
}

func (n *inode) changeName(c nameChange) {
	c.applyTo(n.names)
	n.changes = append(n.changes, c)
}

func (n *inode) edit(change func([]byte) []byte) {
	n.cached = change(n.cached)
	n.versions = append(n.versions, change(n.versions[len(n.versions)-1]))
}

// resized returns a copy that is cut, or padded with zeros.
func resized(content []byte, size int) []byte {
	out := make([]byte, size)
	copy(out, content)
	return out
}

// afterPowerCut returns one of the disks that a power cut could leave now.
func (d *simDisk) afterPowerCut() *simDisk {
	d.mu.Lock()
	defer d.mu.Unlock()
	after := newSimDisk(d.random.Uint64())
	after.root = d.survivor(d.root)
	return after
}

func (d *simDisk) survivor(n *inode) *inode {
	if n.names == nil {
		return newSimFile(d.survivingBytes(n.versions))
	}
	names := maps.Clone(n.storedNames)
	for _, change := range n.changes {
		if d.random.IntN(2) == 0 {
			change.applyTo(names)
		}
	}
	dir := newSimDir()
	for _, name := range slices.Sorted(maps.Keys(names)) {
		dir.names[name] = d.survivor(names[name])
	}
	dir.storedNames = maps.Clone(dir.names)
	return dir
}

func (d *simDisk) survivingBytes(versions [][]byte) []byte {
	if len(versions) == 1 {
		return versions[0]
	}
	i := d.random.IntN(len(versions) - 1)
	older, newer := versions[i], versions[i+1]
	switch d.random.IntN(5) {
	case 0: // dropped
		return versions[0]
	case 1: // dropped from some write on, or kept
		return newer
	case 2: // torn at any byte, perhaps with the size ahead of the data
		if len(newer) <= len(older) {
			return older
		}
		torn := newer[:len(older)+d.random.IntN(len(newer)-len(older))]
		return resized(torn, []int{len(torn), len(newer)}[d.random.IntN(2)])
	default:
		return d.reordered(versions, len(newer))
	}
}

// reordered takes each sector from any version.
func (d *simDisk) reordered(versions [][]byte, size int) []byte {
	out := make([]byte, size)
	for at := 0; at < size; at += sectorSize {
		version := versions[[]int{d.random.IntN(len(versions)), len(versions) - 1}[d.random.IntN(2)]]
		copy(out[at:min(at+sectorSize, size)], version[min(at, len(version)):])
	}
	return out
}

// afterKill returns the disk as a process that is killed now leaves it: complete, but no more synced than it was.
func (d *simDisk) afterKill() *simDisk {
	d.mu.Lock()
	defer d.mu.Unlock()
	copies := map[*inode]*inode{nil: nil}
	var clone func(*inode) *inode
	clone = func(n *inode) *inode {
		if c, ok := copies[n]; ok {
			return c
		}
		c := &inode{n.cached, slices.Clone(n.versions), maps.Clone(n.names), maps.Clone(n.storedNames), nil}
		copies[n] = c
		for _, names := range []map[string]*inode{c.names, c.storedNames} {
			for name, child := range names {
				names[name] = clone(child)
			}
		}
		for _, change := range n.changes {
			c.changes = append(c.changes, nameChange{change.from, change.to, clone(change.node)})
		}
		return c
	}
	after := newSimDisk(d.random.Uint64())
	after.root = clone(d.root)
	return after
}

// do announces an operation and then, unless that fails it, runs it under mu.
func (d *simDisk) do(op operation, path string, run func() error) error {
	if err := d.announce(op, path); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return run()
}

func (d *simDisk) announce(op operation, path string) error {
	if d.before == nil {
		return nil
	}
	if err := d.before(op, path); err != nil {
		return &fs.PathError{Op: string(op), Path: path, Err: err}
	}
	return nil
}

func pathNames(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == filepath.Separator })
}

func (d *simDisk) find(path string) (*inode, error) {
	n := d.root
	for _, name := range pathNames(path) {
		n = n.names[name]
		if n == nil {
			return nil, &fs.PathError{Op: "find", Path: path, Err: fs.ErrNotExist}
		}
	}
	return n, nil
}

// on runs an operation on what a path names.
func (d *simDisk) on(op operation, path string, run func(*inode)) error {
	return d.do(op, path, func() error {
		n, err := d.find(path)
		if err == nil {
			run(n)
		}
		return err
	})
}

func (d *simDisk) OpenFile(path string, flag int) (file, error) {
	f := &simFile{disk: d, path: path}
	if flag&os.O_CREATE == 0 {
		return f, d.on(opRead, path, func(n *inode) { f.node = n })
	}
	return f, d.do(opCreate, path, func() error {
		dir, err := d.find(filepath.Dir(path))
		if err != nil {
			return err
		}
		f.node = dir.names[filepath.Base(path)]
		if f.node == nil {
			f.node = newSimFile(nil)
			dir.changeName(nameChange{to: filepath.Base(path), node: f.node})
		} else if flag&os.O_TRUNC != 0 {
			f.node.edit(func([]byte) []byte { return nil })
		}
		return nil
	})
}

// OpenLog does what TestTheLibraryAndDirectWritesMakeTheSameFile shows the library to do.
func (d *simDisk) OpenLog(dir string) (entryLog, error) {
	f := &simFile{disk: d}
	return f, d.on(opRead, dir, func(n *inode) {
		last := slices.Max(slices.Collect(maps.Keys(n.names)))
		f.path, f.node, f.offset = filepath.Join(dir, last), n.names[last], len(n.names[last].cached)
	})
}

func (d *simDisk) Size(path string) (size int64, err error) {
	err = d.on(opRead, path, func(n *inode) { size = int64(len(n.cached)) })
	return size, err
}

func (d *simDisk) ReadDir(path string) (names []string, err error) {
	err = d.on(opRead, path, func(n *inode) { names = slices.Sorted(maps.Keys(n.names)) })
	return names, err
}

func (d *simDisk) MkdirAll(path string) error {
	return d.do(opCreate, path, func() error {
		dir := d.root
		for _, name := range pathNames(path) {
			if dir.names[name] == nil {
				dir.changeName(nameChange{to: name, node: newSimDir()})
			}
			dir = dir.names[name]
		}
		return nil
	})
}

func (d *simDisk) Rename(from, to string) error {
	return d.do(opRename, from, func() error {
		n, err := d.find(from)
		if err != nil {
			return err
		}
		dir, _ := d.find(filepath.Dir(from))
		if old := dir.names[filepath.Base(to)]; filepath.Dir(to) != filepath.Dir(from) || old != nil && old.names != nil {
			return &fs.PathError{Op: "rename", Path: to, Err: fs.ErrInvalid}
		}
		dir.changeName(nameChange{filepath.Base(from), filepath.Base(to), n})
		return nil
	})
}

func (d *simDisk) RemoveAll(path string) error {
	var remove func(dir *inode, name string)
	remove = func(dir *inode, name string) {
		for _, child := range slices.Sorted(maps.Keys(dir.names[name].names)) {
			remove(dir.names[name], child)
		}
		dir.changeName(nameChange{from: name})
	}
	return d.do(opRemove, path, func() error {
		if dir, err := d.find(filepath.Dir(path)); err == nil && dir.names[filepath.Base(path)] != nil {
			remove(dir, filepath.Base(path))
		}
		return nil
	})
}

func (d *simDisk) SyncDir(path string) error {
	if d.ignoresSync != nil && d.ignoresSync() {
		return nil
	}
	return d.on(opSyncDir, path, func(n *inode) { n.storedNames, n.changes = maps.Clone(n.names), nil })
}

func (d *simDisk) Lock(path string) (io.Closer, error) {
	return d.OpenFile(path, os.O_CREATE)
}

type simFile struct {
	disk   *simDisk
	path   string
	node   *inode
	offset int
}

func (f *simFile) Close() error { return nil }

func (f *simFile) Read(p []byte) (n int, err error) {
	err = f.disk.do(opRead, f.path, func() error {
		n, err = bytes.NewReader(f.node.cached[f.offset:]).Read(p)
		f.offset += n
		return err
	})
	return n, err
}

func (f *simFile) Append(entry []byte) error {
	_, err := f.Write(appendFrame(nil, entry))
	return err
}

func (f *simFile) Write(p []byte) (int, error) {
	n, err := f.WriteAt(p, int64(f.offset))
	f.offset += n
	return n, err
}

// WriteAt writes a part if it fails.
func (f *simFile) WriteAt(p []byte, offset int64) (int, error) {
	err := f.disk.announce(opWrite, f.path)
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if err != nil {
		p = p[:f.disk.random.IntN(max(1, len(p)))]
	}
	f.node.edit(func(content []byte) []byte {
		content = resized(content, max(len(content), int(offset)+len(p)))
		copy(content[offset:], p)
		return content
	})
	return len(p), err
}

func (f *simFile) Truncate(size int64) error {
	return f.disk.do(opTruncate, f.path, func() error {
		f.node.edit(func(content []byte) []byte { return resized(content, int(size)) })
		return nil
	})
}

// Sync covers only the writes that came before the call. If it fails, the system forgets that the sectors which it
// could not write are dirty, as Linux does, and may drop them from its cache too.
func (f *simFile) Sync() error {
	d, n := f.disk, f.node
	if d.ignoresSync != nil && d.ignoresSync() {
		return nil
	}
	d.mu.Lock()
	covered := len(n.versions)
	d.mu.Unlock()
	err := d.announce(opSync, f.path)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil {
		n.versions = n.versions[covered-1:]
		return nil
	}
	n.versions = [][]byte{d.reordered(n.versions, len(n.cached))}
	if d.random.IntN(2) == 0 {
		n.cached = n.versions[0]
	}
	return err
}
