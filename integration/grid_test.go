package integration

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/internal/resp"
)

func TestGridSurvivesKillWithAndWithoutASnapshot(t *testing.T) {
	server := startNinegrid(t)
	c := dial(t, server.Addr)
	mustDo(t, c, "GRID.CREATE", "w", "30", "DIM", "3")
	everything := []string{"GRID.VIEW", "w", "FROMPOS", "0", "0", "0", "RADIUS", "1e9", "WITHCOORD", "WITHFIELDS"}
	for round, save := range []string{"PING", "SAVE", "BGSAVE"} {
		for batch := range 20 {
			moves := []string{"GRID.MMOVE", "w", "3"}
			for i := range 500 {
				moves = append(moves, fmt.Sprint("p", (batch*500+i*7)%4000), fmt.Sprint(i-batch), fmt.Sprint(round), "-0.1")
			}
			mustDo(t, c, moves...)
			mustDo(t, c, "GRID.MOVE", "w", fmt.Sprint("p", batch), "1", "2", "3", "EX", "900", "FIELDS", "1", save, "1")
			mustDo(t, c, "GRID.DEL", "w", fmt.Sprint("p", 100+batch))
			if batch == 10 {
				mustDo(t, c, save)
			}
		}
		want := mustDo(t, c, everything...)
		if err := server.Restart(); err != nil {
			t.Fatal(err)
		}
		c = dial(t, server.Addr)
		if got := mustDo(t, c, everything...); spell(got) != spell(want) || len(got.Elems) < 3000 {
			t.Fatalf("after %s and a kill, the %d entities differ from the %d before", save, len(got.Elems), len(want.Elems))
		}
		if pttl := mustDo(t, c, "GRID.GET", "w", "p19").Elems[5].Int; pttl <= 0 {
			t.Errorf("after %s and a kill, a deadline is gone: %d", save, pttl)
		}
	}
}

type packedEntity struct {
	Name string    `json:"name"`
	Pos  []float64 `json:"pos"`
}

type packedChange struct {
	Observer             string
	Entered, Moved, Left []packedEntity
}

// The drivers encode the moves and decode the changes that they read, as JSON with bytes in hexadecimal.
const (
	goPackedDriver = `package main
import ("encoding/hex"; "encoding/json"; "os")
func main() {
	var in struct { Dim int; Moves []Entity; Changes string }
	json.NewDecoder(os.Stdin).Decode(&in)
	blob, _ := hex.DecodeString(in.Changes)
	changes, err := DecodeChanges(blob)
	if err != nil { panic(err) }
	json.NewEncoder(os.Stdout).Encode(map[string]any{
		"moves": hex.EncodeToString(EncodeMoves(in.Dim, in.Moves)), "changes": changes})
}`
	jsPackedDriver = `
const input = JSON.parse((await import("node:fs")).readFileSync(0, "utf8"));
console.log(JSON.stringify({ moves: Buffer.from(encodeMoves(input.dim, input.moves)).toString("hex"),
  changes: decodeChanges(Buffer.from(input.changes, "hex")) }));`
)

func packedCodecOf(t *testing.T, language string) (command []string) {
	page, dir := mustRead(t, "../docs/games.md"), t.TempDir()
	source := string(regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(page)[1])
	if language == "js" {
		if _, err := exec.LookPath("node"); err != nil {
			skipMissing(t, "node")
		}
		mustWrite(t, filepath.Join(dir, "packed.mjs"), []byte(source+jsPackedDriver))
		return []string{"node", filepath.Join(dir, "packed.mjs")}
	}
	mustWrite(t, filepath.Join(dir, "packed.go"), []byte(strings.Replace(source, "package packed", "package main", 1)))
	mustWrite(t, filepath.Join(dir, "main.go"), []byte(goPackedDriver))
	build := program(t, "go", "build", "-o", "packed.exe", "packed.go", "main.go")
	build.Dir = dir
	outputOf(t, build)
	return []string{filepath.Join(dir, "packed.exe")}
}

