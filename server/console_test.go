package server_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/server"
)

// getJSON takes the parameters as pairs of a name and a value.
func getJSON[T any](t *testing.T, srv *server.Server, route string, parameters ...string) (result T) {
	t.Helper()
	query := url.Values{}
	for pair := range slices.Chunk(parameters, 2) {
		query.Add(pair[0], pair[1])
	}
	status, body := get(t, srv, "/api/"+route+"?"+query.Encode())
	if err := json.Unmarshal([]byte(body), &result); status != 200 || err != nil {
		t.Fatalf("%s %q: %d %.200s", route, parameters, status, body)
	}
	return result
}

type named struct{ Name struct{ Text string } }

func namesOf(rows []named) (names []string) {
	for _, row := range rows {
		names = append(names, row.Name.Text)
	}
	slices.Sort(names)
	return names
}

func TestKeysAreFoundByAPartOfTheirNameAmongMany(t *testing.T) {
	srv, c := startWithHTTP(t)
	for batch := range 20 {
		words := []string{"MSET"}
		for i := range 10_000 {
			words = append(words, "filler:"+strconv.Itoa(batch*10_000+i), "v")
		}
		c.do(words...)
	}
	c.run("MSET user:1 v a:user v fleet:7 v fleet:70 v fleet:71 v fleet:8 v x[1] v")
	for text, want := range map[string]string{
		"user": "[a:user user:1]", "fleet:7*": "[fleet:7 fleet:70 fleet:71]", "[1": "[x[1]]",
	} {
		var found []named
		for cursor := ""; cursor != "0"; {
			list := getJSON[struct {
				Keys   []named
				Cursor string
			}](t, srv, "keys", "match", text, "cursor", cursor)
			found, cursor = append(found, list.Keys...), list.Cursor
		}
		if got := fmt.Sprint(namesOf(found)); got != want {
			t.Errorf("%s finds %s", text, got)
		}
	}
}

func TestPagesShowEveryElementOfEveryType(t *testing.T) {
	const elements = 130
	srv, c := startWithHTTP(t)
	c.run("GRID.CREATE grid 10 DIM 3", "STAT.CREATE stat DIMS 1 who")
	writes := map[string]string{
		"hash": "HSET hash #! v", "set": "SADD set #!", "list": "RPUSH list #!", "zset": "ZADD zset # #!",
		"geo": "GEOUPDATE geo # 1 #!", "stream": "XADD stream * f #!", "board": "RANK.SET board #! SCORE #",
		"grid": "GRID.MOVE grid #! # 1 64", "stat": "STAT.ADD stat 1 DIMS 1 who #!", "relation": "REL.ADD relation #! hub",
		"string": "APPEND string " + strings.Repeat("語", 50) + "#!",
	}
	for i := range elements {
		for _, write := range writes {
			c.run(strings.ReplaceAll(write, "#", strconv.Itoa(i)))
		}
	}
	text := c.do("GET", "string").Text
	c.do("CACHE.SET", "cache", text, "FRESH", "100")
	digest := c.do("DATADIGEST").String()
	read := func(parameters ...string) (all string, pages int) {
		for cursor := ""; pages == 0 || cursor != ""; pages++ {
			page := getJSON[struct {
				Rows [][]string
				Next string
			}](t, srv, "page", append(parameters, "cursor", cursor)...)
			for _, row := range page.Rows {
				all += strings.Join(row, " ") + "\n"
			}
			cursor = page.Next
		}
		return all, pages
	}
	for _, key := range append(slices.Collect(maps.Keys(writes)), "cache") {
		all, pages := read("key", key)
		whole := key == "hash" || key == "set" // a scan returns a small one at once
		if n := strings.Count(all, "!"); n != elements || pages < 2 && !whole || strings.Contains(all, `\x`) {
			t.Errorf("%s has %d elements on %d pages:\n%.300s", key, n, pages, all)
		}
		if about := getJSON[struct{ Kind, Unit string }](t, srv, "key", "key", key); about.Kind != key || about.Unit == "" {
			t.Errorf("%s is %v", key, about)
		}
	}
	if all, _ := read("key", "relation", "node", "hub", "direction", "IN"); strings.Count(all, "!") != elements {
		t.Errorf("the hub's edges are\n%.300s", all)
	}
	if c.do("DATADIGEST").String() != digest {
		t.Error("reading changed the data")
	}
	for i := range elements {
		c.run(fmt.Sprintf("FENCE.SET geo %d! BYBOUNDS 1 1 2 2", i))
	}
	if all, _ := read("key", "geo"); strings.Count(all, "!") != 2*elements {
		t.Errorf("the members and zones are\n%.300s", all)
	}
}

func TestASearchReadsEachMemberOnce(t *testing.T) {
	srv, c := startWithHTTP(t)
	random := rand.New(rand.NewPCG(1, 2))
	for batch := range 5 {
		words := []string{"GEOADD", "places"}
		for i := range 10_000 {
			words = append(words, fmt.Sprint(random.NormFloat64()), fmt.Sprint(random.NormFloat64()), fmt.Sprint(batch, "-", i))
		}
		c.do(words...)
	}
	edges := []string{"0 0", "180 90", "-180 -90", "0 45", "180 0", "-0.0000001 -0.0000001", "1.40625 0"}
	for i, place := range edges {
		c.run(fmt.Sprintf("GEOUPDATE places %s edge%d FIELDS 1 name São-Paulo", place, i))
	}
	var found []named
	searched, requests := 0, 0
	for cursor := "0"; cursor != ""; requests++ {
		part := getJSON[struct {
			Matches  []named
			Searched int
			Next     string
		}](t, srv, "find", "key", "places", "text", "SAO", "cursor", cursor)
		found, searched, cursor = append(found, part.Matches...), searched+part.Searched, part.Next
	}
	if len(found) != len(edges) || searched != 50_000+len(edges) || requests < 2 {
		t.Errorf("%d requests searched %d and found %v", requests, searched, namesOf(found))
	}
}

