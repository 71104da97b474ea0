package webhook

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// maxRetryAfter keeps a receiver's mistake from stopping a rule for days.
const maxRetryAfter = time.Hour

// ErrRejected is wrapped by the error for an answer that another attempt would not change.
var ErrRejected = errors.New("the receiver rejected the event")

// A RetryAfterError says that the receiver wants no attempt before a time.
type RetryAfterError struct {
	Status int
	Until  time.Time
}

func (e *RetryAfterError) Error() string {
	return fmt.Sprintf("the receiver answered with status %d, and asked for no retry before %s",
		e.Status, e.Until.UTC().Format(time.RFC3339))
}

// checkResponse returns nil if the receiver has taken the event.
func checkResponse(response *http.Response, now time.Time) error {
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	if wait, found := retryAfter(response.Header, now); found {
		return &RetryAfterError{status, now.Add(min(wait, maxRetryAfter))}
	}
	// 409 is what a receiver answers while it is still at an earlier attempt with the same key.
	passing := []int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooEarly, http.StatusTooManyRequests}
	if status/100 == 4 && !slices.Contains(passing, status) {
		return fmt.Errorf("%w with status %d", ErrRejected, status)
	}
	return fmt.Errorf("the receiver answered with status %d", status)
}

// retryAfter reads seconds or a date. A date is by the receiver's clock, if the answer shows that.
func retryAfter(header http.Header, now time.Time) (wait time.Duration, found bool) {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second, true
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0, false
	}
	if theirs, err := http.ParseTime(header.Get("Date")); err == nil {
		now = theirs
	}
	return until.Sub(now), true
}
