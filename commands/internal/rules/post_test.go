package rules_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ninegrid/ninegrid/commands/internal/commandtest"
)

// A testReceiver answers with a status that the test sets, and notes every request.
type testReceiver struct {
	url string

	mu         sync.Mutex
	status     int
	retryAfter string
	requests   []*http.Request
	bodies     []string
	accepted   []string
}

func newReceiver(c *commandtest.Client) *testReceiver {
	r := &testReceiver{status: http.StatusOK}
	r.url = c.ServeAllowed(r)
	return r
}

func (r *testReceiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests, r.bodies = append(r.requests, request), append(r.bodies, string(body))
	if r.status == http.StatusOK {
		var event struct{ ID string }
		_ = json.Unmarshal(body, &event) // a test then misses the ID
		r.accepted = append(r.accepted, event.ID)
	}
	if r.retryAfter != "" {
		w.Header().Set("Retry-After", r.retryAfter)
	}
	w.Header().Set("Location", "/elsewhere")
	w.WriteHeader(r.status)
}

func (r *testReceiver) answer(status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = status
}

func TestAWebhookIsSignedJSON(t *testing.T) {
	c := commandtest.NewClient(t)
	r := newReceiver(c)
	c.Run("CONFIG SET webhook-secret key", "RULE.SET s r POST "+r.url+"/hook?from=ninegrid",
		`XADD s 1-0 text "a\"\r\nX-Added: 1"`, `XADD s 2-0 raw "\xff"`)
	c.RunRules()
	want := []string{
		`{"stream":"s","rule":"r","id":"1-0","event":{"text":"a\"\r\nX-Added: 1"}}`,
		`{"stream":"s","rule":"r","id":"2-0","event":{"cmF3":"/w=="},"base64":true}`,
	}
	if !slices.Equal(r.bodies, want) {
		t.Fatalf("got %q", r.bodies)
	}
	mac := hmac.New(sha256.New, []byte("key"))
	mac.Write([]byte("1767225600." + want[0]))
	request := r.requests[0]
	if h := request.Header; h.Get("Ninegrid-Signature") != "sha256="+hex.EncodeToString(mac.Sum(nil)) ||
		h.Get("Ninegrid-Timestamp") != "1767225600" || h.Get("X-Added") != "" ||
		request.RequestURI != "/hook?from=ninegrid" {
		t.Errorf("got %s with %v", request.RequestURI, h)
	}
}

func TestAReceiverThatIsAwayForMinutesGetsEveryEventInOrder(t *testing.T) {
	c := commandtest.NewClient(t)
	r := newReceiver(c)
	c.Run(`RULE.SET s r IF 'event.skip == ""' DO 2 INCR n POST ` + r.url)
	var ids []string
	for _, status := range []int{503, 500, 408, 409, 425, 429, 302, 307} {
		r.answer(status)
		for range 60 {
			ids = append(ids, c.Run("XADD s * skip 1", "XADD s * a 1").Text)
		}
		c.Advance(5 * time.Minute)
		wantRuleError(c, "s r", fmt.Sprint("status ", status))
		c.Want("GET n", fmt.Sprintf(`"%d"`, len(ids)))
	}
	wantRule(c, "s r", fmt.Sprint("failed 0 lag ", len(ids)))
	c.CheckReplay()
	r.answer(http.StatusOK)
	c.RunRules()
	if !slices.Equal(r.accepted, ids) {
		t.Errorf("accepted %v\nwant %v", r.accepted, ids)
	}
	if slices.ContainsFunc(r.requests, func(request *http.Request) bool { return request.URL.Path != "/" }) {
		t.Error("a redirect was followed")
	}
}

func TestTrimmedEventsWaitForTheReceiverAndRejectedOnesAreCounted(t *testing.T) {
	c := commandtest.NewClient(t)
	r := newReceiver(c)
	r.answer(http.StatusBadGateway)
	c.Run("RULE.SET s r POST " + r.url)
	for range 1000 {
		c.Run("XADD s * a 1")
	}
	c.RunRules()
	c.Run("XTRIM s MAXLEN 2")
	wantRule(c, "s r", "lag 1000 trimmed 0")
	c.CheckReplay()
	r.answer(http.StatusUnprocessableEntity)
	c.RunRules()
	wantRule(c, "s r", "lag 0 failed 1000")
	wantRuleError(c, "s r", "rejected the event with status 422")
	c.Want("XLEN {s}:failed", "1000")
}

func TestWaitingEventsGoToTheNewURLIfItIsAllowed(t *testing.T) {
	c := commandtest.NewClient(t)
	old := newReceiver(c)
	c.Run("RULE.SET s r POST "+old.url, "XADD s 1-0 a 1")
	r := newReceiver(c) // now the only one allowed, as after a restart with other settings
	c.RunRules()
	wantRuleError(c, "s r", "paused: the URL is outside webhook-allow")
	c.Run("RULE.SET s r IF false POST " + r.url)
	c.RunRules()
	if len(old.requests) != 0 || !slices.Equal(r.accepted, []string{"1-0"}) {
		t.Errorf("the old receiver got %d requests, and the new one %v", len(old.requests), r.accepted)
	}
}

func TestAnIdempotencyKeyBelongsToOneEventOfOneRule(t *testing.T) {
	c := commandtest.NewClient(t)
	r := newReceiver(c)
	r.answer(http.StatusConflict)
	post := " POST " + r.url
	c.Run("RULE.SET a r"+post, "RULE.SET a other"+post, "RULE.SET b r"+post, "XADD a 1-0 n 1", "XADD b 1-0 n 1",
		"SELECT 1", "RULE.SET a r"+post, "XADD a 1-0 n 1")
	c.RunRules()
	r.answer(http.StatusOK)
	c.Run("RULE.SET a r" + post + "/moved")
	c.RunRules()
	c.Run("DEL a", "RULE.SET a r"+post, "XADD a 1-0 n 2")
	c.RunRules()
	keys := map[string]bool{}
	for _, request := range r.requests {
		keys[request.Header.Get("Idempotency-Key")] = true
	}
	if len(keys) != 5 || len(r.accepted) != 5 || len(r.requests) < 9 {
		t.Errorf("%d requests for %d events had the keys %v", len(r.requests), len(r.accepted), keys)
	}
}

func TestRetryAfterIsObeyedUntilTheRuleIsSetAgain(t *testing.T) {
	c := commandtest.NewClient(t)
	r := newReceiver(c)
	r.status, r.retryAfter = http.StatusTooManyRequests, "120"
	wantRequests := func(want int) {
		t.Helper()
		c.RunRules()
		if len(r.requests) != want {
			t.Fatalf("%d requests, want %d", len(r.requests), want)
		}
	}
	c.Run("RULE.SET s r POST "+r.url, "XADD s * a 1")
	wantRequests(1)
	c.Advance(119 * time.Second)
	wantRequests(1)
	wantRuleError(c, "s r", "status 429, and asked for no retry before 2026-01-01T00:02:")
	c.Advance(time.Minute)
	wantRequests(2)
	r.answer(http.StatusOK)
	c.Run("RULE.SET s r POST " + r.url)
	wantRequests(3)
	wantRule(c, "s r", "lag 0 failed 0")
}
