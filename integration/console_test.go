package integration

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/ninegrid/ninegrid/internal/peer"
	"github.com/ninegrid/ninegrid/internal/resp"
)

const (
	memberColour, pickedColour, zoneColour, answerColour = 0x5cc8f5, 0xffc857, 0x6fdc9c, 0xff7ad9

	hostile = "<img src=x onerror=alert(1)>"
)

// A console is a browser and the server that it looks at.
type console struct {
	browser
	server *peer.Server
	client *resp.Client
	url    string
}

// do runs commands that are written as for redis-cli.
func (c console) do(lines ...string) {
	c.t.Helper()
	for _, line := range lines {
		words, err := resp.Split(line)
		if err != nil {
			c.t.Fatal(err)
		}
		mustDo(c.t, c.client, words...)
	}
}

func (c console) show(place string) { c.load(c.url + "#" + place) }

func (c console) clickMap(right, down float64) {
	x, y := c.middle()
	c.run(chromedp.MouseClickXY(x+right, y+down))
}

// The parts share one browser and one server, which are slow to start.
func TestTheConsoleInChromium(t *testing.T) {
	t.Parallel()
	b := openBrowser(t)
	port, err := peer.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	addr := "127.0.0.1:" + strconv.Itoa(port)
	server := startNinegrid(t, "--http", addr)
	for _, part := range []struct {
		name string
		run  func(console)
	}{
		{"demo", showsTheDemo}, {"members", findsStylesAndFollows}, {"zones", showsZonesAndEvents},
		{"grids", showsGrids}, {"tables", pagesThroughKeys}, {"commands", runsCommands}, {"hostile", keepsTextAsText},
		{"keyboard", worksByKeyboard}, {"touch", worksByTouch}, {"streets", drawsAStreetMap},
		{"outage", survivesAnOutage}, {"million", pansAMillion}, {"login", obeysTheLogin},
	} {
		t.Run(part.name, func(t *testing.T) {
			c := console{browser{t, b.ctx}, server, dial(t, server.Addr), "http://" + addr + "/"}
			c.run(chromedp.Navigate("about:blank"))
			c.do("FLUSHALL")
			part.run(c)
		})
	}
}

func showsTheDemo(c console) {
	c.load(startDemo(c.t).console)
	c.see("#about", "^drivers geo · 2,000 members · no expiry$")
	c.see("#caption", "^[12],[0-9]{3} in view · 2 zones$")
	c.see("#events", "(enter|exit)driver:[0-9]+(marais|eiffel-tower)")
	c.choose("#colour", "status")
	c.see("#legend", "^busyfree$")
	c.clickMap(150, 110)
	c.see("#picked", `^(driver:\d+[\d.]+ k?mstatus (free|busy)){5}$`)
	c.see("#figures", "Commands[0-9,]{5,}/s")
	c.seeDrawn(pickedColour)
	c.photograph("console")

	c.open("riders")
	c.see("#caption", "^(100,000|99,[0-9]{3}) in view · brighter")
	c.photograph("density")
	for range 6 {
		c.click("#zoom-in")
	}
	c.see("#caption", "^[1-9][0-9]{0,2} in view$")
	c.seeDrawn(memberColour)
}

