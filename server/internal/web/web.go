// Package web serves the console, metrics and health checks.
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
	routes.Handle("GET /api/status", s.guarded(asJSON(status)))
	routes.Handle("GET /api/keys", s.guarded(asJSON(listKeys)))
	routes.Handle("GET /api/extent", s.guarded(asJSON(geoExtent)))
	routes.Handle("GET /api/map", s.guarded(asJSON(geoMap)))
	routes.Handle("GET /api/nearest", s.guarded(asJSON(geoNearest)))
	routes.Handle("GET /api/fences", s.guarded(asJSON(listFences)))
	routes.Handle("GET /api/events", s.guarded(asJSON(fenceEvents)))
	routes.Handle("GET /api/grid", s.guarded(asJSON(gridWorld)))
	routes.Handle("GET /api/view", s.guarded(asJSON(gridView)))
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
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if reason := s.refusal(r); reason != "" {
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
		serve(w, &request{Request: r, query: r.URL.Query(), session: session})
	}
}

func (s site) refusal(r *http.Request) string {
	settings := s.node.Instance.Settings()
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	origin := r.Header.Get("Sec-Fetch-Site")
	switch {
	case !knownHost(r.Host, settings.HTTPHosts):
		return "this host name is not in the http-hosts setting"
	case settings.ProtectedMode && s.node.Instance.PasswordFree() && !remote.Addr().IsLoopback():
		return "ninegrid is in protected mode: while it has no password, it serves only its own machine"
	case (origin == "cross-site" || origin == "same-site") && r.URL.Path != "/":
		return "other sites may only link to the console"
	}
	return ""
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
		if db := r.query.Get("db"); db != "" && db != "0" {
			r.do("SELECT", db)
		}
		result := route(r)
		if r.err != nil {
			plain(w, statusOf(r.err), r.err.Error())
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // the client has gone
	}
}

func statusOf(err error) int {
	switch code, _, _ := strings.Cut(err.Error(), " "); {
	case code == "NOPERM":
		return http.StatusForbidden
	case code == "LOADING", code == "MASTERDOWN", code == "CLUSTERDOWN", errors.Is(err, node.ErrWouldWait):
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}
