//go:build !linux

package node

import "errors"

// A directSocket is Linux's short cut past net.Conn.
type directSocket struct{}

func (*directSocket) attach(*conn) {}
func (*directSocket) usable() bool { return false }
func (*directSocket) pump() error  { return errors.ErrUnsupported }
