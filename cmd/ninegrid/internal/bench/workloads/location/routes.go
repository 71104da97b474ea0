package location

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	routeVertices = 500
	routeCount    = 64
	// A route has a vertex every routeStep metres, and its members are within routeRadius metres.
	routeStep, routeRadius = 25, 25

	// Half of the live fences follow a driver and half are viewports. Each holds about ten drivers.
	liveFences                 = 10_000
	followRadius, viewportSide = 28, 50
)

func routesSuite() harness.Suite {
	return harness.Dataset[*fleet]{Name: "routes", Load: loadFleet(1, true), Workloads: []harness.Workload[*fleet]{
		{Name: "route", About: "the fleet's drivers within 25 m of a route of 500 vertices, beside a circle with as many",
			Run: (*fleet).nearRoute, NinegridOnly: true},
		{Name: "following", About: "fleet-update with 5,000 following fences and 5,000 viewports, beside it without them",
			Run: (*fleet).updateAmongLiveFences, NinegridOnly: true},
		{Name: "among-zones", About: "fleet-update inside 10,000 zones without a stream, beside it without them",
			Run: (*fleet).updateAmongZones, NinegridOnly: true},
	}}
}

// routeFrom drives along gently bending streets, with a turn about every 500 m, and turns back at the city's edge.
func routeFrom(t *harness.Trial, start place) []place {
	rng, route, side := t.Random(), []place{start}, math.Sqrt(t.Scale)
	for heading := 2 * math.Pi * rng.Float64(); len(route) < routeVertices; {
		heading += 0.05 * rng.NormFloat64()
		if rng.IntN(20) == 0 {
			heading += math.Pi * (float64(rng.IntN(2)) - 0.5)
		}
		next := route[len(route)-1].shifted(routeStep*math.Sin(heading), routeStep*math.Cos(heading))
		if east, north := float64(next.lon-cityWest), float64(next.lat-citySouth); min(east, north) >= 0 &&
			east <= (cityEast-cityWest)*side && north <= (cityNorth-citySouth)*side {
			route = append(route, next)
		}
	}
	return route
}

func (f *fleet) nearRoute(t *harness.Trial) (report.Figures, error) {
	routes, queries := map[place][]place{}, []query(nil)
	for _, origin := range f.origins[:min(routeCount, len(f.origins))] {
		routes[origin] = routeFrom(t, origin)
		request := harness.CommandPrefix(2*routeVertices+4, "NEARBY", usersKey, "BYPATH", strconv.Itoa(routeVertices))
		for _, p := range routes[origin] {
			request = p.append(request)
		}
		request = harness.AppendStrings(request, metres(routeRadius), "m", "WITHDIST", "WITHCOORD")
		queries = append(queries, query{question{origin: origin}, request})
	}
	route, err := measureQueries(t, queries, 2, 1, func(q query, answer resp.Value) error {
		return f.checkRoute(routes[q.origin], answer.Elems)
	})
	if err != nil {
		return nil, err
	}
	profile := t.ProfileName // only the route is profiled
	t.ProfileName = ""
	defer func() { t.ProfileName = profile }()
	rows := int(figureIn(route, "rows"))
	radius := math.Round(math.Sqrt(float64(rows) * squareMetresEach() / math.Pi))
	circles := f.queries(func(origin place) query {
		return f.nearby(question{origin: origin, radius: radius}, "BYRADIUS", metres(radius), "m")
	})
	circle, err := measureQueries(t, circles[:len(queries)], 2, 1, func(q query, answer resp.Value) error { return f.verify(t, q, answer) })
	return append(route, report.Figure{
		Name: "the CPU of a circle, row for row", Unit: report.Multiple, Value: figureIn(route, cpuEachRow) / figureIn(circle, cpuEachRow),
	}), err
}

func squareMetresEach() float64 {
	return (cityEast - cityWest) * math.Cos(citySouth*microdegree) * (cityNorth - citySouth) * metresEachMicro * metresEachMicro / cityUsers
}

func figureIn(figures report.Figures, name string) float64 {
	for _, f := range figures {
		if f.Name == name {
			return f.Value
		}
	}
	return math.NaN()
}

func (f *fleet) checkRoute(route []place, rows []resp.Value) error {
	returned, farthest := map[int]bool{}, 0.0
	for _, row := range rows {
		id := f.idOf(row.Elems[0].Text)
		given, err := strconv.ParseFloat(row.Elems[1].Text, 64)
		if err != nil || id < 0 || returned[id] || given < farthest || given > routeRadius ||
			math.Abs(given-f.crowd[id].metresToLine(route)) > ninegridSlack {
			return fmt.Errorf("wrong answer: the row %v is unknown, repeated, out of order or not that far from the route", row)
		}
		returned[id], farthest = true, given
	}
	// Cells of about 50 m around the vertices hold every member that can be near.
	const cellSide = 512
	near := map[place]bool{}
	for _, p := range route {
		for i := range int32(9) {
			near[place{p.lon/cellSide + i%3 - 1, p.lat/cellSide + i/3 - 1}] = true
		}
	}
	for id, p := range f.crowd {
		if near[place{p.lon / cellSide, p.lat / cellSide}] && !returned[id] && p.metresToLine(route) < routeRadius-ninegridSlack {
			return fmt.Errorf("wrong answer: member %d is missing from the route", id)
		}
	}
	return nil
}

