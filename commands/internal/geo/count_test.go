package geo_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/mmcloughlin/geohash"
	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
	"github.com/ninegrid/ninegrid/commands/internal/geotest"
	"github.com/ninegrid/ninegrid/internal/resp"
)

type countedMember struct {
	name        string
	at          geotest.LonLat // as stored
	kind, score string         // empty if missing
	age         int64          // -1 without a report time
}

// A census is members in a square degree, and the ways to choose some of them.
type census struct {
	*rand.Rand
	live []countedMember
}

func newCensus(c *commandtest.Client, seed uint64, count int) *census {
	w := &census{Rand: rand.New(rand.NewPCG(seed, 1))}
	scores := []string{"", "n/a", "-3", "0", "2.5", "7", "7.0", "inf", "-inf",
		"1790000000123456001", "1790000000123456002", "-9223372036854775807", "-9223372036854775808", "18446744073709551615"}
	for id := range count {
		at := w.place()
		m := countedMember{geotest.UUIDOf(id), at.Stored(), []string{"", "car", "van", "bike"}[w.IntN(4)], scores[w.IntN(len(scores))], -1}
		line := fmt.Sprint("GEOUPDATE k ", at, " ", m.name)
		if w.IntN(3) > 0 {
			m.age = 2 + w.Int64N(100)
			line += fmt.Sprint(" TS ", commandtest.Epoch+2-m.age)
		}
		c.Run(line)
		for field, value := range map[string]string{"kind": m.kind, "score": m.score} {
			if value != "" {
				c.Do("GEOFSET", "k", m.name, field, value)
			}
		}
		if id > 0 && w.IntN(50) == 0 {
			c.Run(fmt.Sprint("GEOUPDATE k ", at, " ", m.name, " PX 1"))
		} else {
			w.live = append(w.live, m)
		}
	}
	c.Now.Add(2)
	return w
}

func (w *census) place() geotest.LonLat {
	return geotest.LonLat{Lon: 10 + float64(w.IntN(1e5))/1e5, Lat: 50 + float64(w.IntN(1e5))/1e5}
}

// exactly is nil for what is no number.
func exactly(text string) *big.Float {
	f, _, _ := big.ParseFloat(text, 10, 100, big.ToNearestEven)
	return f
}

func (w *census) filter() (string, func(countedMember) bool) {
	above := func(m countedMember, least string) bool {
		return exactly(m.score) != nil && exactly(m.score).Cmp(exactly(least)) > 0
	}
	switch w.IntN(8) {
	case 0:
		return " WHERE score > 1790000000123456001", func(m countedMember) bool { return above(m, "1790000000123456001") }
	case 1:
		return " ANYOF 3 kind = car kind = van score > -9223372036854775808 MAXAGE 50", func(m countedMember) bool {
			return (m.kind == "car" || m.kind == "van" || above(m, "-9223372036854775808")) && m.age >= 0 && m.age <= 50
		}
	case 2:
		return " WHERE kind = bike ANYOF 2 score = 7 score > 7 ANYOF 1 kind != car", func(m countedMember) bool {
			return m.kind == "bike" && (m.score == "7" || above(m, "7"))
		}
	}
	return "", func(countedMember) bool { return true }
}

// choose returns a query's origin, shape and filters, and its members. It tries again if rounding would decide on one.
func (w *census) choose() (arguments string, origin geotest.LonLat, chosen []countedMember) {
	filter, keeps := w.filter()
	origin, radius, self := w.place(), 70_000*w.Float64(), ""
	arguments, origin = fmt.Sprint(origin, " "), origin.Stored()
	if w.IntN(4) == 0 {
		origin, self, arguments = w.live[0].at, w.live[0].name, "FROMMEMBER "+w.live[0].name+" "
	}
	shape := geotest.ModelShape{Arguments: fmt.Sprintf("BYRADIUS %v m", radius), Side: func(p geotest.LonLat) int { return geotest.SideOfLimit(origin.MetresTo(p), radius) }}
	switch w.IntN(4) {
	case 0:
		shape = geotest.BoundsShape(w.place(), w.place())
	case 1: // the half below a diagonal
		shape = geotest.ModelShape{Arguments: "BYPOLYGON 3 9.900005 49.9 11.100005 51.1 11.100005 49.9", Side: func(p geotest.LonLat) int {
			return geotest.SideIf(p.Lon-10 > p.Lat-50+0.000005)
		}}
	}
	for _, m := range w.live {
		if side := shape.Side(m.at); side == 0 {
			return w.choose()
		} else if side > 0 && keeps(m) && m.name != self {
			chosen = append(chosen, m)
		}
	}
	return arguments + shape.Arguments + filter, origin, chosen
}

