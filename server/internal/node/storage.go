package node

import (
	"context"
	"errors"
	"log/slog"

	"github.com/ninegrid/ninegrid/commands"
	"github.com/ninegrid/ninegrid/engine"
)

// storage keeps the data in memory only.
type storage struct{}

func openStorage(*commands.Instance, *engine.Keyspace, *slog.Logger) (*storage, error) {
	return &storage{}, nil
}

func (*storage) load(context.Context) error        { return nil }
func (*storage) await(bool, <-chan struct{}) error { return nil }
func (*storage) reconfigure()                      {}
func (*storage) savesAtShutdown() bool             { return false }
func (*storage) save() error                       { return errors.New("this server keeps no files") }
func (*storage) close() error                      { return nil }