func TestFiltersAreReadAsPeopleTypeThem(t *testing.T) {
	srv, c := startWithHTTP(t)
	c.do("GEOUPDATE", "k", "1", "1", "a", "FIELDS", "2", "seats", "4", "home town", "New York")
	c.run("GEOUPDATE k 1 1 b FIELDS 2 seats 6 android yes")
	for filter, want := range map[string]string{
		"seats>4": "[b]", "WHERE seats >= 4 where seats != 6": "[a]", `seats == 4 AND "home town" = "New York"`: "[a]",
		"android = yes": "[b]",
	} {
		found := getJSON[[]named](t, srv, "nearest", "key", "k", "x", "1", "y", "1", "where", filter)
		if got := fmt.Sprint(namesOf(found)); got != want {
			t.Errorf("%s keeps %s", filter, got)
		}
	}
	if status, body := get(t, srv, "/api/nearest?key=k&x=1&y=1&where=seats>4+WITHTS"); status != 400 ||
		!strings.Contains(body, "a filter reads like") {
		t.Errorf("a bad filter gave %d %s", status, body)
	}
}

func TestA3DGridIsSeenFromAboveAtEveryHeight(t *testing.T) {
	srv, c := startWithHTTP(t)
	c.run("GRID.CREATE g 16 DIM 3")
	random := rand.New(rand.NewPCG(3, 4))
	var want []string
	for i := range 300 {
		x, y, z := 5000+random.IntN(100), random.IntN(100)-900, []int{64, -3000, 90_000}[i%3]
		c.run(fmt.Sprintf("GRID.MOVE g e%d %d %d %d", i, x, y, z))
		if x <= 5030 && y <= -870 {
			want = append(want, fmt.Sprint("e", i))
		}
	}
	slices.Sort(want)
	seen := getJSON[struct{ Members []named }](t, srv, "grid", "key", "g",
		"west", "5000", "east", "5030", "south", "-900", "north", "-870")
	if got := namesOf(seen.Members); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if box := getJSON[[4]float64](t, srv, "grid-extent", "key", "g"); box[0] > 5000 || box[0] < 4980 || box[3] < -801 || box[3] > -780 {
		t.Errorf("the extent is %v", box)
	}
}

func TestEventsAreThoseOfTheKeyAlone(t *testing.T) {
	srv, c := startWithHTTP(t)
	const circle = " FROMLONLAT 1 1 BYRADIUS 1 km STREAM "
	c.run("FENCE.SET drivers airport"+circle+"shared", "FENCE.SET riders airport"+circle+"shared",
		"FENCE.SET riders station"+circle+"shared", "GEOUPDATE drivers 1 1 ann", "GEOUPDATE drivers 1 1 gone",
		"ZREM drivers gone")
	for i := range 100 {
		c.run(fmt.Sprint("GEOUPDATE riders 1 1 rider", i))
	}
	got := fmt.Sprint(getJSON[[]struct{ Member, Or string }](t, srv, "events", "key", "drivers", "stream", "shared",
		"other", "riders", "other", "drivers"))
	if want := "[{gone riders} {gone riders} {ann }]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// Every command of the table is tried, so one that is added later is held to the same.
func TestTheCommandBoxOnlyReads(t *testing.T) {
	srv, c := startWithHTTP(t)
	run := func(line string) (int, string) { return get(t, srv, "/api/command?line="+url.QueryEscape(line)) }
	ran := 0
	for _, command := range c.do("COMMAND", "LIST").Strings() {
		row := c.do("COMMAND", "INFO", command).Elems[0]
		categories := row.Elems[6].Strings()
		harmful := !slices.Contains(categories, "@read") || slices.ContainsFunc(categories, func(category string) bool {
			return strings.Contains("@write @blocking @scripting @admin @pubsub @dangerous", category)
		})
		status, body := run(strings.ReplaceAll(command, "|", " "))
		if refused := status == 403; harmful && !refused {
			t.Errorf("%s gave %d %s", command, status, body)
		} else if !refused {
			ran++
		}
	}
	if ran < 80 {
		t.Errorf("only %d commands may run", ran)
	}
	c.run("GRID.CREATE g 9", "GRID.WATCH g gateway ENTITIES 1 a", "SETRANGE big 5000000 x", "SADD s member")
	for line, want := range map[string]string{
		"set k v": "SET writes", "XREAD BLOCK 0 STREAMS s $": "can wait", "GRID.UNWATCH g gateway": "other clients",
		"GRID.WATCH g gateway ENTITIES 1 b": "other clients", "CONFIG SET maxmemory 1": "does not read",
		"GET big": "larger than 4 MB", "SRANDMEMBER s -1000000": "larger than 4 MB", "SRANDMEMBER s -2000": "1000 of 2000 lines",
		"NOSUCH": "no command NOSUCH", "config|get x": "does not read", "object|encoding s": "unknown command",
		`GET "open`: "quote", " ": "type a command", "OBJECT ENCODING s": "listpack",
	} {
		if _, body := run(line); !strings.Contains(body, want) {
			t.Errorf("%s gave %.200s", line, body)
		}
	}
}
