package usage

import (
	"syscall"
	"time"
)

// ProcessorTime sums all threads since the process began.
func ProcessorTime() (user, system time.Duration) {
	var usage syscall.Rusage
	self, _ := syscall.GetCurrentProcess() // neither call fails for the process itself
	_ = syscall.GetProcessTimes(self, &usage.CreationTime, &usage.ExitTime, &usage.KernelTime, &usage.UserTime)
	return span(usage.UserTime), span(usage.KernelTime)
}

func span(t syscall.Filetime) time.Duration {
	return (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)) * 100 * time.Nanosecond
}
