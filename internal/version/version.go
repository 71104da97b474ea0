// Package version says which ninegrid is running.
package version

import "runtime/debug"

// Redis is the release whose commands and replies ninegrid follows. Clients choose their features by it.
const Redis = "7.2.8"

const module = "github.com/ninegrid/ninegrid"

// String returns the module's version as the Go tool recorded it, also inside another program.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
