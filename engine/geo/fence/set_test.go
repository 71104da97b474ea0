package fence

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/ninegrid/ninegrid/engine/store/members"
	"github.com/ninegrid/ninegrid/internal/base/codec"
	"github.com/ninegrid/ninegrid/internal/geometry/sphere"
)

// awkwardPoint is at any scale of distance from a corner or the middle of the grid, where cells of every level meet.
func awkwardPoint(random *rand.Rand) sphere.Point {
	coordinate := func() uint32 { return uint32(random.IntN(2))<<31 + uint32(int32(random.Uint32())>>random.IntN(32)) }
	return sphere.Point{X: coordinate(), Y: coordinate()}
}

func randomDefinition(random *rand.Rand) *Definition {
	length := func() float64 { return math.Pow(10, 9.5*random.Float64()-2) }
	a, b := awkwardPoint(random), awkwardPoint(random)
	a.Y, b.Y = min(a.Y, b.Y), max(a.Y, b.Y)
	forms := []sphere.Form{sphere.ByRadius, sphere.ByBox, sphere.ByCell, sphere.ByBounds, sphere.ByPolygon}
	d := &Definition{Origin: a, Plan: sphere.Plan{
		Form: forms[random.IntN(len(forms))], Radius: length(), Width: length(), Height: length(), Unit: 1,
		Precision: 1 + random.IntN(sphere.MaxPrecision), Rings: random.Int64N(3), SouthWest: a, NorthEast: b,
	}}
	d.HasStream, d.Stream = true, []byte(strconv.Itoa(random.IntN(300)))
	for range 3 {
		lon, lat := awkwardPoint(random).Centre()
		d.Plan.Vertices = append(d.Plan.Vertices, [2]float64{lon, lat})
	}
	return d
}

func checkSet(t *testing.T, set *Set, model map[string]*Fence, random *rand.Rand) {
	for range 300 {
		p := awkwardPoint(random)
		outside := func(f *Fence) bool { return !f.contains(p) }
		got := slices.DeleteFunc(set.AppendAround(nil, p), outside)
		want := slices.DeleteFunc(slices.Collect(set.All()), outside)
		slices.SortFunc(got, (*Fence).Compare)
		if !slices.Equal(got, want) {
			t.Fatalf("%d fences are found at %v, and %d contain it", len(got), p, len(want))
		}
	}
	streams := map[string]bool{}
	for name, f := range model {
		streams[string(f.Stream)] = true
		if set.Get(name) != f {
			t.Fatalf("fence %s is missing", name)
		}
	}
	got, want := slices.Sorted(slices.Values(set.Streams())), slices.Sorted(maps.Keys(streams))
	if set.Len() != len(model) || !slices.Equal(got, want) {
		t.Fatalf("%d fences for %d, with streams %v for %v", set.Len(), len(model), got, want)
	}
}

func TestSetEqualsAScanAsItGrowsAndShrinks(t *testing.T) {
	var set Set
	random, model := rand.New(rand.NewPCG(1, 1)), map[string]*Fence{}
	for _, putsInHundred := range []int{90, 50, 1, 0, 0, 30} {
		for range 4000 {
			name := strconv.Itoa(random.IntN(1000))
			if random.IntN(100) < putsInHundred {
				d := randomDefinition(random)
				if d.Plan.Prepare(3) != nil {
					continue // two vertices coincide, or the ring is ambiguous
				}
				f := New([]byte(name), d)
				set.Put(f)
				model[name] = f
			} else if f := model[name]; f != nil {
				set.Delete(f)
				delete(model, name)
			}
		}
		checkSet(t, &set, model, random)
	}
}

func FuzzRead(f *testing.F) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 12 {
		d := randomDefinition(random)
		d.Filter.WhereBytes([]byte("a"), members.Equal, []byte("x"), []byte("y"))
		d.Filter.WhereNumber([]byte("b"), members.Less, 2)
		var definition, w codec.Writer
		d.encode(&definition)
		f.Add(w.String("name").Bytes(definition.Buf).Buf, false)
		var extended codec.Writer
		randomZone(random, "name", awkwardPoint(random), 1e5).WriteExtended(&extended)
		f.Add(extended.Buf, true)
	}
	f.Fuzz(func(t *testing.T, data []byte, extended bool) {
		var r codec.Reader
		r.Reset(data)
		read, err := Read(&r, extended)
		if err != nil {
			return
		}
		var set Set
		set.Put(read)
		if _, p := read.Plan(); read.HasStream && !read.Follows && read.contains(p) && len(set.AppendAround(nil, p)) != 1 {
			t.Errorf("%+v is not found once at %v", read, p)
		}
		set.Delete(read)
		if set.Size() != 0 || set.watching.levels != 0 || set.places.count != 0 {
			t.Errorf("%+v leaves something behind", read)
		}
	})
}
