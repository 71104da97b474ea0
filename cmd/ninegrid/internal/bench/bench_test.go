package bench

import (
	"testing"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
)

func TestWorkloadNamesAreUnique(t *testing.T) {
	datasetOf := make(map[string]string)
	for _, w := range harness.List(Suites()) {
		if other, taken := datasetOf[w.Name]; taken {
			t.Errorf("%s is in both %s and %s", w.Name, other, w.Dataset)
		}
		datasetOf[w.Name] = w.Dataset
	}
}
