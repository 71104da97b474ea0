// Package peer runs servers as child processes on loopback, for the benchmark and the integration tests: ninegrid
// itself, and the releases of Redis and Valkey that it is compared with.
package peer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Release names a peer and the folder that it is installed in.
type Release string

// Redis72 is the reference for replies, and Redis62 the oldest to move from. The other two are the peers for speed.
const (
	Redis62  Release = "redis-6.2.6"
	Redis72  Release = "redis-7.2.8"
	Redis88  Release = "redis-8.8.0"
	Valkey91 Release = "valkey-9.1.0"
)

// Root returns the folder that holds one folder for each release.
func Root() (string, error) {
	if root := os.Getenv("NINEGRID_PEERS"); root != "" {
		return filepath.Abs(root)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("set NINEGRID_PEERS: %w", err)
	}
	return filepath.Join(cache, "ninegrid-peers"), nil
}

// Find returns the path of one of a release's programs: "server", "cli", "benchmark" or "sentinel".
func (r Release) Find(program string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	product, _, _ := strings.Cut(string(r), "-")
	path, err := exec.LookPath(filepath.Join(root, string(r), "bin", product+"-"+program))
	if err != nil {
		return "", fmt.Errorf("%s is not installed: %w", r, err)
	}
	return path, nil
}
