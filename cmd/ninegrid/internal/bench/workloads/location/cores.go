package location

import (
	"fmt"
	"strconv"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
)

// coresSuite is City on a server that may run Go code on only so many cores at once.
func coresSuite(name string, cores int) harness.Suite {
	load := func(t *harness.Trial) (*population, error) {
		t.Server.Env = []string{"GOMAXPROCS=" + strconv.Itoa(cores)}
		if err := t.Restart(); err != nil {
			return nil, err
		}
		return loadCity(1)(t)
	}
	limited := func(base string, run func(*population, *harness.Trial) (report.Figures, error)) harness.Workload[*population] {
		return harness.Workload[*population]{Name: base + "-" + name, About: fmt.Sprintf("%s with GOMAXPROCS=%d", base, cores),
			Run: run, NeedsProcess: true, NinegridOnly: true}
	}
	return harness.Dataset[*population]{Name: name, Load: load, Workloads: []harness.Workload[*population]{
		limited("nearest50", (*population).nearest50), limited("update", (*population).update),
	}}
}
