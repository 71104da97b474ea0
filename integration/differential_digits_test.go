package integration

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/geometry/geoscore"
	"github.com/ninegrid/ninegrid/internal/peer"
)

// Positions lie at every scale of distance from zero, where their digits are fewest or most. Each origin is placed so that
// its distance is as near as it can be to a half of the last decimal.
func TestGeoDigitsAreRedis(t *testing.T) {
	ours, theirs := dial(t, startNinegrid(t).Addr), dial(t, startPeer(t, peer.Redis72).Addr)
	random := rand.New(rand.NewPCG(1, 1))
	both := func(format string, args ...string) {
		t.Helper()
		command := strings.Fields(format + " " + strings.Join(args, " "))
		if got, want := spell(mustDo(t, ours, command...)), spell(mustDo(t, theirs, command...)); got != want {
			t.Fatalf("%s\n got %s\nwant %s", command, got, want)
		}
	}
	text := func(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }
	for range 1500 {
		scale := math.Pow(10, -float64(random.IntN(7)))
		p := geoscore.Point{Lon: 170 * scale * (2*random.Float64() - 1), Lat: 70 * scale * (2*random.Float64() - 1)}
		both("GEOADD k", text(p.Lon), text(p.Lat), "m")
		both("GEOPOS k m")
		p = p.Score().Centre()
		unit := []string{"m", "km", "ft", "mi"}[random.IntN(4)]
		metres := map[string]float64{"m": 1, "km": 1000, "ft": 0.3048, "mi": 1609.34}[unit]
		east, north := random.NormFloat64()*scale/10, random.NormFloat64()*scale/10
		for range 3 {
			scaled := geoscore.Distance(geoscore.Point{Lon: p.Lon + east, Lat: p.Lat + north}, p) / metres * 1e4
			share := (math.Floor(scaled) + 0.5) / scaled
			east, north = east*share, north*share
		}
		// Closer than this, the last bits of the C library's sine would decide.
		north += math.Copysign(2e-13, random.NormFloat64()) * (1 + random.Float64()) * max(scale*100, 1)
		both("GEOSEARCH k FROMLONLAT", text(p.Lon+east), text(p.Lat+north), "BYRADIUS", fmt.Sprint(1e5/metres), unit,
			"WITHDIST WITHCOORD WITHHASH")
	}
}
