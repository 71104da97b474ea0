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

func TestRetryAfterInSecondsOrAsADate(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, answer := range []struct {
		status      int
		after, date string
		want        time.Duration // 0 for no wait
	}{
		{503, "30", "", 30 * time.Second},
		{403, "30", "", 30 * time.Second},
		{429, "99999999999999999999999", "", maxRetryAfter},
		{503, "Thu, 01 Jan 2026 00:05:00 GMT", "", 5 * time.Minute},
		{503, "Thu, 01 Jan 2026 03:05:00 GMT", "Thu, 01 Jan 2026 03:00:00 GMT", 5 * time.Minute},
		{503, "-5", "", 0},
		{503, "soon", "", 0},
		{202, "30", "", 0},
	} {
		header := http.Header{"Retry-After": {answer.after}, "Date": {answer.date}}
		err := checkResponse(&http.Response{StatusCode: answer.status, Header: header}, now)
		var wait time.Duration
		if refusal, ok := errors.AsType[*RetryAfterError](err); ok {
			wait = refusal.Until.Sub(now)
		}
		if wait != answer.want || errors.Is(err, ErrRejected) || (err == nil) != (answer.status == 202) {
			t.Errorf("%+v: %v", answer, err)
		}
	}
}
