package integration

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/ninegrid/ninegrid/internal/resp"
)

var screenshots = flag.String("screenshots", "", "save pictures of the console in this `folder`")

// A runningDemo is what ninegrid demo printed.
type runningDemo struct {
	console, addr string
	suggestions   [][]string
}

func startDemo(t *testing.T) (demo runningDemo) {
	cmd := program(t, ninegridBinary(t), "demo", "--port", "0", "--http", "127.0.0.1:0")
	cmd.Dir, cmd.Stderr = t.TempDir(), t.Output()
	output, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("the demo did not start")
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has killed it
		if files, _ := os.ReadDir(cmd.Dir); len(files) > 0 {
			t.Errorf("the demo left %v", files)
		}
	})
	for lines := bufio.NewScanner(output); lines.Scan() && !strings.Contains(lines.Text(), "Ctrl-C"); {
		demo.console += regexp.MustCompile(`http://\S+`).FindString(lines.Text())
		if words := strings.Fields(lines.Text()); len(words) > 3 && words[0] == "redis-cli" {
			demo.addr, demo.suggestions = "127.0.0.1:"+words[2], append(demo.suggestions, words[3:])
		}
	}
	if demo.console == "" || demo.addr == "" {
		t.Fatalf("the demo printed only %v", demo)
	}
	return demo
}

func TestTheDemoMovesAndItsSuggestionsWork(t *testing.T) {
	demo := startDemo(t)
	c := dial(t, demo.addr)
	for _, words := range demo.suggestions {
		first := mustDo(t, c, words...)
		if len(first.Elems) == 0 {
			t.Errorf("%q gave %s", words, first)
		}
		eventually(t, words[0]+" changes", func() bool { return mustDo(t, c, words...).String() != first.String() })
	}
}

type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		skipMissing(t, "chromium")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*waitTimeout)
	t.Cleanup(cancel)
	// No name resolves, so the console has no network beyond its server. Root cannot have the sandbox.
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.WSURLReadTimeout(waitTimeout), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	b.run(chromedp.EmulateViewport(1280, 720))
	return b
}

func (b browser) run(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

func (b browser) evaluate(expression string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.t.Fatal(err)
	}
	return text
}

// see waits until an element's text matches.
func (b browser) see(selector, pattern string) {
	b.t.Helper()
	var text string
	defer func() {
		if b.t.Failed() {
			b.t.Logf("%s has %q, and the page:\n%s", selector, text, b.evaluate("document.body.innerText"))
		}
	}()
	eventually(b.t, selector+" shows "+pattern, func() bool {
		text = b.evaluate(fmt.Sprintf("document.querySelector(%q)?.textContent", selector))
		return regexp.MustCompile(pattern).MatchString(text)
	})
}

// seeDrawn waits until the canvas has pixels of a colour.
func (b browser) seeDrawn(red, green, blue int) {
	b.t.Helper()
	eventually(b.t, "the canvas is drawn", func() bool {
		return b.evaluate(fmt.Sprintf(`stage.getContext("2d").getImageData(0, 0, stage.width, stage.height).data
			.some((v, i, all) => i %% 4 == 0 && v == %d && all[i+1] == %d && all[i+2] == %d)`, red, green, blue)) == "true"
	})
}

func (b browser) open(key string) { b.run(chromedp.Click(fmt.Sprintf("#keys button[value=%q]", key))) }

func (b browser) photograph(name string) {
	if *screenshots == "" {
		return
	}
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}

