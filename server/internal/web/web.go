// Package web serves the console, vector tiles, metrics and health checks.
//
// Whatever a route shows, it learns from read-only commands in a session of the request's user. So it cannot reach
// past that user's rules, and needs no rules of its own.
package web

import (
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/ninegrid/ninegrid/server/internal/node"
)

//go:embed console
var files embed.FS

const contentPolicy = "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'; " +
	"require-trusted-types-for 'script'"

type site struct{ node *node.Node }

// New returns the routes of a server.
func New(n *node.Node) http.Handler {
	s, routes := site{n}, http.NewServeMux()
	console, _ := fs.Sub(files, "console") // the name is valid
	pages := http.FileServerFS(console)
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { plain(w, http.StatusOK, "ok") })
	routes.HandleFunc("GET /readyz", s.readiness)
	routes.Handle("GET /metrics", s.guarded(serveMetrics))
	routes.Handle("GET /", s.guarded(func(w http.ResponseWriter, r *request) { pages.ServeHTTP(w, r.Request) }))
	for path, serve := range map[string]func(http.ResponseWriter, *request){
		"status": asJSON(status), "databases": asJSON(listDatabases), "keys": asJSON(listKeys),
		"key": asJSON(openKey), "page": asJSON(readPage), "command": asJSON(runCommand),
		"map": asJSON(geoMap), "nearest": asJSON(geoNearest), "member": asJSON(geoMember),
		"fields": asJSON(geoFields), "find": asJSON(geoFind),
		"fences": asJSON(listFences), "zones": asJSON(clickedFences),
		"streams": asJSON(fenceStreams), "events": asJSON(fenceEvents),
		"grid": asJSON(gridWorld), "grid-extent": asJSON(gridExtent), "view": asJSON(gridView),
		"entity": asJSON(gridEntity), "grid-fields": asJSON(gridFields), "grid-find": asJSON(gridFind),
	} {
		routes.Handle("GET /api/"+path, s.guarded(serve))
	}
	routes.Handle("GET /tiles/{key}/{z}/{x}/{file}", s.guarded(serveTile))
	routes.Handle("GET /tiles/{key}/tiles.json", s.guarded(asJSON(describeTiles)))
	routes.HandleFunc("OPTIONS /tiles/", s.preflight)
	return routes
}

func plain(w http.ResponseWriter, status int, text string) { http.Error(w, text, status) }

func (s site) readiness(w http.ResponseWriter, _ *http.Request) {
	if reason := s.node.NotReady(); reason != "" {
		plain(w, http.StatusServiceUnavailable, reason)
	} else {
		plain(w, http.StatusOK, "ok")
	}
}

// guarded admits a request as the RESP port would its client, and opens its session.
func (s site) guarded(serve func(http.ResponseWriter, *request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		images := "; img-src 'self' " + s.node.Instance.Settings().HTTPBasemap.Origin
		w.Header().Set("Content-Security-Policy", contentPolicy+images)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if reason := s.refusal(r, s.shareTiles(w, r)); reason != "" {
			plain(w, http.StatusForbidden, reason)
			return
		}
		session := s.node.Local(r.RemoteAddr)
		defer session.Close()
		if !logIn(session, r) {
			w.Header().Set("WWW-Authenticate", `Basic realm="ninegrid", charset="UTF-8"`)
			plain(w, http.StatusUnauthorized, "log in with a ninegrid user and password")
			return
		}
		serve(w, &request{Request: r, query: r.URL.Query(), node: s.node, session: session})
	}
}

// refusal returns why a request is refused, if it is. shared says that it may come from another site.
func (s site) refusal(r *http.Request, shared bool) string {
	settings := s.node.Instance.Settings()
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	origin := r.Header.Get("Sec-Fetch-Site")
	switch {
	case !knownHost(r.Host, settings.HTTPHosts):
		return "this host name is not in the http-hosts setting"
	case settings.ProtectedMode && s.node.Instance.PasswordFree() && !remote.Addr().IsLoopback():
		return "ninegrid is in protected mode: while it has no password, it serves only its own machine"
	case shared || origin != "cross-site" && origin != "same-site" || r.URL.Path == "/":
		return ""
	case strings.HasPrefix(r.URL.Path, tilePrefix):
		return unknownOrigin
	}
	return "other sites may only link to the console"
}

// knownHost keeps a page from reaching the server by pointing its own name at the server's address.
func knownHost(header string, names []string) bool {
	host, _, err := net.SplitHostPort(header)
	if err != nil {
		host = strings.Trim(header, "[]")
	}
	matches := func(name string) bool { return strings.EqualFold(name, host) }
	return net.ParseIP(host) != nil || matches("localhost") || slices.ContainsFunc(names, matches)
}

func logIn(session *node.Local, r *http.Request) bool {
	user, password, given := r.BasicAuth()
	if !given {
		return session.Authenticated()
	}
	if user == "" {
		user = "default"
	}
	_, err := session.Do("AUTH", user, password)
	return err == nil
}

// asJSON answers with a route's result, or with the first error of its commands.
func asJSON[T any](route func(*request) T) func(http.ResponseWriter, *request) {
	return func(w http.ResponseWriter, r *request) {
		r.selectDatabase()
		result := route(r)
		if r.err != nil {
			plain(w, statusOf(r.err), explain(r.err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // the client has gone
	}
}

func statusOf(err error) int {
	switch code, _, _ := strings.Cut(err.Error(), " "); {
	case code == "NOPERM", errors.Is(err, errNotReadOnly):
		return http.StatusForbidden
	case code == "LOADING", code == "MASTERDOWN", code == "CLUSTERDOWN", errors.Is(err, node.ErrWouldWait):
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

// explain rewords the errors that would puzzle someone who has typed no command.
func explain(err error) string {
	if errors.Is(err, node.ErrWouldWait) {
		return "The server is paused."
	}
	if reason, refused := strings.CutPrefix(err.Error(), "NOPERM "); refused {
		return "Not allowed. " + reason + "."
	}
	return err.Error()
}
