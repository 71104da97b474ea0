package persistence

import (
	"errors"
	"io/fs"
)

// A SmallFile names a file of the data folder that is replaced whole, and is no part of the keyspace.
type SmallFile string

// The small files.
const (
	RoleFile  SmallFile = "role"
	UsersFile SmallFile = "users"
)

// FilePath returns where a small file is kept.
func (s *Store) FilePath(name SmallFile) string { return s.folder.join(string(name)) }

// LoadFile returns what SaveFile last wrote, if anything.
func (s *Store) LoadFile(name SmallFile) (content []byte, found bool, err error) {
	s.smallFileMu.Lock()
	defer s.smallFileMu.Unlock()
	return s.folder.loadFile(name)
}

func (f folder) loadFile(name SmallFile) (content []byte, found bool, err error) {
	if !f.exists() {
		return nil, false, nil
	}
	content, err = readFile(f.disk, f.join(string(name)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	return content, err == nil, err
}

// SaveFile durably replaces a small file, if there is a folder. A crash leaves the old content or the new. The caller
// holds no keys.
func (s *Store) SaveFile(name SmallFile, content []byte) error {
	if !s.folder.exists() {
		return nil
	}
	s.smallFileMu.Lock()
	defer s.smallFileMu.Unlock()
	d, path := s.folder.disk, s.FilePath(name)
	err := writeFile(d, path+tempSuffix, content)
	if err == nil {
		err = d.Rename(path+tempSuffix, path)
	}
	if err != nil {
		return errors.Join(err, d.RemoveAll(path+tempSuffix))
	}
	return s.folder.sync()
}
