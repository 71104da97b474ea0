package harness

import (
	"cmp"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
)

func (t *Trial) process() *process.Process { return &process.Process{Pid: int32(t.Server.PID())} }

// CPU returns the seconds of CPU that the server and its finished children have used. ninegrid has no children, so
// the operating system can be asked in its place.
func (t *Trial) CPU() (float64, error) {
	if t.Server != nil && t.IsNinegrid {
		return t.processCPU(t.Server.PID())
	}
	return t.Info("cpu", "used_cpu_user", "used_cpu_sys", "used_cpu_user_children", "used_cpu_sys_children")
}

func (t *Trial) processCPU(pid int) (float64, error) {
	times, err := (&process.Process{Pid: int32(pid)}).TimesWithContext(t.Ctx)
	if err != nil {
		return 0, err
	}
	return times.User + times.System, nil
}

// CPUOf returns the seconds of CPU that the server spends on some work, and on the saving which that sets off.
func (t *Trial) CPUOf(work func() error) (_ float64, err error) {
	awaitProfiles := t.startProfiles()
	defer func() { err = cmp.Or(err, awaitProfiles()) }()
	before, err := t.CPU()
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	if err := t.AwaitIdle(); err != nil {
		return 0, err
	}
	after, err := t.CPU()
	return after - before, err
}

// Resident returns the server's resident bytes, from the operating system if the process is ours.
func (t *Trial) Resident() (float64, error) {
	if t.Server == nil {
		return t.Info("memory", "used_memory_rss")
	}
	memory, err := t.process().MemoryInfoWithContext(t.Ctx)
	if err != nil {
		return 0, err
	}
	return float64(memory.RSS), nil
}

// ResidentEach is the figure of a memory workload.
func (t *Trial) ResidentEach(what string, count int) (report.Figures, error) {
	resident, err := t.Resident()
	return report.Figures{{Name: "a " + what, Unit: report.ByteCount, Value: resident / float64(count)}}, err
}