func (w *census) checkCounts(c *commandtest.Client, arguments string, chosen []countedMember) {
	c.Want("GEOCOUNT k "+arguments, strconv.Itoa(len(chosen)))
	kinds, cells, precision := map[string]int{}, map[string][]geotest.LonLat{}, 1+w.IntN(6)
	for _, m := range chosen {
		cell := geohash.EncodeWithPrecision(m.at.Lat, m.at.Lon, uint(precision))
		kinds[m.kind], cells[cell] = kinds[m.kind]+1, append(cells[cell], m.at)
	}
	delete(kinds, "")
	var groups []string
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		groups = append(groups, kind, strconv.Itoa(kinds[kind]))
	}
	geotest.WantBare(c, "GEOCOUNT k "+arguments+" GROUPBY kind", fmt.Sprint(groups))
	query := fmt.Sprint("GEOCELLS k ", precision, " ", arguments)
	counts, centroids := c.Run(query).Elems, c.Run(query+" WITHCENTROID").Elems
	if len(counts) != 2*len(cells) || len(centroids) != len(counts) {
		c.T.Fatalf("%s: %d and %d cells, want %d", query, len(counts)/2, len(centroids)/2, len(cells))
	}
	for i := 0; i < len(counts); i += 2 {
		places, row, mean := cells[counts[i].Text], centroids[i+1].Elems, geotest.LonLat{}
		for _, p := range places {
			mean = geotest.LonLat{Lon: mean.Lon + p.Lon/float64(len(places)), Lat: mean.Lat + p.Lat/float64(len(places))}
		}
		if int(counts[i+1].Int) != len(places) || row[0].Int != counts[i+1].Int ||
			mean.MetresTo(geotest.LonLat{Lon: geotest.NumberIn(c.T, row[1]), Lat: geotest.NumberIn(c.T, row[2])}) > 0.02 {
			c.T.Fatalf("%s: %v has %v and %v, want %d around %v", query, counts[i], counts[i+1], row, len(places), mean)
		}
	}
}

func (w *census) checkOrder(c *commandtest.Client, arguments string, origin geotest.LonLat, chosen []countedMember) {
	sign, count := 1-2*w.IntN(2), 1<<w.IntN(9)
	scores, metres := map[string]*big.Float{}, map[string]float64{}
	for _, m := range chosen {
		if _, known := scores[m.score]; !known {
			scores[m.score] = exactly(m.score)
		}
		metres[m.name] = origin.MetresTo(m.at)
	}
	slices.SortFunc(chosen, func(a, b countedMember) int {
		first, second := scores[a.score], scores[b.score]
		order := geotest.SideIf(first == nil) - geotest.SideIf(second == nil)
		if first != nil && second != nil {
			order = sign * first.Cmp(second)
		}
		return cmp.Or(order, cmp.Compare(metres[a.name], metres[b.name]), cmp.Compare(a.name, b.name))
	})
	query := fmt.Sprint("NEARBY k ", arguments, " ORDERBY score ", map[int]string{1: "ASC", -1: "DESC"}[sign], " WITHTS COUNT ", count)
	for _, phases := range []string{"", " PHASES 1 none"} {
		if !slices.EqualFunc(c.Run(query+phases).Elems, chosen[:min(count, len(chosen))], func(row resp.Value, m countedMember) bool {
			return row.Elems[0].Text == m.name && (row.Elems[1].Kind == resp.KindNull) == (m.age < 0) &&
				(m.age < 0 || row.Elems[1].Int == commandtest.Epoch+2-m.age)
		}) {
			c.T.Fatalf("%s gives other rows", query+phases)
		}
	}
}

func TestCountsOrdersAndFiltersEqualBruteForce(t *testing.T) {
	for seed, count := range []int{40, 1500, 14_000} {
		c := commandtest.NewClient(t)
		w := newCensus(c, uint64(seed), count)
		for round := range 10 + 40_000/(count+1000) {
			if round == 7 {
				c.Advance(0) // the expired are reclaimed
			}
			arguments, origin, chosen := w.choose()
			w.checkCounts(c, arguments, chosen)
			w.checkOrder(c, arguments, origin, chosen)
		}
	}
}

func TestFencesKeepAlternativesAndExactIntegers(t *testing.T) {
	c := commandtest.NewClient(t)
	const filters = "WHERE order > 1790000000123456001 ANYOF 2 kind = car seats >= 4"
	c.Run("FENCE.SET k f BYBOUNDS 0 0 9 9 "+filters+" STREAM events",
		"GEOUPDATE k 1 1 a FIELDS 2 order 1790000000123456002 seats 4", "GEOUPDATE k 1 1 b FIELDS 2 order 1790000000123456001 kind car",
		"GEOUPDATE k 1 1 c FIELDS 2 order 1790000000123456002 kind van")
	geotest.WantBare(c, "FENCE.MEMBERS k f", "[a]")
	if got := fmt.Sprint(c.Run("FENCE.GET k f").Elems[3].Strings()); got != "["+filters+"]" {
		t.Errorf("the filters read back as %s", got)
	}
}
