package persistence

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/ninegrid/ninegrid/internal/config"
)

// A Role is a node's place in replication. Its addresses are host:port, or empty for none.
type Role struct {
	Primary string `json:"primary"`
	// Configured is what the replicaof setting said at the start. Primary overrides only that.
	Configured string `json:"configured"`
}

type roleFile struct {
	Version int `json:"version"`
	Role
}

// LoadRole returns what SaveRole last wrote, if anything.
func (s *Store) LoadRole() (_ Role, found bool, err error) { return s.folder.loadRole() }

func (f folder) loadRole() (_ Role, found bool, err error) {
	if f == "" {
		return Role{}, false, nil
	}
	content, err := os.ReadFile(f.role())
	if errors.Is(err, fs.ErrNotExist) {
		return Role{}, false, nil
	} else if err != nil {
		return Role{}, false, err
	}
	var file roleFile
	if err = json.Unmarshal(content, &file); err == nil && file.Version > formatVersion {
		err = fmt.Errorf("%w: the file has format version %d", ErrNewerFormat, file.Version)
	}
	if err != nil {
		return Role{}, false, &FileError{Path: f.role(), Err: err}
	}
	return file.Role, true, nil
}

// SaveRole keeps a role durably, if there is a folder.
func (s *Store) SaveRole(role Role) error {
	if s.folder == "" {
		return nil
	}
	content, err := json.Marshal(roleFile{formatVersion, role})
	if err != nil {
		return err
	}
	if err := config.ReplaceFile(s.folder.role(), string(content)+"\n", filePerms); err != nil {
		return err
	}
	return syncDir(string(s.folder))
}
