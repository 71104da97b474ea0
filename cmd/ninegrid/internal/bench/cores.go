package bench

import (
	"fmt"
	"strconv"
)

// coresSuite is City on a server that may run Go code on only so many cores at once.
func coresSuite(name string, cores int) suite {
	load := func(t *turn) (*population, error) {
		t.server.Env = []string{"GOMAXPROCS=" + strconv.Itoa(cores)}
		if err := t.restart(); err != nil {
			return nil, err
		}
		return loadCity(1)(t)
	}
	limited := func(base string, run func(*population, *turn) (figures, error)) workload[*population] {
		return workload[*population]{name: base + "-" + name, about: fmt.Sprintf("%s with GOMAXPROCS=%d", base, cores),
			run: run, needsProcess: true, ninegridOnly: true}
	}
	return dataset[*population]{name: name, load: load, workloads: []workload[*population]{
		limited("nearest50", (*population).nearest50), limited("update", (*population).update),
	}}
}
