package rollup

import (
	"fmt"
	"testing"
)

func TestAFrozenPlanIgnoresAmountsAddedWhileItRuns(t *testing.T) {
	const groups = 3000
	settings := DefaultSettings()
	settings.Dims = []string{"user"}
	schema, err := NewSchema(settings)
	if err != nil {
		t.Fatal(err)
	}
	s := new(Stat)
	s.Create(nil, schema)
	addToEach := func(at int64) {
		for id := range groups {
			if err := s.Add(nil, 0, at, 1, [][]byte{fmt.Append(nil, id)}, groups); err != nil {
				t.Error(err)
			}
		}
	}
	addToEach(0)
	plan, err := s.Plan(0, Query{To: MaxTime, By: Day})
	if err != nil || plan.Cells() != groups {
		t.Fatalf("the plan reads %d cells, want %d: %v", plan.Cells(), groups, err)
	}
	plan.Freeze()
	addToEach(1)
	done := make(chan []Row)
	go func() { done <- plan.Rows() }()
	addToEach(40 * dayMillis)
	if rows := <-done; len(rows) != 1 || rows[0].Count != groups {
		t.Errorf("the rows are %v, want one of %d amounts", rows, groups)
	}
}
