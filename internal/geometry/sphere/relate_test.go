package sphere

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

var rounds = flag.Int("rounds", 1, "multiplies the cases of the comparisons with brute force")

func TestMeetingAndLyingWithinAgreeWithBruteForce(t *testing.T) {
	random, outcomes := rand.New(rand.NewPCG(4, 4)), map[[2]bool]int{}
	for range 400 * *rounds {
		at, a, b := randomSite(random), latticeFigure(random, 1+random.IntN(5)/4), latticeFigure(random, 1+random.IntN(4))
		// A pole is one point, so a figure that has any of its row has all of it.
		holds := func(f figure, p xy) bool {
			atPole := math.Abs(at.place(p)[1]) > 90-1e-12
			return f.holds(p) || atPole && slices.ContainsFunc(f.edges(), func(e [2]xy) bool {
				return math.Abs(e[0][1]-p[1]) < 1e-9 || math.Abs(e[1][1]-p[1]) < 1e-9
			})
		}
		meets, within := false, true
		for _, p := range witnesses(slices.Concat(a.edges(), b.edges())) {
			if holds(a, p) {
				inBoth := holds(b, p)
				meets, within = meets || inBoth, within && inBoth
			}
		}
		outcomes[[2]bool{meets, within}]++
		first, second := a.mapped(at.place).shape(t, 0), b.mapped(at.place).shape(t, 0)
		if first.Meets(second) != meets || second.Meets(first) != meets || first.Within(second) != within {
			t.Fatalf("%v and %v at %v: want meets %v and within %v, got %v, %v and %v",
				a, b, at, meets, within, first.Meets(second), second.Meets(first), first.Within(second))
		}
		if !second.Within(second) {
			t.Fatalf("%v at %v is not within itself", b, at)
		}
	}
	if len(outcomes) != 3 || min(outcomes[[2]bool{}], outcomes[[2]bool{true, true}]) < 25 {
		t.Errorf("the cases are too alike: %v", outcomes)
	}
}

// near returns a point around a figure's edge, at any distance from a centimetre to the other side of the globe.
func near(random *rand.Rand, f figure) xy {
	edges := f.edges()
	e := edges[random.IntN(len(edges))]
	p, reach := between(e[0], e[1], max(0, min(1.4*random.Float64()-0.2, 1))), math.Pow(10, 9.3*random.Float64()-7)
	return stored(xy{p[0] + reach*(2*random.Float64()-1), max(-90, min(p[1]+reach*(random.Float64()-0.5), 90))})
}

// nearEnough is well inside the promised centimetre or ten-thousandth.
func nearEnough(got, want float64) bool { return math.Abs(got-want) <= max(0.01, want*1e-5) }

func TestDistancesAgreeWithBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for range 150 * *rounds {
		f := latticeFigure(random, 1+random.IntN(3)).mapped(randomSite(random).place)
		bare, rounded := f.shape(t, 0), f.mapped(stored)
		for range 12 {
			p := near(random, f)
			origin, want := From(pointOf(p)), rounded.metresFrom(p)
			if got := Metres(bare.Distance(&origin, 2)); !nearEnough(got, want) && want > 2*touching {
				t.Fatalf("from %v to %v: got %v m, want %v", p, f, got, want)
			}
			buffer := want * 2 * random.Float64()
			s := f.shape(t, buffer)
			if got := Metres(s.Distance(&origin, 2)); got > 0 && !nearEnough(got+buffer, want) ||
				(got == 0) != s.Contains(origin.Point) || (got == 0) != (want < buffer) && math.Abs(want-buffer) > 2*touching+want*1e-5 {
				t.Fatalf("from %v to %v with a buffer of %v: got %v m, want %v less that", p, f, buffer, got, want)
			}
			for range 8 {
				checkVerdicts(t, random, s, rectNear(random, origin.Point, min(1+want/Radius/radiansPerY, steps/2)), origin.Point)
			}
		}
	}
}

