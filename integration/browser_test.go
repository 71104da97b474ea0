package integration

import (
	"context"
	"flag"
	"fmt"
	"math"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

var screenshots = flag.String("screenshots", "", "save pictures of the console in this `folder`")

type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		skipMissing(t, "chromium")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*waitTimeout)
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

// seeDrawn waits until the canvas has pixels of a colour, given as 0xRRGGBB.
func (b browser) seeDrawn(colour int) {
	b.t.Helper()
	b.until(fmt.Sprintf(`new Uint32Array(stage.getContext("2d").getImageData(0, 0, stage.width, stage.height).data.buffer)
		.includes(0xff%02x%02x%02x)`, colour&0xff, colour>>8&0xff, colour>>16))
}

func (b browser) open(key string) {
	b.click(fmt.Sprintf("#keys button[value=%q]", url.QueryEscape(key)))
}

func (b browser) click(selector string) { b.run(chromedp.Click(selector)) }

// load opens a page afresh, also if only the part after the # differs.
func (b browser) load(address string) {
	b.run(chromedp.Navigate("about:blank"), chromedp.Navigate(address))
}

// enter replaces the text in a box, and presses Enter.
func (b browser) enter(selector, text string) {
	b.evaluate(fmt.Sprintf("(box => (box.focus(), box.value = %q))(document.querySelector(%q))", text, selector))
	b.run(chromedp.KeyEvent(kb.Enter))
}

// choose picks an option of a list, once it is there.
func (b browser) choose(selector, value string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`(list => (list.value = %q, list.value == %[1]q && list.dispatchEvent(new Event("change"))))
		(document.querySelector(%q))`, value, selector))
}

func (b browser) until(condition string) {
	b.t.Helper()
	eventually(b.t, condition, func() bool { return b.evaluate(condition) == "true" })
}

// middle returns the middle of the map, on the screen.
func (b browser) middle() (x, y float64) {
	place := b.evaluate(`(box => (box.x + box.width / 2) + " " + (box.y + box.height / 2))(stage.getBoundingClientRect())`)
	if _, err := fmt.Sscan(place, &x, &y); err != nil {
		b.t.Fatal(err)
	}
	return x, y
}

// seeView waits until the address has a middle within a distance of this one, and returns its zoom.
func (b browser) seeView(x, y, within float64) (zoom float64) {
	b.t.Helper()
	var view string
	defer func() {
		if b.t.Failed() {
			b.t.Log("the view is", view)
		}
	}()
	eventually(b.t, fmt.Sprint("the middle is at ", x, y), func() bool {
		var atX, atY float64
		view = b.evaluate(`new URLSearchParams(location.hash).get("view")`)
		_, err := fmt.Sscanf(view, "%f,%f,%f", &atX, &atY, &zoom)
		return err == nil && math.Hypot(atX-x, atY-y) <= within
	})
	return zoom
}

// touch puts fingers down or moves them, each given as x and y. Without any it lifts them.
func (b browser) touch(kind input.DispatchTouchEventType, fingers ...float64) {
	b.t.Helper()
	points := []*input.TouchPoint{}
	for i := 0; i < len(fingers); i += 2 {
		points = append(points, &input.TouchPoint{X: fingers[i], Y: fingers[i+1]})
	}
	_, err := chromedp.Call(b.ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: kind, TouchPoints: points})
	if err != nil {
		b.t.Fatal(err)
	}
}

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
