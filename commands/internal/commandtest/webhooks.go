package commandtest

import (
	"bytes"
	"net/http"
	"net/http/httptest"

	"github.com/ninegrid/ninegrid/internal/webhook"
)

// ServeAllowed starts a receiver, makes it the only one allowed, and returns its URL.
func (c *Client) ServeAllowed(handler http.Handler) string {
	server := httptest.NewServer(handler)
	c.T.Cleanup(server.Close)
	c.Instance.Settings().WebhookAllow, _ = webhook.ParseAllowList(server.URL) // CONFIG SET cannot, and no rule is running
	return server.URL
}

// StandInForReceiver plays the service that refills the pool in docs/events.md, and puts its address in the page.
func (c *Client) StandInForReceiver(page []byte) []byte {
	const posts = "POST http://127.0.0.1:8080"
	if !bytes.Contains(page, []byte(posts)) {
		return page
	}
	service := c.Connect()
	url := c.ServeAllowed(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		service.Send("RPUSH pool id-3")
	}))
	return bytes.ReplaceAll(page, []byte(posts), []byte("POST "+url))
}