// updateAmongLiveFences leaves the key without fences, as it found it. The even fences follow the driver of their number,
// and the odd ones are viewports around that driver's home, which report every move.
func (f *fleet) updateAmongLiveFences(t *harness.Trial) (report.Figures, error) {
	profile := t.ProfileName // only the run with fences is profiled
	t.ProfileName = ""
	unfenced, err := f.update(t)
	t.ProfileName = profile
	if err != nil {
		return nil, err
	}
	count := min(t.Scaled(liveFences), len(f.drivers))
	anchorOf := func(i int) int { return i * (len(f.drivers) / count) } // so that every connection moves some
	corners := func(i int) (place, place) {
		home := f.drivers[anchorOf(i)].home
		return home.shifted(-viewportSide/2, -viewportSide/2), home.shifted(viewportSide/2, viewportSide/2)
	}
	if err := forEachFence(t, count, func(out []byte, i int) []byte {
		if i%2 == 0 {
			return resp.AppendCommand(out, "FENCE.SET", usersKey, strconv.Itoa(i), "FROMMEMBER", string(f.drivers[anchorOf(i)].name[:]),
				"BYRADIUS", metres(followRadius), "m", "STREAM", eventsKey)
		}
		southWest, northEast := corners(i)
		out = append(out, harness.CommandPrefix(7, "FENCE.SET", usersKey, strconv.Itoa(i), "BYBOUNDS")...)
		return harness.AppendStrings(northEast.append(southWest.append(out)), "STREAM", eventsKey, "MOVES")
	}); err != nil {
		return nil, err
	}
	entries, err := t.Do("XLEN", eventsKey) // of the drivers over whom the fences were set
	if err != nil {
		return nil, err
	}
	done, err := t.ClosedLoop(f.rounds(t, 8, 128, 0))
	if err != nil {
		return nil, err
	}
	events, err := readEvents(t)
	for i := 0; i < min(count, fencesChecked) && err == nil; i++ {
		var ids []string
		for name := range events.inside[strconv.Itoa(i)] {
			ids = append(ids, strconv.Itoa(f.idOf(name)))
		}
		if i%2 == 0 {
			others := func(id int) bool { return id != anchorOf(i) }
			err = f.check(question{origin: f.crowd[anchorOf(i)], radius: followRadius, among: others}, ids, ninegridSlack)
		} else {
			southWest, northEast := corners(i)
			err = f.checkBounds(southWest, northEast, ids)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("wrong events: %w", err)
	}
	return append(done.Figures(),
		report.Figure{Name: "of the rate without fences", Unit: report.Multiple, Value: done.Rate() / unfenced[0].Value},
		report.Figure{Name: "events a move", Unit: report.Plain, Value: float64(events.count-int(entries.Int)) / float64(done.Operations)},
	), cmp.Or(removeFences(t, count), t.Expect(1, "DEL", eventsKey), f.audit(t))
}

// updateAmongZones leaves the key without zones, as it found it. Each is a kilometre's circle around a driver's home.
func (f *fleet) updateAmongZones(t *harness.Trial) (report.Figures, error) {
	without, err := f.update(t)
	if err != nil {
		return nil, err
	}
	count := min(t.Scaled(liveFences), len(f.drivers))
	if err := forEachFence(t, count, func(out []byte, i int) []byte {
		out = append(out, harness.CommandPrefix(5, "FENCE.SET", usersKey, strconv.Itoa(i), "FROMLONLAT")...)
		return harness.AppendStrings(f.drivers[i].home.append(out), "BYRADIUS", "1", "km")
	}); err != nil {
		return nil, err
	}
	with, err := f.update(t)
	if err != nil {
		return nil, err
	}
	share := report.Figure{Name: "of the rate without zones", Unit: report.Multiple, Value: with[0].Value / without[0].Value}
	return append(with, share), removeFences(t, count)
}

func (c crowd) checkBounds(southWest, northEast place, ids []string) error {
	want := map[string]bool{}
	for id, p := range c {
		if southWest.lon <= p.lon && p.lon <= northEast.lon && southWest.lat <= p.lat && p.lat <= northEast.lat {
			want[strconv.Itoa(id)] = true
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(ids)), slices.Sorted(maps.Keys(want))) {
		return fmt.Errorf("%v are in the viewport at %v, not %v", want, southWest, ids)
	}
	return nil
}