func TestBuffersMeetAtTheDistanceBetweenTheirGeometries(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	for cases := 0; cases < 40**rounds; {
		at := randomSite(random)
		a, b := latticeFigure(random, 1), latticeFigure(random, 1)
		if cases%3 == 0 { // long edges that run side by side
			gap := math.Pow(10, -3*random.Float64())
			a.polygons, a.lines = nil, [][]xy{{latticePoint(random), latticePoint(random)}}
			b = a.mapped(func(p xy) xy { return xy{p[0] + gap*(1+random.Float64()/9), p[1]} })
		}
		if slices.ContainsFunc(witnesses(slices.Concat(a.edges(), b.edges())), func(p xy) bool { return a.holds(p) && b.holds(p) }) {
			continue
		}
		cases++
		a, b = a.mapped(at.place), b.mapped(at.place)
		gap, target := math.Inf(1), b.mapped(stored)
		for _, e := range a.mapped(stored).edges() {
			least, _ := minimise(24, 40, func(t float64) float64 { return target.metresFrom(between(e[0], e[1], t)) })
			gap = min(gap, least)
		}
		share, doubt := []float64{0, 1, random.Float64()}[random.IntN(3)], 3*touching+gap*1e-4
		for _, sum := range []float64{gap - doubt, gap + doubt} {
			if sum >= 0 && a.shape(t, sum*share).Meets(b.shape(t, sum*(1-share))) != (sum > gap) {
				t.Fatalf("%v and %v are %v m apart, and the answer for buffers of %v in all is wrong", a, b, gap, sum)
			}
		}
	}
}

// The buffer that the outer figure needs is the distance to the inner shape's farthest point, which samples bound from
// both sides.
func TestBuffersHoldWhatIsNearEnough(t *testing.T) {
	const perCell = 3
	random := rand.New(rand.NewPCG(7, 7))
	for range 8 * *rounds {
		at := randomSite(random)
		a, b := latticeFigure(random, 1).mapped(at.place), latticeFigure(random, 1+random.IntN(2)).mapped(at.place)
		spacing := (at.dx*greatestCos(pointOf(at.place(xy{0, -1})).Y, pointOf(at.place(xy{0, lattice + 1})).Y) + at.dy) /
			perCell / 2 * math.Pi / 180 * Radius
		buffer := float64(random.IntN(2)) * random.Float64() * at.dy * math.Pi / 180 * Radius
		var atLeast, atMost float64
		for i := range (lattice*perCell + 1) * (lattice*perCell + 1) {
			p := at.place(xy{float64(i/(lattice*perCell+1)) / perCell, float64(i%(lattice*perCell+1)) / perCell})
			if outside := a.metresFrom(p); outside <= spacing {
				needed := b.metresFrom(p)
				atMost = max(atMost, needed+spacing+buffer)
				if outside <= buffer+1e-3 {
					atLeast = max(atLeast, needed)
				}
			}
		}
		inner := a.shape(t, buffer)
		if !inner.Within(b.shape(t, atMost)) || atLeast > 1 && inner.Within(b.shape(t, atLeast*(1-2e-4)-0.1)) {
			t.Fatalf("%v with %v m needs from %v to %v m around %v", a, buffer, atLeast, atMost, b)
		}
		if wider := a.shape(t, buffer*1.001+1); !inner.Within(wider) || wider.Within(inner) {
			t.Fatalf("%v with %v m is not just inside a wider buffer", a, buffer)
		}
	}
}

func TestABufferRoundALoopHasAHole(t *testing.T) {
	ring := boxRing(179.99, 50, 180.01, 50.01)
	block, road := figure{polygons: [][][]xy{{ring}}}.shape(t, 0), figure{lines: [][]xy{ring}}
	halfway := metresBetween(xy{0, 50}, xy{0, 50.005})
	if block.Within(road.shape(t, halfway-0.5)) || !block.Within(road.shape(t, halfway+0.1)) {
		t.Error("the middle of the block does not decide")
	}
}

