package web

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/ninegrid/ninegrid/internal/config"
	"github.com/ninegrid/ninegrid/server/internal/node"
)

// The requests are made in process, and only claim to come from another machine.
func TestProtectedModeAndLoading(t *testing.T) {
	n, err := node.New(node.Options{Settings: config.Default()})
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	want := func(path, remote string, status int) {
		t.Helper()
		request, response := httptest.NewRequest(http.MethodGet, "http://localhost"+path, nil), httptest.NewRecorder()
		request.RemoteAddr = remote
		New(n).ServeHTTP(response, request)
		if response.Code != status {
			t.Errorf("%s from %s: %d %s", path, remote, response.Code, response.Body)
		}
	}
	const outside, local = "192.0.2.1:1", "127.0.0.1:1"
	want("/api/keys", outside, http.StatusForbidden)
	want("/metrics", outside, http.StatusForbidden)
	want("/api/keys", local, http.StatusOK)
	want("/readyz", outside, http.StatusOK)
	n.Instance.SetLoading(true)
	want("/readyz", outside, http.StatusServiceUnavailable)
	want("/api/key?key=k", local, http.StatusServiceUnavailable)
	want("/healthz", outside, http.StatusOK)
	want("/metrics", local, http.StatusOK)
}
