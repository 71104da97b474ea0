package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// The drivers play the frames that they read, through the manual's code. For each they print what players were told,
// and then what they hold.
const (
	goGatewayDriver = `
func main() {
	var frames []struct { Commands [][]any; Moves []Entity; Dim int; Lost bool }
	json.NewDecoder(os.Stdin).Decode(&frames)
	options, _ := redis.ParseURL(os.Getenv("REDIS_URL"))
	db, ctx, world, frame, out := redis.NewClient(options), context.Background(), World{}, "0", [][]string{}
	must := func(err error) { if err != nil { panic(err) } }
	spell := func(e *Entity) string { return fmt.Sprint(e.Name, " ", e.Pos[0], " ", e.Pos[1], " ", e.Pos[2], " ", e.Fields["hp"]) }
	for _, f := range frames {
		for _, command := range f.Commands { must(db.Do(ctx, command...).Err()) }
		if f.Lost { frame = "0" }
		must(db.Do(ctx, "GRID.MMOVEPACKED", "world", EncodeMoves(f.Dim, f.Moves)).Err())
		reply, err := db.Do(ctx, "GRID.POLL", "world", "gateway-1", frame, "COMPACT").Slice()
		must(err)
		frame = reply[0].(string)
		lines := []string{}
		must(world.Apply(reply[1] == int64(1), []byte(reply[2].(string)), func(player *Entity, news string, e *Entity) {
			lines = append(lines, player.Name+" "+news+" "+e.Name)
		}))
		for name, player := range world.ByName {
			for _, e := range player.View { lines = append(lines, name+" sees "+spell(e)) }
		}
		out = append(out, lines)
	}
	json.NewEncoder(os.Stdout).Encode(out)
}`
	goGatewayImports = `package main
import ("context"; "encoding/json"; "fmt"; "os"; "github.com/redis/go-redis/v9")`
	jsGatewayDriver = `
const world = new World(), out = [];
const spell = (e) => [e.name, e.pos[0], e.pos[1], e.pos[2] ?? 0, e.fields.get("hp")].join(" ");
for (const f of JSON.parse((await import("node:fs")).readFileSync(0, "utf8"))) {
  for (const command of f.commands ?? []) await send(command);
  if (f.lost) world.frame = "0";
  const lines = [];
  await playFrame(db, world, f.dim, f.moves, (player, news, e) => lines.push([player.name, news, e.name].join(" ")));
  for (const [name, player] of world.byName) for (const e of player.view) lines.push(name + " sees " + spell(e));
  out.push(lines);
}
console.log(JSON.stringify(out));
await db.quit();`
	ioredisGateway = `
import { Redis } from "ioredis";
const db = new Redis(process.env.REDIS_URL), send = (command) => db.call(...command);`
	nodeRedisGateway = `
import { createClient } from "redis";
const db = await createClient({ url: process.env.REDIS_URL }).connect(), send = (command) => db.sendCommand(command);`
)

type guideEntity struct {
	Name string     `json:"name"`
	Pos  [3]float64 `json:"pos"`
	hp   string
}

type guideFrame struct {
	Commands [][]string    `json:"commands"`
	Moves    []guideEntity `json:"moves"`
	Dim      int           `json:"dim"`
	Lost     bool          `json:"lost"` // the gateway has lost its frame, so the reply is full
}

// guideViews has each pair of a player and an entity that it sees.
type guideViews map[[2]string]guideEntity

// viewsAmong is the brute force, for cells of 10, in which those with 0 hit points are hidden.
func viewsAmong(all map[string]guideEntity) guideViews {
	views := guideViews{}
	for _, player := range all {
		for _, e := range all {
			sees := e.Name != player.Name && e.hp != "0"
			for axis := range e.Pos {
				sees = sees && math.Abs(math.Floor(e.Pos[axis]/10)-math.Floor(player.Pos[axis]/10)) <= 1
			}
			if sees {
				views[[2]string{player.Name, e.Name}] = e
			}
		}
	}
	return views
}

