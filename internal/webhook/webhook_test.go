package webhook

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestAllowListMatchesWholeHostsAndPathSegments(t *testing.T) {
	list, err := ParseAllowList("https://hooks.invalid/team http://other.invalid:8080")
	if err != nil {
		t.Fatal(err)
	}
	for target, allowed := range map[string]bool{
		"https://hooks.invalid/team": true, "https://HOOKS.invalid:443/team/a?b=c": true,
		"http://other.invalid:8080": true, "http://other.invalid:8080/any": true,
		"http://hooks.invalid/team": false, "https://hooks.invalid/teams": false, "https://hooks.invalid": false,
		"https://hooks.invalid.more.invalid/team": false, "https://hooks.invalid@more.invalid/team": false,
		"https://hooks.invalid/team/../admin": false, "https://hooks.invalid/team/%2e%2e/admin": false,
		"https://hooks.invalid/team%2fx": false, "https://hooks.invalid/team/a\r\nB: c": false,
		"http://other.invalid": false, "http://other.invalid:80801": false, "other.invalid:8080": false, "": false,
	} {
		if err := list.Check(target); (err == nil) != allowed {
			t.Errorf("%q: %v", target, err)
		}
	}
	for _, entry := range []string{"hooks.invalid", "ftp://hooks.invalid", "https://*.invalid", "https://a.invalid?q"} {
		if _, err := ParseAllowList(entry); err == nil {
			t.Errorf("%s was accepted as an entry", entry)
		}
	}
}

func TestASilentReceiverTimesOut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		<-request.Context().Done()
	}))
	defer server.Close()
	event := Event{ID: "1-0", Fields: func(func([]byte, []byte) bool) {}}
	err := NewSender().Send(t.Context(), Attempt{URL: server.URL, Timeout: 20 * time.Millisecond}, event)
	if err == nil || errors.Is(err, ErrRejected) || !strings.Contains(err.Error(), "webhook-timeout") {
		t.Errorf("got %v", err)
	}
}