func findsStylesAndFollows(c console) {
	c.do("GEOUPDATE places -9.1333 38.7167 1 FIELDS 2 name Lisbon country PT",
		"GEOUPDATE places -8.61 41.15 2 FIELDS 2 name Porto country PT",
		"GEOUPDATE places -3.7 40.42 3 FIELDS 2 name Madrid country ES",
		"GEOUPDATE places 2.35 48.85 4 FIELDS 13 name Paris a 1 b 2 c 3 d 4 e 5 f 6 g 7 h 8 i 9 j 10 k 11 last 13th")
	c.show("")
	c.see("#caption", "^4 in view$")
	c.until(`label.value == "name"`)
	c.choose("#colour", "country")
	c.see("#legend", "^ESPTno country$")
	c.seeDrawn(0xff8a5c)
	c.photograph("places")
	c.enter("#where", "country = PT")
	c.see("#caption", "^2 in view, filtered$")
	c.enter("#where", "country PT")
	c.see("#problem", "^a filter reads like")
	c.enter("#where", "")

	c.enter("#find", "paris")
	c.see("#found", "^Paris4 · name Paris.*4 of 13 fields$")
	c.see("#selected", "^Position2.35, 48.85.*last13th")
	c.enter("#find", "lisbon")
	c.seeView(-9.1333, 38.7167, 0.001)
	c.do("GEOUPDATE places -9.3 38.8 1")
	zoom := c.seeView(-9.3, 38.8, 0.001)

	c.enter("#where", "country != ES")
	c.until(`location.hash.includes("where")`)
	c.run(chromedp.Reload())
	c.see("#selected", "nameLisbon")
	c.see("#caption", "^1 in view, filtered$")
	c.see("#legend", "^PT$")
	if again := c.seeView(-9.3, 38.8, 0.001); again != zoom {
		c.t.Errorf("the zoom was %v, and is %v after a reload", zoom, again)
	}

	c.enter("#find", "40°25'12\"N 3.7° W")
	c.seeView(-3.7, 40.42, 0.001)
	c.enter("#find", "41.15, -8.61")
	c.see("#found-section", "two ways")
	c.see("#caption", "^No members in view")
	c.click("#found li:last-child button")
	c.seeView(-8.61, 41.15, 0.001)
	c.see("#caption", "^1 in view") // a click picks among what is drawn
	c.clickMap(0, 0)
	c.see("#selected", "namePorto")
	c.see("#pointer", `^41\.1[45]\d+° N, 8\.6[01]\d+° W$`)

	c.do("GEOUPDATE pacific 179 -17 a", "GEOUPDATE pacific -178 -18 b")
	c.show("key=pacific")
	if zoom := c.seeView(-179.5, -17.5, 0.1); zoom < 7 {
		c.t.Errorf("the antimeridian is framed at zoom %v", zoom)
	}
	c.do("DEL pacific")
	c.see("#about", "^pacific does not exist")
	c.see("#caption", "^$")
}

func showsZonesAndEvents(c console) {
	c.do(`FENCE.SET zones centre BYGEOJSON '{"type":"Polygon","coordinates":[[[2,48],[3,48],[3,49],[2,49],[2,48]]]}'
		FIELDS 1 fee 2.50`,
		`FENCE.SET zones road BYGEOJSON '{"type":"LineString","coordinates":[[1.5,48],[1.8,48.5],[3.5,49]]}'`)
	c.show("key=zones")
	c.seeView(2.5, 48.5, 0.01)
	c.see("#caption", "^No members in view · 2 zones$")
	c.seeDrawn(zoneColour)
	c.clickMap(0, 0)
	c.see("#zones", "^centrefee2.50$")
	c.photograph("zones")
	c.enter("#command", "FENCE.AT zones 2.5 48.5")
	c.seeDrawn(answerColour)
	c.click("#switch")
	c.see("#rows", "^ZoneFieldscentrefee: 2.50road$")

	for i := range 10 {
		c.do(fmt.Sprintf("FENCE.SET cars f%d FROMLONLAT 1 1 BYRADIUS 1 km STREAM s%[1]d", i))
	}
	c.do("FENCE.SET bikes f0 FROMLONLAT 1 1 BYRADIUS 1 km STREAM s0", "GEOUPDATE cars 1 1 car", "GEOUPDATE bikes 1 1 bike")
	c.show("key=cars")
	c.see("#events", `^([\d:]+entercarf\d){10}$`)
}

func showsGrids(c console) {
	c.do("GRID.CREATE sky 16 DIM 3", "GRID.CREATE crowd 100")
	for i := range 500 {
		c.do(fmt.Sprintf("GRID.MOVE crowd e%d %d %d FIELDS 1 team %d", i, i%25, i/25, i%2))
	}
	for i := range 50 {
		c.do(fmt.Sprintf("GRID.MOVE sky e%d %d %d 64", i, i%10, i/10))
	}
	c.show("key=sky")
	c.see("#caption", "^50 of 50 entities in view")
	c.click("#zoom-in")
	c.see("#caption", "^50 of 50 entities in view")

	c.open("crowd")
	c.see("#caption", "^500 of 500")
	c.enter("#find", "e7")
	c.see("#picked-section", "What e7 seesThe nearest 200 of 499")
	c.photograph("grid")
	c.do("GRID.MOVE crowd e7 900 -900")
	c.seeView(900, -900, 1)
}