// linesAfter is what a driver must print for a frame, in order.
func (now guideViews) linesAfter(before guideViews) (lines []string) {
	for pair, e := range now {
		lines = append(lines, fmt.Sprint(pair[0], " sees ", e.Name, " ", e.Pos[0], " ", e.Pos[1], " ", e.Pos[2], " ", e.hp))
		if was, seen := before[pair]; !seen {
			lines = append(lines, pair[0]+" entered "+e.Name)
		} else if was != e {
			lines = append(lines, pair[0]+" moved "+e.Name)
		}
	}
	for pair := range before {
		if _, seen := now[pair]; !seen {
			lines = append(lines, pair[0]+" left "+pair[1])
		}
	}
	slices.Sort(lines)
	return lines
}

// guideGame returns random frames, and the lines for each.
func guideGame(dim int) (frames []guideFrame, want [][]string) {
	rng, names := rand.New(rand.NewPCG(1, uint64(dim))), []string{strings.Repeat("é", 100), "\ufeffmark"}
	for i := range 20 {
		names = append(names, fmt.Sprint("p", i))
	}
	all, views := map[string]guideEntity{}, guideViews{}
	for n := range 40 {
		frame := guideFrame{Dim: dim, Moves: []guideEntity{}, Lost: n == 25}
		if n == 0 {
			frame.Commands = [][]string{{"DEL", "world"}, {"GRID.CREATE", "world", "10", "DIM", strconv.Itoa(dim)},
				append(strings.Fields("GRID.WATCH world gateway-1 WHERE hp != 0 FIELDS 2 none hp ENTITIES 22"), names...)}
		}
		for _, name := range names {
			e, exists := all[name]
			switch roll := rng.IntN(10); {
			case !exists || roll == 0:
				e.Name, e.hp = name, []string{"0", "7", "", strings.Repeat("9", 200)}[rng.IntN(4)]
				move := append([]string{"GRID.MOVE", "world", name}, strings.Fields(strings.Trim(fmt.Sprint(e.Pos[:dim]), "[]"))...)
				frame.Commands, all[name] = append(frame.Commands, append(move, "FIELDS", "1", "hp", e.hp)), e
			case roll == 1:
				frame.Commands = append(frame.Commands, []string{"GRID.DEL", "world", name})
				delete(all, name)
			case roll < 7:
				e.Pos[rng.IntN(dim)] = float64(rng.IntN(500)-250) / 10
				frame.Moves, all[name] = append(frame.Moves, e), e
			}
		}
		before := maps.Clone(views)
		if frame.Lost {
			clear(before)
		}
		views = viewsAmong(all)
		frames, want = append(frames, frame), append(want, views.linesAfter(before))
	}
	return frames, want
}

func TestGatewayCodeOfTheManual(t *testing.T) {
	t.Parallel()
	var blocks []string // JavaScript, with ioredis, with node-redis, and Go
	for _, block := range regexp.MustCompile("(?s)```(?:js|go)\n(.*?)```").FindAllSubmatch(mustRead(t, "../docs/game-formats.md"), -1) {
		blocks = append(blocks, string(block[1]))
	}
	for library, source := range map[string]string{
		"ioredis":    blocks[0] + blocks[1] + ioredisGateway + jsGatewayDriver,
		"node-redis": blocks[0] + blocks[2] + nodeRedisGateway + jsGatewayDriver,
		"go-redis":   strings.Replace(blocks[3], "package gateway", goGatewayImports, 1) + goGatewayDriver,
	} {
		t.Run(library, func(t *testing.T) {
			runner, server := runnerOf(t, library, source), startNinegrid(t)
			for dim := 2; dim <= 3; dim++ {
				frames, want := guideGame(dim)
				input, _ := json.Marshal(frames)
				cmd := runner()
				cmd.Stdin, cmd.Env = strings.NewReader(string(input)), append(cmd.Environ(), "REDIS_URL=redis://"+server.Addr)
				var got [][]string
				if err := json.Unmarshal([]byte(outputOf(t, cmd)), &got); err != nil || len(got) != len(want) {
					t.Fatalf("%d frames of %d were played: %v", len(got), len(want), err)
				}
				for n := range want {
					slices.Sort(got[n])
					if !slices.Equal(got[n], want[n]) {
						t.Fatalf("frame %d in %dD has\n%q\nand not\n%q", n, dim, got[n], want[n])
					}
				}
			}
		})
	}
}
