package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/ninegrid/ninegrid/internal/base/codec"
)

// An Event is one entry of a stream, on its way from a rule.
type Event struct {
	DB               int
	Stream, Rule, ID string
	Fields           iter.Seq2[[]byte, []byte]
}

type body struct {
	Stream string            `json:"stream"`
	Rule   string            `json:"rule"`
	ID     string            `json:"id"`
	Event  map[string]string `json:"event"`
	// Base64 says that the names and values in Event are encoded, because one of them is not UTF-8.
	Base64 bool `json:"base64,omitempty"`
}

func (e Event) marshal() ([]byte, error) {
	b := body{Stream: e.Stream, Rule: e.Rule, ID: e.ID, Event: map[string]string{}}
	spell := func(text []byte) string { return string(text) }
	for name, value := range e.Fields {
		if !utf8.Valid(name) || !utf8.Valid(value) {
			b.Base64, spell = true, base64.StdEncoding.EncodeToString
		}
	}
	for name, value := range e.Fields {
		b.Event[spell(name)] = spell(value)
	}
	return json.Marshal(b)
}

// key is the same in every attempt at an event, on any node, and differs between events. An ID is unique only within
// one stream, and only until that is deleted.
func (e Event) key() string {
	w := new(codec.Writer).Uint(uint64(e.DB)).String(e.Stream).String(e.Rule)
	for name, value := range e.Fields {
		w.Bytes(name).Bytes(value)
	}
	return fmt.Sprintf("%s-%.16x", e.ID, sha256.Sum256(w.Buf))
}

// An Attempt says where and how an event is sent.
type Attempt struct {
	URL, Secret string
	Timeout     time.Duration
	Now         time.Time
}

// A Sender keeps the connection to one receiver.
type Sender struct{ client http.Client }

// NewSender returns a Sender that uses no proxy and follows no redirect, so only the checked URL is ever reached.
func NewSender() *Sender {
	return &Sender{http.Client{
		Transport:     &http.Transport{IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: maxAnswer},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

const maxAnswer = 64 << 10

// Close ends the connection.
func (s *Sender) Close() { s.client.CloseIdleConnections() }

// Send makes one attempt.
func (s *Sender) Send(ctx context.Context, a Attempt, e Event) error {
	payload, err := e.marshal()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.URL, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "ninegrid")
	request.Header.Set("Idempotency-Key", e.key())
	if a.Secret != "" {
		stamp, mac := strconv.FormatInt(a.Now.Unix(), 10), hmac.New(sha256.New, []byte(a.Secret))
		mac.Write([]byte(stamp + "."))
		mac.Write(payload)
		request.Header.Set("Ninegrid-Timestamp", stamp)
		request.Header.Set("Ninegrid-Signature", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	}
	sent := time.Now()
	response, err := s.client.Do(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the receiver did not answer within webhook-timeout (%s)", a.Timeout)
	} else if err != nil {
		return fmt.Errorf("the receiver cannot be reached: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswer) // so that the connection can be used again
	return checkResponse(response, a.Now.Add(time.Since(sent)))
}
