package bench

import (
	"cmp"

	"github.com/shirou/gopsutil/v4/process"
)

func (t *turn) process() *process.Process { return &process.Process{Pid: int32(t.server.PID())} }

// cpu returns the seconds of CPU that the server and its finished children have used. ninegrid has no children, so
// the operating system can be asked in its place.
func (t *turn) cpu() (float64, error) {
	if t.server != nil && t.native {
		return t.processCPU(t.server.PID())
	}
	return t.info("cpu", "used_cpu_user", "used_cpu_sys", "used_cpu_user_children", "used_cpu_sys_children")
}

func (t *turn) processCPU(pid int) (float64, error) {
	times, err := (&process.Process{Pid: int32(pid)}).TimesWithContext(t.ctx)
	if err != nil {
		return 0, err
	}
	return times.User + times.System, nil
}

// cpuOf returns the seconds of CPU that the server spends on some work, and on the saving which that sets off.
func (t *turn) cpuOf(work func() error) (_ float64, err error) {
	awaitProfiles := t.startProfiles()
	defer func() { err = cmp.Or(err, awaitProfiles()) }()
	before, err := t.cpu()
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	if err := t.settle(); err != nil {
		return 0, err
	}
	after, err := t.cpu()
	return after - before, err
}

// resident returns the server's resident bytes, from the operating system if the process is ours.
func (t *turn) resident() (float64, error) {
	if t.server == nil {
		return t.info("memory", "used_memory_rss")
	}
	memory, err := t.process().MemoryInfoWithContext(t.ctx)
	if err != nil {
		return 0, err
	}
	return float64(memory.RSS), nil
}

// residentEach is the figure of a memory workload.
func (t *turn) residentEach(what string, count int) (figures, error) {
	resident, err := t.resident()
	return figures{{"a " + what, byteCount, resident / float64(count)}}, err
}
