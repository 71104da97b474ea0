package host

import (
	"errors"
	"time"
)

// Storage is the data folder behind an Instance. Only Save waits, and its caller holds no keys.
type Storage interface {
	Save() error
	// SaveInBackground and Compact return ErrSnapshotRunning while an earlier request of theirs is unfinished.
	SaveInBackground() error
	Compact() error
	Status() StorageStatus
}

// ErrSnapshotRunning is described at Storage.
var ErrSnapshotRunning = errors.New("a snapshot is already under way")

// StorageStatus is what INFO persistence shows. Times that are numbers are Unix milliseconds.
type StorageStatus struct {
	LoadStart, LoadedBytes, LoadTotal int64
	KeysLoaded                        int

	Logging, LogFailing bool
	// LogBytes and Changes are counted from the last snapshot.
	LogBytes, Changes, PendingBytes int64

	Saving, Compacting, SaveFailed bool
	SaveStart                      time.Time     // zero unless a snapshot is being written
	SaveTook                       time.Duration // zero before the first
	LastSave, SnapshotBytes        int64
	Saves, Compactions             int64
}