func TestTheConsoleInChromium(t *testing.T) {
	b, demo := openBrowser(t), startDemo(t)
	c := dial(t, demo.addr)
	b.run(chromedp.Navigate(demo.console))
	b.see("#caption", "^drivers: [12],[0-9]{3} in view$")
	b.see("#events", "(enter|exit)driver:[0-9]+(marais|eiffel-tower)")
	b.run(chromedp.MouseClickXY(745, 475))
	b.see("#picked", `^(driver:\d+[\d.]+ k?mstatus (free|busy)){5}$`)
	b.see("#figures", "Commands[0-9,]{5,}/s")
	b.seeDrawn(0xff, 0xc8, 0x57)
	b.photograph("console")

	b.open("riders")
	b.see("#caption", "^riders: (100,000|99,[0-9]{3}) in view · brighter")
	b.photograph("density")
	for range 6 {
		b.run(chromedp.Click("#zoom-in"))
	}
	b.see("#caption", "^riders: [1-9][0-9]{0,2} in view$")
	b.seeDrawn(0x5c, 0xc8, 0xf5)

	b.open("arena")
	b.see("#caption", "^arena: 600 of 600 entities")
	b.see("#picked-title", `^What player:\d+ sees$`)
	b.see("#picked", `^player:\d+`)
	b.photograph("grid")

	const hostile = "<img src=x onerror=alert(1)>"
	mustDo(t, c, "GEOUPDATE", hostile, "179.9", "-17", hostile, "FIELDS", "1", hostile, hostile)
	mustDo(t, c, "GEOUPDATE", hostile, "-70", "40", "far")
	for name, shape := range map[string]string{
		hostile: "FROMLONLAT 179.9 -17 BYRADIUS 2000 km", "box": "FROMLONLAT 20 50 BYBOX 3000 2000 km",
		"cells": "FROMLONLAT 20 -20 BYCELL 2", "bounds": "BYBOUNDS 60 0 90 20",
		"geojson": `BYGEOJSON {"type":"Polygon","coordinates":[[[-60,-30],[-20,-30],[-40,10],[-60,-30]]]}`,
	} {
		mustDo(t, c, append(append([]string{"FENCE.SET", hostile, name}, strings.Fields(shape)...), "STREAM", "log")...)
	}
	b.run(chromedp.SendKeys("#match", "<img*"))
	b.open("%3Cimg+src%3Dx+onerror%3Dalert%281%29%3E")
	quoted := regexp.QuoteMeta(hostile)
	b.see("#caption", "^"+quoted+": 2 in view")
	b.run(chromedp.MouseClickXY(900, 400))
	b.see("#keys", quoted)
	b.see("#picked", "^"+quoted+".*"+quoted+" "+quoted)
	b.see("#events", "enter"+quoted+quoted)
	b.photograph("world")
	if images := b.evaluate("document.images.length"); images != "1" {
		t.Errorf("the page has %s images, but only its logo is its own", images)
	}
	if *soak > 0 {
		panAMillion(b, c)
	}
}

// panAMillion reports the page's own work for each frame. It is a measurement, and has no limit.
func panAMillion(b browser, c *resp.Client) {
	random, n := rand.New(rand.NewPCG(1, 1)), 0
	for n < 1_000_000 {
		sendBatch(b.t, c, func() []string {
			n++
			lon, lat := 104+0.03*random.NormFloat64(), 30.66+0.02*random.NormFloat64()
			return []string{"GEOUPDATE", "city", fmt.Sprint(lon), fmt.Sprint(lat), strconv.Itoa(n)}
		})
	}
	b.run(chromedp.Navigate(b.evaluate("location.origin")))
	b.open("city")
	b.see("#caption", "^city: (1,000,000|999,[0-9]{3}) in view")
	b.photograph("million")
	mustDo(b.t, c, "CONFIG", "RESETSTAT")
	b.evaluate(`window.frameTimes = [], window.requestAnimationFrame = ((next) => (draw) => next(() => {
		const began = performance.now(); draw(); frameTimes.push(performance.now() - began);
	}))(requestAnimationFrame.bind(window)), setInterval(() => stage.dispatchEvent(
		new WheelEvent("wheel", {deltaY: -8, clientX: 600, clientY: 380})), 16)`)
	b.see("#caption", "^city: [0-9]{1,3} in view$")
	b.t.Logf("frames, and their median and longest ms: %s\n%s",
		b.evaluate("[frameTimes.length, frameTimes.sort((a, b) => a - b)[frameTimes.length >> 1], frameTimes.at(-1)]"),
		regexp.MustCompile("cmdstat_geocells.*").FindString(mustDo(b.t, c, "INFO", "commandstats").Text))
}
