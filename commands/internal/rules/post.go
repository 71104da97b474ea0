package rules

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ninegrid/ninegrid/engine"
	"github.com/ninegrid/ninegrid/engine/stream"
	"github.com/ninegrid/ninegrid/internal/base/wakeup"
	"github.com/ninegrid/ninegrid/internal/webhook"
)

// A rulePoster is the lane that empties a rule's outbox, one event at a time. An event leaves the outbox only after
// the receiver has answered, so a crash in between sends it again.
type rulePoster struct {
	*ruleLane
	sender *webhook.Sender
	// refusal is the last answer with a Retry-After. It stands until that time, unless the rule is set again.
	refusal   *webhook.RetryAfterError
	refusedIn *stream.Definition
}

func newRulePoster(l *ruleLane) *rulePoster {
	p := &rulePoster{ruleLane: l, sender: webhook.NewSender()}
	l.step, l.close = p.post, p.sender.Close
	return p
}

func (p *rulePoster) post(ctx context.Context, awaitLog func() error) (rest time.Duration, err error) {
	r, _, err := p.open()
	if err != nil {
		return 0, err
	}
	if r.Unposted() <= ruleOutboxLead/2 && r.Unseen() > 0 {
		wakeup.Send(p.runner.matching.woken)
	}
	e, found := firstInOutbox(r)
	if !found {
		return ruleIdleRest, nil
	}
	d, settings := r.Definition(), p.runners.server.Settings()
	attempt := webhook.Attempt{
		URL: r.Status().URL, Secret: settings.WebhookSecret, Timeout: settings.WebhookTimeout,
		Now: time.UnixMilli(p.tx.Now()),
	}
	p.release()
	if p.refusedIn == d && attempt.Now.Before(p.refusal.Until) {
		return 0, fmt.Errorf("POST: %w", p.refusal)
	}
	if err := settings.WebhookAllow.Check(attempt.URL); err != nil { // it may have been set on another node
		return ruleLastRetry, fmt.Errorf("paused: %w", err)
	}
	if err := awaitLog(); err != nil { // a receiver never hears of an event that a crash could take back
		return 0, err
	}
	event := webhook.Event{DB: p.db, Stream: p.key, Rule: p.name, ID: e.ID.String(), Fields: e.Fields()}
	answer := p.sender.Send(ctx, attempt, event)
	if refusal, ok := errors.AsType[*webhook.RetryAfterError](answer); ok {
		p.refusal, p.refusedIn = refusal, d
	}
	if answer != nil && !errors.Is(answer, webhook.ErrRejected) {
		return ruleLastRetry, fmt.Errorf("POST: %w", answer)
	}
	return 0, p.finish(r, d, e, answer)
}

func firstInOutbox(r *stream.Rule) (e ruleEvent, found bool) {
	for entry, depth := range r.Outbox() {
		return ruleEvent{entry, depth}, true
	}
	return e, false
}

func (p *rulePoster) finish(sent *stream.Rule, d *stream.Definition, e ruleEvent, rejection error) error {
	if rejection != nil {
		p.tx.Want([]byte(failedStreamOf(p.key, d)), engine.Exclusive)
	}
	r, fx, err := p.open()
	if err != nil || r != sent || rejection != nil && r.Definition() != d {
		return err // a rejection of an old version gets a try at the new one
	}
	r.FinishPost(fx, e.ID)
	if rejection != nil {
		p.tx.EndCommand()
		p.fail(d, e, "POST: "+rejection.Error())
	}
	return nil
}
