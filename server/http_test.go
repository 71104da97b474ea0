package server_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/ninegrid/ninegrid/server"
)

func startWithHTTP(t *testing.T) (*server.Server, client) {
	srv := start(t, settings{"http": "127.0.0.1:0"})
	return srv, dial(t, srv)
}

func (c client) run(lines ...string) {
	c.t.Helper()
	for _, line := range lines {
		if err := c.do(strings.Fields(line)...).Err(); err != nil {
			c.t.Fatalf("%s: %v", line, err)
		}
	}
}

func get(t *testing.T, srv *server.Server, path string, changes ...func(*http.Request)) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+srv.HTTPAddr()+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Close = true
	for _, change := range changes {
		change(request)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

func as(user, password string) func(*http.Request) {
	return func(r *http.Request) { r.SetBasicAuth(user, password) }
}

const (
	wholeWorld = "&west=-180&south=-90&east=180&north=90"
	nearOrigin = "&x=1&y=1&reach=9&member=secret&text=secret"
)

func TestNoRouteReachesPastTheUsersRules(t *testing.T) {
	srv, c := startWithHTTP(t)
	c.run("GEOUPDATE secret:geo 1 1 secret FIELDS 1 secret 1",
		"FENCE.SET secret:geo secret FROMLONLAT 1 1 BYRADIUS 1 km STREAM secret:log",
		"GRID.CREATE secret:grid 9", "GRID.MOVE secret:grid secret 1 1 FIELDS 1 secret 1", "GRID.MOVE secret:grid secret2 1 1",
		"GEOUPDATE open 1 1 a",
		"ACL SETUSER guest on >guest +@all ~open %W~secret:*", "CONFIG SET requirepass admin")
	const geo, grid = "?key=secret:geo" + wholeWorld + nearOrigin, "?key=secret:grid" + wholeWorld + nearOrigin
	for path, forGuest := range map[string]int{
		"keys": 200, "keys?match=secret:geo": 200, "events?key=open&stream=secret:log&other=secret:geo": 200,
		"key" + geo: 403, "page" + geo: 403, "map" + geo: 403, "nearest" + geo: 403, "member" + geo: 403,
		"fields" + geo: 403, "find" + geo: 403, "fences" + geo: 403, "zones" + geo: 403, "streams" + geo: 403,
		"events" + geo + "&stream=secret:log": 403, "grid" + grid: 403, "grid-extent" + grid: 403, "view" + grid: 403,
		"entity" + grid: 403, "grid-fields" + grid: 403, "grid-find" + grid: 403,
		"command?line=NEARBY+secret:geo+1+1": 403, "command?line=NEARBY+open+1+1+IN+secret:geo": 403,
		"command?line=NEARBY+open+1+1+GET+secret:*": 403,
	} {
		status, body := get(t, srv, "/api/"+path, as("guest", "guest"))
		if status != forGuest || strings.Contains(body, "secret") && !strings.Contains(path, "GET") {
			t.Errorf("%s for a guest: %d %s", path, status, body)
		}
		telling := !strings.Contains(path, "extent") && !strings.Contains(path, "open")
		status, body = get(t, srv, "/api/"+path, as("", "admin"))
		if status != 200 || telling && !strings.Contains(body, "secret") {
			t.Errorf("%s for the default user: %d %s", path, status, body)
		}
	}
	for _, path := range []string{"/", "/main.js", "/metrics", "/api/status", "/api/keys", "/api/map?key=open"} {
		anonymous, _ := get(t, srv, path)
		if wrong, _ := get(t, srv, path, as("guest", "admin")); anonymous != 401 || wrong != 401 {
			t.Errorf("%s: %d without a password, %d with a wrong one", path, anonymous, wrong)
		}
	}
	c.run("ACL SETUSER guest -info")
	if status, body := get(t, srv, "/metrics", as("guest", "guest")); status != 403 {
		t.Errorf("/metrics without INFO: %d %s", status, body)
	}
}

func TestRequestsFromOtherSitesAreRefused(t *testing.T) {
	srv, c := startWithHTTP(t)
	c.run("CONFIG SET http-hosts ninegrid.internal")
	for host, want := range map[string]int{
		"localhost:80": 200, "[::1]:80": 200, "[::1]": 200, "NINEGRID.internal": 200,
		"rebound.example": 403, "localhost.example:80": 403, "127.0.0.1.example": 403,
	} {
		if status, _ := get(t, srv, "/api/keys", func(r *http.Request) { r.Host = host }); status != want {
			t.Errorf("Host %s: %d", host, status)
		}
	}
	crossSite := func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "cross-site") }
	post := func(r *http.Request) { r.Method = http.MethodPost }
	fetched, _ := get(t, srv, "/api/keys", crossSite)
	linked, _ := get(t, srv, "/", crossSite)
	if posted, _ := get(t, srv, "/api/keys", post); fetched != 403 || linked != 200 || posted != 405 {
		t.Errorf("fetched %d, linked %d, posted %d", fetched, linked, posted)
	}
}

