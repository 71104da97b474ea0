package node

import (
	"fmt"

	"github.com/ninegrid/ninegrid/persistence"
)

// restoreUsers must be called after the storage is opened and before clients are accepted.
func (n *Node) restoreUsers() error {
	if n.Instance.Settings().Dir == "" {
		return nil
	}
	store := n.storage.store
	saved, found, err := store.LoadFile(persistence.UsersFile)
	if err != nil {
		return err
	}
	if found && saved == nil {
		saved = []byte{}
	}
	err = n.Instance.RestoreUsers(saved, func(content []byte) error { return store.SaveFile(persistence.UsersFile, content) })
	if err != nil {
		return fmt.Errorf("%s: %w; without this file, the users are those of the configuration",
			store.FilePath(persistence.UsersFile), err)
	}
	return nil
}
