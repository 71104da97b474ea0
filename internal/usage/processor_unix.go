//go:build unix

package usage

import (
	"syscall"
	"time"
)

// ProcessorTime sums all threads since the process began.
func ProcessorTime() (user, system time.Duration) {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	return time.Duration(usage.Utime.Nano()), time.Duration(usage.Stime.Nano())
}
