package persistence

import (
	"encoding/json"
	"fmt"
)

// A Role is a node's place in replication. Its addresses are host:port, or empty for none.
type Role struct {
	Primary string `json:"primary"`
	// Configured is the replicaof setting at the time of the start. If the setting is different at a later start, it
	// wins over Primary.
	Configured string `json:"configured"`
}

type roleFile struct {
	Version int `json:"version"`
	Role
}

// LoadRole returns what SaveRole last wrote, if anything.
func (s *Store) LoadRole() (_ Role, found bool, err error) { return s.folder.loadRole() }

func (f folder) loadRole() (_ Role, found bool, err error) {
	content, found, err := f.loadFile(RoleFile)
	if !found {
		return Role{}, false, err
	}
	var file roleFile
	err = json.Unmarshal(content, &file)
	if err == nil && file.Version > formatVersion {
		err = fmt.Errorf("%w: the file has format version %d", ErrNewerFormat, file.Version)
	}
	if err != nil {
		return Role{}, false, &FileError{Path: f.join(string(RoleFile)), Err: err}
	}
	return file.Role, true, nil
}

// SaveRole keeps a role durably, if there is a folder.
func (s *Store) SaveRole(role Role) error {
	content, err := json.Marshal(roleFile{formatVersion, role})
	if err != nil {
		return err
	}
	return s.SaveFile(RoleFile, append(content, '\n'))
}