func pagesThroughKeys(c console) {
	for i := range 60 {
		c.do(fmt.Sprint("RPUSH user:1 item", i))
	}
	c.do("EXPIRE user:1 7300", "SELECT 3", "SET other three")
	c.show("")
	c.see("#about", "^user:1 list · 60 elements · expires in 2 hours$")
	c.see("#rows", "^IndexElement0item0.*item49$")
	c.photograph("table")
	c.click("#next")
	c.until(`location.hash.includes("pages")`)
	c.run(chromedp.Reload())
	c.see("#rows", "^IndexElement50item50.*item59$")
	c.run(chromedp.SendKeys("#match", "user"))
	c.see("#keys", "^user:1list 60$")
	c.see("label:has(#db)", "^Database 0 · 1 key1 · empty2 · empty3 · 1 key")
	c.choose("#db", "3")
	c.see("#keys-note", "No key matches")
	c.see("#keys", "^$")
	c.show("db=3")
	c.see("#rows", "three")
}

func runsCommands(c console) {
	c.do("SET first v", "GEOUPDATE cafes 2.35 48.85 flore", "GEOUPDATE cafes 13.4 52.5 einstein")
	c.show("key=first")
	c.enter("#command", "DEL cafes")
	c.see("#reply", `^\(error\) DEL writes`)
	c.enter("#command", "XREAD BLOCK 0 STREAMS log $")
	c.see("#reply", `^\(error\) XREAD can wait`)
	c.enter("#command", "nearby cafes 2 48 COUNT 1")
	c.see("#reply", `^1\) "flore"$`)
	c.seeView(2.35, 48.85, 0.001)
	c.seeDrawn(answerColour)
}

func keepsTextAsText(c console) {
	for _, line := range []string{
		"GEOUPDATE $ 1 1 $ FIELDS 1 $ $", "FENCE.SET $ $ FROMLONLAT 1 1 BYRADIUS 1 km FIELDS 1 $ $ STREAM log",
	} {
		c.do(strings.ReplaceAll(line, "$", strconv.Quote(hostile)))
	}
	quoted := regexp.QuoteMeta(hostile)
	see := func(selectors ...string) {
		for _, selector := range selectors {
			c.see(selector, quoted)
		}
		c.until("document.images.length == 1") // the logo
	}
	c.show("")
	c.see("#caption", "^1 in view")
	c.choose("#colour", "%3Cimg+src%3Dx+onerror%3Dalert%281%29%3E")
	c.clickMap(0, 0)
	see("#keys", "#about", "#legend", "#label", "#selected", "#picked", "#zones", "#events", "title")
	c.enter("#find", "onerror")
	c.enter("#command", "GEOGET "+strconv.Quote(hostile)+" "+strconv.Quote(hostile))
	see("#found", "#reply")
	c.click("#switch")
	see("#rows")
}

// pansAMillion zooms from a million members to a few. It bounds the work of a frame, and only reports its time.
func pansAMillion(c console) {
	if *soak == 0 {
		c.t.Skip("it needs -soak")
	}
	random, n := rand.New(rand.NewPCG(1, 1)), 0
	for n < 1_000_000 {
		sendBatch(c.t, c.client, func() []string {
			n++
			lon, lat := 104+0.03*random.NormFloat64(), 30.66+0.02*random.NormFloat64()
			return []string{"GEOUPDATE", "city", fmt.Sprint(lon), fmt.Sprint(lat), strconv.Itoa(n)}
		})
	}
	c.show("key=city")
	c.see("#caption", "^(1,000,000|999,[0-9]{3}) in view")
	c.photograph("million")
	c.do("CONFIG RESETSTAT")
	x, y := c.middle()
	c.evaluate(fmt.Sprintf(`window.frameTimes = [], window.marks = 0, window.mostMarks = 0,
		["fillRect", "fill", "fillText"].forEach((name, _, __, pen = CanvasRenderingContext2D.prototype, paint = pen[name]) =>
			pen[name] = function (...given) { marks++; paint.apply(this, given); }),
		window.requestAnimationFrame = ((next) => (draw) => next(() => {
			const began = performance.now();
			marks = 0; draw(); frameTimes.push(performance.now() - began); mostMarks = Math.max(mostMarks, marks);
		}))(requestAnimationFrame.bind(window)),
		setInterval(() => stage.dispatchEvent(new WheelEvent("wheel", {deltaY: -8, clientX: %v, clientY: %v})), 16)`, x, y))
	c.see("#caption", "^[0-9]{1,3} in view$")
	c.until("mostMarks > 1000 && mostMarks < 17000")
	c.t.Logf("frames, and their median and longest ms: %s\n%s",
		c.evaluate("[frameTimes.length, frameTimes.sort((a, b) => a - b)[frameTimes.length >> 1], frameTimes.at(-1)]"),
		regexp.MustCompile("cmdstat_geocells.*").FindString(mustDo(c.t, c.client, "INFO", "commandstats").Text))
}
