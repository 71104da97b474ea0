package dict

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func contents(t *testing.T, d *Dict) map[string]string {
	t.Helper()
	all := map[string]string{}
	for key, value := range d.All() {
		all[string(key)] = string(value)
	}
	if len(all) != d.Len() {
		t.Fatalf("%d distinct entries, but Len is %d", len(all), d.Len())
	}
	return all
}

func TestDictAgreesWithAMap(t *testing.T) {
	forms := map[Form]bool{}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		var d Dict
		if seed%2 == 0 {
			d = WithValues()
		}
		keys, longest, prefix := 1<<random.IntN(12), []int{5, 65, 200}[seed%3], []string{"", "k"}[seed/2%2]
		model, frozenModel := map[string]string{}, map[string]string{}
		var frozen *Dict
		for step := range 3000 {
			key, value := prefix+strconv.Itoa(random.IntN(keys)-keys/2), ""
			if d.hasValues {
				value = strings.Repeat("v", random.IntN(longest))
			}
			want, held := model[key]
			if got, found := d.Get([]byte(key)); found != held || string(got) != want {
				t.Fatalf("seed %d: Get(%s) = %q, %v", seed, key, got, found)
			}
			var wasThere bool
			if random.IntN(3000) < step {
				wasThere = d.Delete([]byte(key))
				delete(model, key)
			} else {
				wasThere, model[key] = !d.Put([]byte(key), []byte(value)), value
			}
			if wasThere != held {
				t.Fatalf("seed %d: a change of %s reported %v", seed, key, wasThere)
			}
			if step == 1500 {
				frozen, frozenModel = d.Freeze(), maps.Clone(model)
			}
		}
		if !maps.Equal(contents(t, &d), model) || frozen != nil && !maps.Equal(contents(t, frozen), frozenModel) {
			t.Fatalf("seed %d: the contents differ", seed)
		}
		forms[d.Form()] = true
	}
	if len(forms) != 3 {
		t.Errorf("only these forms were tried: %v", forms)
	}
}

func TestIntegersStayInNumericOrder(t *testing.T) {
	var d Dict
	for _, key := range strings.Fields("10 -3 9 -20 0 9223372036854775807 -9223372036854775808 -4") {
		d.Put([]byte(key), nil)
	}
	var got []string
	for key := range d.All() {
		got = append(got, string(key))
	}
	if want := strings.Fields("-9223372036854775808 -20 -4 -3 0 9 10 9223372036854775807"); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestSampleIsDistinctAndReachesEveryEntry(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct{ size, n int }{{20, 1}, {20, 20}, {300, 10}, {300, 200}} {
		var d Dict
		for i := range c.size {
			d.Put(fmt.Append(nil, "k", i), nil)
		}
		reached := map[string]bool{}
		for range 30 * c.size / c.n {
			sample := map[string]bool{}
			d.Sample(random, c.n, func(key, _ []byte) { sample[string(key)] = true })
			maps.Copy(reached, sample)
			if len(sample) != c.n {
				t.Fatalf("%+v: %d distinct entries", c, len(sample))
			}
		}
		if len(reached) != c.size {
			t.Errorf("%+v: %d entries were reached", c, len(reached))
		}
	}
}
