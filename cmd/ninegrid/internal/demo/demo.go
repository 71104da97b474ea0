// Package demo fills a server with an invented city and game, and keeps them moving.
package demo

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	driverCount = 2000
	riderCount  = 100_000
	playerCount = 600
	arenaSide   = 600
	tick        = 100 * time.Millisecond

	// The city is Paris, and places in it are kilometres east and north of its centre.
	centreLon, centreLat = 2.3522, 48.8566
	kmPerDegree          = 111.2
	avenues, rings       = 14, 6
	ringSpacing          = 1.1
)

// Suggestions are commands that show something of a running demo.
func Suggestions() []string {
	return []string{
		"NEARBY drivers 2.3522 48.8566 COUNT 3 WHERE status = free WITHDIST",
		"GEOCLAIM drivers 2.3522 48.8566 WHERE status = free SET 1 status busy",
		"XREVRANGE events + - COUNT 2",
		"GRID.VIEW arena FROMMEMBER player:1 WITHCOORD",
	}
}

// A World moves its drivers and players through one connection.
type World struct {
	client  *resp.Client
	queued  int
	random  *rand.Rand
	drivers []driver
	players []player
}

// A driver follows a ring road, or an avenue through the centre.
type driver struct {
	radius, angle, speed float64
	circles              bool
}

type player struct{ x, y, heading float64 }

// Populate writes the first state of the world.
func Populate(client *resp.Client) (*World, error) {
	w := &World{client: client, random: rand.New(rand.NewPCG(9, 9))}
	for range driverCount {
		d := driver{speed: (0.004 + 0.008*w.random.Float64()) * float64(1-2*w.random.IntN(2))}
		d.circles = w.random.IntN(5) < 3
		if d.circles {
			ring := math.Ceil(rings * math.Sqrt(w.random.Float64()))
			d.radius, d.angle = ring*ringSpacing+0.02*w.random.NormFloat64(), 2*math.Pi*w.random.Float64()
		} else {
			d.radius, d.angle = 7.5*w.random.Float64(), 2*math.Pi*float64(w.random.IntN(avenues))/avenues+0.2
		}
		w.drivers = append(w.drivers, d)
	}
	for range playerCount {
		w.players = append(w.players, player{
			arenaSide * w.random.Float64(), arenaSide * w.random.Float64(), 2 * math.Pi * w.random.Float64(),
		})
	}
	for i := range riderCount {
		district := float64(i % 9)
		spread := 0.8 + math.Mod(district*1.3, 2)
		lon, lat := degrees(district*math.Cos(2.4*district)+spread*w.random.NormFloat64(),
			0.8*district*math.Sin(2.4*district)+spread*w.random.NormFloat64())
		w.send("GEOUPDATE riders %.5f %.5f rider:%d", lon, lat, i)
	}
	w.send("GRID.CREATE arena 30")
	w.step(true)
	w.send("FENCE.SET drivers eiffel-tower FROMLONLAT 2.2945 48.8584 BYRADIUS 900 m STREAM events MAXLEN 1000")
	w.send("FENCE.SET drivers marais BYPOLYGON 5 2.350 48.857 2.355 48.867 2.366 48.867 2.372 48.853 2.363 48.849 " +
		"STREAM events MAXLEN 1000")
	return w, w.flush()
}

// Run moves the world until the context ends or the connection fails.
func (w *World) Run(ctx context.Context) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		w.step(false)
		if err := w.flush(); err != nil {
			return err
		}
	}
}

func degrees(east, north float64) (lon, lat float64) {
	return centreLon + east/kmPerDegree/math.Cos(centreLat*math.Pi/180), centreLat + north/kmPerDegree
}

func (w *World) step(first bool) {
	for i := range w.drivers {
		d := &w.drivers[i]
		if d.circles {
			d.angle += d.speed / d.radius
		} else {
			d.radius += d.speed
			if math.Abs(d.radius) > 7.5 {
				d.speed = -d.speed
			}
		}
		// The roads are bent, so that they look less like a target.
		radius := d.radius * (1 + 0.05*math.Sin(3*d.angle) + 0.025*math.Cos(5*d.angle))
		angle, fields := d.angle+0.04*math.Sin(d.radius), ""
		if first || w.random.IntN(600) == 0 {
			fields = " FIELDS 1 status " + []string{"free", "busy"}[w.random.IntN(2)]
		}
		lon, lat := degrees(1.12*radius*math.Cos(angle), radius*math.Sin(angle))
		w.send("GEOUPDATE drivers %.6f %.6f driver:%d EX 30%s", lon, lat, i, fields)
	}
	moves := []string{"GRID.MMOVE arena 2"}
	for i := range w.players {
		p := &w.players[i]
		p.heading += 0.2 * w.random.NormFloat64()
		p.x = math.Mod(p.x+math.Cos(p.heading)+arenaSide, arenaSide)
		p.y = math.Mod(p.y+math.Sin(p.heading)+arenaSide, arenaSide)
		moves = append(moves, "player:"+strconv.Itoa(i), fmt.Sprintf("%.1f %.1f", p.x, p.y))
	}
	w.send("%s", strings.Join(moves, " "))
}

func (w *World) send(format string, args ...any) {
	w.client.Send(strings.Fields(fmt.Sprintf(format, args...))...)
	w.queued++
}

// flush returns the first error of the queued commands.
func (w *World) flush() error {
	if err := w.client.Flush(); err != nil {
		return err
	}
	for ; w.queued > 0; w.queued-- {
		if reply, err := w.client.Receive(); err != nil {
			return err
		} else if reply.Err() != nil {
			return reply.Err()
		}
	}
	return nil
}
