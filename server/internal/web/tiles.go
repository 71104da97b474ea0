package web

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	tilePrefix = "/tiles/"
	// deepestTile is the greatest zoom of GEOTILE.
	deepestTile = 24
)

// shareTiles lets the page that asks read the response, if it asks for tiles and http-origins has its origin. Such a page
// sends its own password: the browser is never told to lend it the one that was typed for the console.
func (s site) shareTiles(w http.ResponseWriter, r *http.Request) (shared bool) {
	if !strings.HasPrefix(r.URL.Path, tilePrefix) {
		return false
	}
	origin := r.Header.Get("Origin")
	w.Header().Set("Vary", "Origin")
	shared = origin != "" && slices.ContainsFunc(s.node.Instance.Settings().HTTPOrigins, func(allowed string) bool {
		return allowed == "*" || strings.EqualFold(allowed, origin)
	})
	if shared {
		w.Header().Set("Access-Control-Allow-Origin", origin)
	}
	return shared
}

// preflight answers a browser that asks, without a password, whether a page may send one.
func (s site) preflight(w http.ResponseWriter, r *http.Request) {
	if !s.shareTiles(w, r) {
		plain(w, http.StatusForbidden, unknownOrigin)
		return
	}
	w.Header().Set("Access-Control-Allow-Headers", "Authorization")
	w.Header().Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
}

const unknownOrigin = "this page's origin is not in the http-origins setting"

func (r *request) tileFields() []string {
	return strings.FieldsFunc(r.query.Get("fields"), func(c rune) bool { return c == ',' })
}

func (r *request) tile(z, x, y string) string {
	words := append([]string{"GEOTILE", r.PathValue("key"), z, x, y}, r.filters()...)
	if fields := r.tileFields(); len(fields) > 0 {
		words = slices.Concat(words, []string{"FIELDS", strconv.Itoa(len(fields))}, fields)
	}
	return r.do(words...).Text
}

func serveTile(w http.ResponseWriter, r *request) {
	y, isTile := strings.CutSuffix(r.PathValue("file"), ".mvt")
	if !isTile {
		plain(w, http.StatusNotFound, "a tile is at /tiles/KEY/{z}/{x}/{y}.mvt")
		return
	}
	r.selectDatabase()
	tile := r.tile(r.PathValue("z"), r.PathValue("x"), y)
	if r.err != nil {
		plain(w, statusOf(r.err), explain(r.err))
		return
	}
	w.Header().Set("Content-Type", "application/vnd.mapbox-vector-tile")
	_, _ = w.Write([]byte(tile)) // the client has gone
}

// A tileJSON describes a key's tiles, by version 3.0.0 of that specification.
type tileJSON struct {
	Version string        `json:"tilejson"`
	Name    string        `json:"name"`
	Tiles   []string      `json:"tiles"`
	MinZoom int           `json:"minzoom"`
	MaxZoom int           `json:"maxzoom"`
	Layers  []vectorLayer `json:"vector_layers"`
}

type vectorLayer struct {
	ID     string            `json:"id"`
	Fields map[string]string `json:"fields"`
}

func describeTiles(r *request) tileJSON {
	r.tile(strconv.Itoa(deepestTile), "0", "0") // whatever would refuse the tiles refuses this
	scheme := "http"
	if r.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https"
	}
	template := scheme + "://" + r.Host + tilePrefix + url.PathEscape(r.PathValue("key")) + "/{z}/{x}/{y}.mvt"
	if len(r.query) > 0 {
		template += "?" + r.query.Encode()
	}
	layer := func(id, nameProperty string) vectorLayer {
		fields := map[string]string{nameProperty: "String", "count": "Number"}
		for _, field := range r.tileFields() {
			fields[field] = "String"
		}
		return vectorLayer{id, fields}
	}
	return tileJSON{"3.0.0", r.PathValue("key"), []string{template}, 0, deepestTile,
		[]vectorLayer{layer("members", "member"), layer("fences", "fence")}}
}