func runPackedCodec(
	t *testing.T, command []string, dim int, moves []packedEntity, changes string,
) (string, []packedChange) {
	input, _ := json.Marshal(map[string]any{"dim": dim, "moves": moves, "changes": hex.EncodeToString([]byte(changes))})
	cmd := program(t, command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(string(input))
	var output struct {
		Moves   string
		Changes []packedChange
	}
	if err := json.Unmarshal([]byte(outputOf(t, cmd)), &output); err != nil {
		t.Fatal(err)
	}
	for _, change := range output.Changes {
		for i := range change.Left {
			change.Left[i].Pos = nil
		}
	}
	blob, _ := hex.DecodeString(output.Moves)
	return string(blob), output.Changes
}

func plainChanges(changes resp.Value) (all []packedChange) {
	list := func(entries resp.Value) []packedEntity {
		entities := make([]packedEntity, len(entries.Elems))
		for i, entry := range entries.Elems {
			entities[i].Name = entry.Text
			for j, text := range entry.Strings() {
				if coordinate, _ := strconv.ParseFloat(text, 64); j > 0 {
					entities[i].Pos = append(entities[i].Pos, coordinate)
				} else {
					entities[i].Name = text
				}
			}
		}
		return entities
	}
	for _, c := range changes.Elems {
		all = append(all, packedChange{c.Elems[0].Text, list(c.Elems[1]), list(c.Elems[2]), list(c.Elems[3])})
	}
	return all
}

// Two groups watch alike. One is polled plainly and the other packed, through the code in the manual.
func TestPackedCodecsOfTheManual(t *testing.T) {
	for _, language := range []string{"go", "js"} {
		t.Run(language, func(t *testing.T) {
			codec, c := packedCodecOf(t, language), dial(t, startNinegrid(t).Addr)
			for dim, others := range map[int]int{2: 66_000, 3: 5} { // the first needs words of four bytes
				key, long := fmt.Sprint("w", dim), strings.Repeat("é", 100)
				mustDo(t, c, "GRID.CREATE", key, "10", "DIM", strconv.Itoa(dim))
				frames := map[string]string{"plain": "0", "packed": "0"}
				for group := range frames {
					mustDo(t, c, "GRID.WATCH", key, group, "ENTITIES", "2", long, "absent")
				}
				at := func(x float64) []float64 { return []float64{x, -0.1, 1e-7}[:dim] }
				first := []packedEntity{{long, at(0)}, {"leaves", at(1)}, {"moves", at(2)}, {"enters", at(99)}}
				for i := range others {
					first = append(first, packedEntity{strconv.Itoa(i), at(-3)})
				}
				for _, moves := range [][]packedEntity{first, {{"leaves", at(-99)}, {"moves", at(2.5)}, {"enters", at(3)}}} {
					blob, _ := runPackedCodec(t, codec, dim, moves, "\x01\x02\x00\x00\x00\x00\x02")
					mustDo(t, c, "GRID.MMOVEPACKED", key, blob)
					plain := mustDo(t, c, "GRID.POLL", key, "plain", frames["plain"])
					packed := mustDo(t, c, "GRID.POLL", key, "packed", frames["packed"], "PACKED")
					frames["plain"], frames["packed"] = plain.Elems[0].Text, packed.Elems[0].Text
					_, got := runPackedCodec(t, codec, dim, []packedEntity{}, packed.Elems[2].Text)
					if want := plainChanges(plain.Elems[2]); !reflect.DeepEqual(got, want) || len(want) != 1 {
						t.Fatalf("in %dD the packed changes are\n%.900s\nand the plain ones\n%.900s", dim, fmt.Sprint(got),
							fmt.Sprint(want))
					}
					if len(moves) == 3 && !reflect.DeepEqual(got[0], packedChange{long, moves[2:], moves[1:2],
						[]packedEntity{{Name: "leaves"}}}) {
						t.Errorf("in %dD the changes are %v", dim, got)
					}
				}
			}
		})
	}
}