func TestBadQueriesNameTheirFault(t *testing.T) {
	srv, c := startWithHTTP(t)
	c.run("SET text v", "GEOUPDATE geo 1 1 a")
	for path, cause := range map[string]string{
		"/api/map?key=geo": "west is not a number", "/api/nearest?key=geo&x=NaN&y=1": "x is not a number",
		"/api/nearest?key=geo&x=1&y=99": "latitude", "/api/map?key=text" + wholeWorld: "WRONGTYPE",
		"/api/view?key=geo": "WRONGTYPE", "/api/keys?db=99": "out of range",
		"/api/map?key=geo&west=0&east=1e300&south=9&north=0": "longitude",
	} {
		if status, body := get(t, srv, path); status != 400 || !strings.Contains(body, cause) {
			t.Errorf("%s: %d %s", path, status, body)
		}
	}
}

func TestTheMapCountsFromAfarAndNamesUpClose(t *testing.T) {
	srv, c := startWithHTTP(t)
	const key = "\xff &"
	for row := range 50 { // a lattice across the antimeridian, a tenth of a degree apart
		add := []string{"GEOADD", key}
		for column := range 100 {
			lon := 175.05 + float64(column)/10 - 360*float64(column/50)
			add = append(add, fmt.Sprint(lon), fmt.Sprint(0.05+float64(row)/10), strconv.Itoa(100*row+column))
		}
		c.do(add...)
	}
	if _, body := get(t, srv, "/api/keys"); !strings.Contains(body, `"escaped":"%FF+%26"},"kind":"geo","size":5000`) {
		t.Errorf("keys: %s", body)
	}
	for view, want := range map[string][3]int{
		wholeWorld: {5000, 5000, 0}, "&west=179&east=-179&south=0&north=1": {200, 0, 200},
	} {
		var picture struct {
			Total   int
			Cells   [][5]float64
			Members []struct{}
		}
		_, body := get(t, srv, "/api/map?key="+url.QueryEscape(key)+view)
		if err := json.Unmarshal([]byte(body), &picture); err != nil {
			t.Fatal(body)
		}
		got := [3]int{picture.Total, 0, len(picture.Members)}
		for _, cell := range picture.Cells {
			got[1] += int(cell[4])
		}
		if got != want {
			t.Errorf("%s: total, in cells and named are %v, want %v", view, got, want)
		}
	}
}

func TestMetricsCountWhatHappened(t *testing.T) {
	srv, c := startWithHTTP(t)
	c.run("SET a 1", "SET b 2", "GET a", "GET none", "CONFIG SET maxmemory 1gb")
	c.do("LPUSH", "a", "x")
	_, body := get(t, srv, "/metrics")
	for _, line := range []string{
		`ninegrid_commands_total{command="set"} 2`, `ninegrid_keys{db="0"} 2`, "ninegrid_keyspace_misses_total 1",
		`ninegrid_errors_total{code="WRONGTYPE"} 1`, "ninegrid_maxmemory_bytes 1.073741824e+09", "ninegrid_log_ok 1",
		"# TYPE ninegrid_commands_total counter", "# TYPE ninegrid_clients gauge", "# TYPE go_goroutines gauge",
	} {
		if !strings.Contains(body, "\n"+line+"\n") {
			t.Errorf("no line %s in\n%s", line, body)
		}
	}
}

func TestHealthAndReadinessFollowReplication(t *testing.T) {
	withFiles := func() *server.Server { return start(t, settings{"http": "127.0.0.1:0", "dir": t.TempDir()}) }
	primary, replica := withFiles(), withFiles()
	c := dial(t, replica)
	wantProbes := func(ready int) {
		t.Helper()
		healthy, _ := get(t, replica, "/healthz")
		if status, body := get(t, replica, "/readyz"); status != ready || healthy != 200 {
			t.Errorf("/healthz %d, /readyz %d %s", healthy, status, body)
		}
	}
	c.run("CONFIG SET requirepass secret", "REPLICAOF "+strings.Replace(primary.Addr(), ":", " ", 1))
	c.awaitInfo("master_link_status", "up")
	wantProbes(200)
	if _, body := get(t, primary, "/metrics"); !strings.Contains(body, `lag_bytes{replica="`+replica.Addr()+`"}`) {
		t.Errorf("no lag in\n%s", body)
	}
	if err := primary.Close(); err != nil {
		t.Fatal(err)
	}
	c.awaitInfo("master_link_status", "down")
	wantProbes(503)
}
