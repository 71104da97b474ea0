package location

import (
	"fmt"
	"math"
	"strconv"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/encoding/mvt"
	"github.com/paulmach/orb/maptile"

	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/harness"
	"github.com/ninegrid/ninegrid/cmd/ninegrid/internal/bench/report"
	"github.com/ninegrid/ninegrid/internal/resp"
)

// deepestZoom is where a tile has a few members.
const deepestZoom = 20

func tilesSuite() harness.Suite {
	return harness.Dataset[*fleet]{Name: "tiles", Load: loadFleet(1, true), Workloads: []harness.Workload[*fleet]{
		{Name: "tiles", About: "GEOTILE of the fleet with a field, at the costliest zoom from 0 to 20",
			Run: (*fleet).tiles, NinegridOnly: true},
	}}
}

func tileAt(p place, zoom int) maptile.Tile {
	return maptile.At(orb.Point{float64(p.lon) / 1e6, float64(p.lat) / 1e6}, maptile.Zoom(zoom))
}

func appendTileRequest(out []byte, t maptile.Tile) []byte {
	return resp.AppendCommand(out, "GEOTILE", usersKey, strconv.Itoa(int(t.Z)), strconv.Itoa(int(t.X)),
		strconv.Itoa(int(t.Y)), "FIELDS", "1", "status")
}

// tiles asks for the tiles in which drivers are, so a full tile is asked for more often than one at the city's edge.
func (f *fleet) tiles(t *harness.Trial) (report.Figures, error) {
	rng, costliest, largest := t.Random(), 0, 0
	somewhere := func(zoom int) maptile.Tile { return tileAt(f.crowd[rng.IntN(len(f.crowd))], zoom) }
	measured, err := f.inPlainQueries(t, func() (report.Figures, error) {
		whole, slowest := t.Duration, math.Inf(1)
		t.Duration /= 4
		defer func() { t.Duration = whole }()
		for zoom := range deepestZoom + 1 {
			size, err := f.checkTile(t, somewhere(zoom))
			if err != nil {
				return nil, err
			}
			done, err := t.ClosedLoop([]harness.Round{harness.Pipelined(queryDepth, func(out []byte) []byte {
				return appendTileRequest(out, somewhere(zoom))
			})})
			if err != nil {
				return nil, err
			}
			largest = max(largest, size)
			if done.Rate() < slowest {
				slowest, costliest = done.Rate(), zoom
			}
		}
		return report.Figures{{Unit: report.PerSecond, Value: slowest}}, nil
	})
	return append(measured, report.Figure{Name: "is the zoom", Unit: report.Plain, Value: float64(costliest)},
		report.Figure{Name: "the largest", Unit: report.ByteCount, Value: float64(largest)}), err
}

// checkTile compares the drivers that a tile draws or counts with the model's, and returns its size.
func (f *fleet) checkTile(t *harness.Trial, tile maptile.Tile) (size int, err error) {
	reply, err := t.Ask(appendTileRequest(nil, tile))
	if err != nil {
		return 0, err
	}
	layers, err := mvt.Unmarshal([]byte(reply.Text))
	if err != nil {
		return 0, err
	}
	const slack = 1e-7 // of a stored position, in degrees
	inner, outer := tile.Bound().Pad(-slack), tile.Bound().Pad(slack)
	least, most, drawn := 0, 0, 0
	for _, p := range f.crowd {
		if at := (orb.Point{float64(p.lon) / 1e6, float64(p.lat) / 1e6}); inner.Contains(at) {
			least, most = least+1, most+1
		} else if outer.Contains(at) {
			most++
		}
	}
	for _, feature := range layers[0].Features {
		drawn += feature.Properties.MustInt("count", 1)
	}
	if drawn < least || drawn > most {
		return 0, fmt.Errorf("wrong answer: tile %v has %d drivers, not %d to %d", tile, drawn, least, most)
	}
	return len(reply.Text), nil
}
