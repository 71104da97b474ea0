package persistence

import (
	"encoding/json"
	"errors"
	"strconv"
	"time"
)

const (
	asidePrefix = "set-aside-"
	keptAsides  = 2

	noteFile SmallFile = "note"
)

// An asideNote says what a set-aside folder holds, and why.
type asideNote struct {
	Version  int       `json:"version"`
	Reason   string    `json:"reason"`
	Time     time.Time `json:"time"`
	History  string    `json:"history"`
	Position int64     `json:"position"`
}

func (f folder) aside(number int) folder {
	return folder{f.disk, f.join(asidePrefix + strconv.Itoa(number))}
}

func (f folder) asideTemp() folder { return folder{f.disk, f.join("set-aside" + tempSuffix)} }

// SetAside durably copies the present data into a data folder of its own inside this one, and returns its path. The
// latest two are kept. If the latest holds this very data it is returned, so that retries push out no older one. It
// waits for any running snapshot, and the caller holds no keys.
func (s *Store) SetAside(reason string) (path string, err error) {
	if !s.folder.exists() {
		return "", ErrNoFolder
	}
	s.snapshotMu.Lock()
	defer s.snapshotMu.Unlock()
	if err := s.canSnapshot(); err != nil {
		return "", err
	}
	aside, err := s.setAside(reason)
	if err != nil {
		s.logSnapshotError("cannot set the data aside", err)
		return "", err
	}
	if err := s.folder.pruneAsides(); err != nil {
		s.Logger.Warn("cannot remove older data that was set aside", "error", err)
	}
	return aside.path, nil
}

func (s *Store) setAside(reason string) (folder, error) {
	temp := s.folder.asideTemp()
	if err := s.folder.discard(temp.path); err != nil {
		return folder{}, err
	}
	numbers, err := s.folder.numbered(asidePrefix)
	if err != nil {
		return folder{}, err
	}
	number := nextNumber(numbers)
	if latest := s.folder.aside(number - 1); latest.holds(s.Cut()) {
		return latest, nil
	}
	aside := s.folder.aside(number)
	err = s.fillAside(temp, reason)
	if err == nil {
		err = aside.disk.Rename(temp.path, aside.path)
	}
	if err != nil {
		return folder{}, errors.Join(err, temp.disk.RemoveAll(temp.path))
	}
	if err := s.folder.sync(); err != nil {
		return folder{}, err
	}
	s.update(func(st *state) { st.SetAsides++ })
	s.Logger.Warn("set the data aside", "folder", aside.path, "reason", reason)
	return aside, nil
}

func (s *Store) fillAside(temp folder, reason string) error {
	if err := temp.disk.MkdirAll(temp.path); err != nil {
		return err
	}
	t, _, err := s.snapshotInto(temp, 1)
	if err != nil {
		return err
	}
	note, err := json.Marshal(asideNote{formatVersion, reason, time.UnixMilli(t.savedAt).UTC(), t.History.ID, t.Position})
	if err != nil {
		return err
	}
	if err := writeFile(temp.disk, temp.join(string(noteFile)), append(note, '\n')); err != nil {
		return err
	}
	return temp.sync()
}

// holds reports that a set-aside folder is known to hold the data at a cut.
func (f folder) holds(cut Cut) bool {
	var note asideNote
	content, _, _ := f.loadFile(noteFile)
	_, err := f.disk.Size(f.snapshot())
	return err == nil && json.Unmarshal(content, &note) == nil &&
		note.History == cut.History.ID && note.Position == cut.Position
}

// pruneAsides removes the older set-aside folders, each atomically.
func (f folder) pruneAsides() error {
	numbers, err := f.numbered(asidePrefix)
	if err != nil {
		return err
	}
	for _, number := range numbers[:max(0, len(numbers)-keptAsides)] {
		if err := f.disk.Rename(f.aside(number).path, f.asideTemp().path); err != nil {
			return err
		}
		if err := f.discard(f.asideTemp().path); err != nil {
			return err
		}
	}
	return nil
}
