package integration

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// These parts of TestTheConsoleInChromium are about the ways of reaching the console.

func worksByKeyboard(c console) {
	words := "MSET"
	for i := range 1000 {
		words += fmt.Sprintf(" key:%d v", i)
	}
	c.do(words, "GEOUPDATE a 1 1 middle", "GEOUPDATE b 1 1 x", "GEOUPDATE c 1 1 x")
	c.show("")
	c.see("#keys-note", "200 of more")
	c.see("#caption", "^1 in view")
	c.run(chromedp.KeyEvent(kb.Tab + kb.Enter))
	c.until("document.activeElement == stage")
	c.seeDrawn(0xffffff) // the cross
	c.run(chromedp.KeyEvent(kb.Enter))
	c.see("#selected-section h2", "^middle$")

	c.evaluate("match.focus()")
	c.run(chromedp.KeyEvent(kb.Tab + kb.ArrowDown))
	c.until(`document.activeElement.value == "b"`)
	c.do("GEOUPDATE ab 1 1 x", "DEL a")
	c.see("#keys", "^abgeo 1bgeo")
	c.until(`document.activeElement.value == "b"`)
	c.run(chromedp.KeyEvent(kb.Tab))
	c.until(`document.activeElement.closest("main") != null`)
}

func worksByTouch(c console) {
	c.run(chromedp.EmulateViewport(390, 720, chromedp.EmulateMobile, chromedp.EmulateTouch))
	defer c.run(chromedp.EmulateViewport(1280, 720))
	c.do("GEOUPDATE cafes 2.35 48.85 flore FIELDS 1 seats 40", "GEOUPDATE cafes 2.4 48.87 pure", "SET note v")
	c.show("key=cafes&view=2.35,48.85,11")
	c.see("#caption", "^2 in view")
	x, y := c.middle()
	c.touch("touchStart", x-40, y, x+40, y)
	for apart := 50.0; apart <= 160; apart += 22 {
		c.touch("touchMove", x-apart, y, x+apart, y)
	}
	c.touch("touchEnd")
	c.until(`!location.hash.endsWith(",11")`)
	c.see("#caption", "^1 in view")
	eventually(c.t, "four times the spread is two steps of zoom", func() bool {
		return math.Abs(c.seeView(2.35, 48.85, 0.0005)-13) < 0.05
	})

	c.run(chromedp.TapXY(x+8, y))
	c.see("#selected", "seats40")
	c.until("selected.getBoundingClientRect().bottom <= innerHeight && selected.getBoundingClientRect().top > 400")
	c.photograph("phone")
	for _, button := range []string{"#show-tools", "#show-keys"} {
		c.click(button)
		c.until(`[...document.querySelectorAll("button, input, select")].every((control) =>
			!control.offsetHeight || control.offsetHeight >= 44 && control.offsetWidth >= 44)`)
		c.until("document.documentElement.scrollWidth <= 390 && document.documentElement.scrollHeight <= 720")
		c.photograph("phone-" + button[6:])
	}
	c.open("note")
	c.see("#rows", "0v")
}

func drawsAStreetMap(c console) {
	tile := image.NewRGBA(image.Rect(0, 0, 1, 1))
	tile.Set(0, 0, color.RGBA{R: 255, A: 255})
	var asked sync.Map
	tiles := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(r.URL.Path, true)
		_ = png.Encode(w, tile)
	}))
	defer tiles.Close()
	c.do("GEOUPDATE cafes 2.35 48.85 flore")
	const place = "key=cafes&view=2.35,48.85,9.5"
	c.show(place)
	c.see("#caption", "^1 in view")
	c.until(`performance.getEntriesByType("resource").every(({ name }) => name.startsWith(location.origin))`)

	c.do("CONFIG SET http-basemap " + tiles.URL + "/{z}/{x}/{y}.png http-basemap-credit '" + hostile + "'")
	defer c.do("CONFIG SET http-basemap ''")
	c.show(place)
	c.see("#credit", "^<img")
	x, y := c.middle()
	eventually(c.t, "the tile of Paris is drawn", func() bool {
		_, fetched := asked.Load("/10/518/352.png")
		picture, err := chromedp.Run(c.ctx, chromedp.CaptureScreenshot())
		if err != nil {
			c.t.Fatal(err)
		}
		screen, _ := png.Decode(bytes.NewReader(picture))
		red, green, _, _ := screen.At(int(x)-30, int(y)+30).RGBA()
		return fetched && red > 4*green
	})
}

func survivesAnOutage(c console) {
	c.do("GEOUPDATE a 1 1 x", "GEOUPDATE b 2 2 x", "GEOUPDATE b 3 3 y")
	c.show("")
	c.see("#caption", "^1 in view")
	c.server.Kill()
	c.open("b")
	c.see("#problem", "does not answer")
	if err := c.server.Restart(); err != nil {
		c.t.Fatal(err)
	}
	c.see("#caption", "^2 in view")
	c.see("#problem", "^$")

	_ = c.server.Signal(syscall.SIGSTOP)
	defer func() { _ = c.server.Signal(syscall.SIGCONT) }()
	c.see("body.stale #problem", "does not answer")
	_ = c.server.Signal(syscall.SIGCONT)
	c.see("#problem", "^$")

	mustDo(c.t, dial(c.t, c.server.Addr), "CLIENT", "PAUSE", "1500")
	c.see("body.stale #problem", "paused")
	c.see("#problem", "^$")
}

func obeysTheLogin(c console) {
	c.do("GEOUPDATE open 1 1 x", "GEOUPDATE secret 1 1 hidden", "ACL SETUSER viewer on >word %R~open +@read",
		"CONFIG SET requirepass admin")
	c.load(strings.Replace(c.url, "//", "//viewer:word@", 1))
	c.see("#caption", "^1 in view$")
	c.see("#keys", "^opengeo 1$")
	c.see("#figures", "may not run INFO")
	c.see("#problem", "^$")
	c.enter("#command", "ZRANGE secret 0 -1")
	c.see("#reply", `^\(error\) Not allowed`)
	c.evaluate(`location.hash = "key=secret"`)
	c.see("#problem", "^Not allowed")
	c.see("#caption", "^$")
}