// Circles, boxes and rectangles have their own Contains, so points on a rim show how far away each is.
func TestEveryKindOfShapeIsMeasuredAndRelated(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	for range 24 * *rounds {
		at := randomSite(random)
		centre, size := stored(at.place(xy{3, 3})), at.dy*math.Pi/180*Radius*(0.5+random.Float64())
		middle := pointOf(centre)
		s := []Shape{
			Circle(middle, size, 1), Box(middle, 2*size, size), Cells(middle, 2+random.IntN(5), 1),
			Bounds(pointOf(at.place(xy{1, 2})), pointOf(at.place(xy{4, 6}))),
		}[random.IntN(4)]
		p := stored(at.place(xy{10*random.Float64() - 2, lattice * random.Float64()}))
		origin := From(pointOf(p))
		metres := Metres(s.Distance(&origin, 2))
		if (metres == 0) != s.Contains(origin.Point) {
			t.Fatalf("%+v is %v m from %v", s, metres, p)
		}
		// No point of the shape is nearer, and some point is hardly further.
		nearest := math.Inf(1)
		for i := range 3600 {
			on := place{float64(origin.X), float64(origin.Y)}.travel(float64(i)*math.Pi/1800, metres*0.9999-0.03)
			if metres > 0.03 && s.Contains(pointAt(on.position())) {
				t.Fatalf("%+v is nearer to %v than %v m", s, p, metres)
			}
			on = place{float64(origin.X), float64(origin.Y)}.travel(float64(i)*math.Pi/1800, metres*1.002+0.03)
			if s.Contains(pointAt(on.position())) {
				nearest = metres
			}
		}
		reaching, short := Circle(origin.Point, metres*1.0001+0.02, 1), Circle(origin.Point, max(0, metres*0.9999-0.03), 1)
		if metres > 0 && metres < 20*size/100 && nearest != metres || !s.Meets(&reaching) || metres > 0.03 && short.Meets(&s) {
			t.Fatalf("%+v is further from %v than %v m", s, p, metres)
		}
		wider := s.Widened(size / 100)
		if !s.Within(&s) || !s.Within(&wider) || wider.Within(&s) || !s.Within(&Shape{}) || new(Shape).Within(&s) {
			t.Fatalf("%+v does not lie just within itself", s)
		}
	}
}

func TestRoutesMeasureToAndAlongTheLine(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 9))
	var to, along Route
	for range 60 * *rounds {
		at, line := randomSite(random), make([]xy, 2+random.IntN(20))
		for i := range line {
			line[i] = stored(at.place(xy{lattice * random.Float64(), lattice * random.Float64()}))
		}
		f, buffer := figure{lines: [][]xy{line}}, at.dy*1e5*math.Pow(10, -3*random.Float64())
		s, edges := f.shape(t, buffer), f.edges()
		to.Reset(s, false)
		along.Reset(s, true)
		lengthOf := func(e [2]xy, share float64) (metres float64) {
			const pieces = 400
			for i := range pieces {
				metres += metresBetween(between(e[0], e[1], share*float64(i)/pieces), between(e[0], e[1], share*float64(i+1)/pieces))
			}
			return metres
		}
		for range 8 {
			p := near(random, f)
			point, want, index, share := pointOf(p), math.Inf(1), 0, 0.0
			for i, e := range edges {
				if metres, t := metresToEdge(p, e); metres < want {
					want, index, share = metres, i, t
				}
			}
			around := rectNear(random, point, buffer*100)
			to.Focus(Rect{MinX: min(around.MinX, point.X), MinY: min(around.MinY, point.Y),
				MaxX: max(around.MaxX, point.X), MaxY: max(around.MaxY, point.Y)})
			got, inside := to.Measure(point)
			if inside != s.Contains(point) || inside && !nearEnough(Metres(got), want) {
				t.Fatalf("%v is %v m from %v, not %v (inside: %v)", p, want, line, Metres(got), inside)
			}
			if !inside {
				continue
			}
			want = lengthOf(edges[index], share)
			for _, e := range edges[:index] {
				want += lengthOf(e, 1)
			}
			got, _ = along.Measure(point)
			if metres := Metres(got) * along.Shrinkage(); math.Abs(metres-want) > max(0.02, want*1e-4) {
				t.Fatalf("%v is %v m along %v, not %v", p, want, line, metres)
			}
		}
	}
}
