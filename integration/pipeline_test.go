package integration

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/ninegrid/ninegrid/internal/resp"
)

// The server reads ahead in a pipeline on large keys. No reply may depend on that, whatever becomes of the keys.
func TestPipelinesAnswerAsSingleCommandsDo(t *testing.T) {
	t.Parallel()
	const population = 70_000
	random := rand.New(rand.NewPCG(1, 1))
	degrees := func(from float64) string { return strconv.FormatFloat(from+random.Float64()/4, 'f', 6, 64) }
	member := func() string { return strconv.Itoa(random.IntN(population)) }
	piped, single := dial(t, startNinegrid(t).Addr), dial(t, startNinegrid(t).Addr)
	for from := 0; from < population; from += 5000 {
		places, fields := []string{"GEOADD", "city"}, []string{"HSET", "names"}
		for id := from; id < from+5000; id++ {
			places = append(places, degrees(104), degrees(30), strconv.Itoa(id))
			fields = append(fields, strconv.Itoa(id), member())
		}
		for _, c := range []*resp.Client{piped, single} {
			mustDo(t, c, places...)
			mustDo(t, c, fields...)
		}
	}
	upsets := [][]string{
		{"RENAME", "city", "town"}, {"RENAME", "names", "city"}, {"SELECT", "1"}, {"GEOUPDATE", "city", "nan", "1", "a"},
		{"SELECT", "0"}, {"RENAME", "city", "names"}, {"RENAME", "town", "city"}, {"GEOUPDATE", "city"}, {"PING"},
	}
	for range 20 {
		commands := make([][]string, 1+random.IntN(3*resp.MaxRun))
		for i := range commands {
			switch kind := random.IntN(10); {
			case kind < 6:
				commands[i] = []string{"GEOUPDATE", "city", degrees(104), degrees(30), member()}
			case kind < 8:
				commands[i] = []string{"NEARBY", "city", degrees(104), degrees(30), "COUNT", "3"}
			default:
				commands[i] = []string{"HINCRBY", "names", member(), "1"}
			}
		}
		at := random.IntN(len(commands))
		for i, upset := range upsets {
			commands = slices.Insert(commands, min(at+3*i, len(commands)), upset)
		}
		for _, command := range commands {
			piped.Send(command...)
		}
		if err := piped.Flush(); err != nil {
			t.Fatal(err)
		}
		for _, command := range commands {
			got, err := piped.Receive()
			if want, wantErr := single.Do(command...); err != nil || wantErr != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%q gave %v (%v) in a pipeline, and %v (%v) alone", command, got, err, want, wantErr)
			}
		}
	}
	if rows := mustDo(t, piped, "NEARBY", "city", degrees(104), degrees(30), "COUNT", "3"); len(rows.Elems) != 3 {
		t.Errorf("the city did not come back: %v", rows)
	}
}
