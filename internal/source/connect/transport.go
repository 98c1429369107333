package connect

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

// transport puts each call through the Gate, reads its reply whole, and reports the outcome.
type transport struct {
	env  *Env
	base http.RoundTripper
	HTTPOptions
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	spare := infra.OnlySpareQuota(request.Context())
	if err := t.env.Gate.Pass(t.env.Now(), spare); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	t.concealCredentials(request)
	started := time.Now()
	reply, body, err := t.fetch(request)
	outcome := outcomeOf(reply, err)
	if t.Classify != nil && err == nil && reply.StatusCode == http.StatusInternalServerError {
		outcome = t.Classify(body)
	}
	t.env.Record(outcome, time.Since(started))
	return reply, err
}

func (t *transport) fetch(request *http.Request) (*http.Response, []byte, error) {
	reply, err := t.base.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	var body []byte
	if !t.StatusOnly {
		body, err = readReply(reply, t.EntryTag)
	}
	_ = reply.Body.Close()
	if err != nil {
		return nil, nil, err
	}
	now := t.env.Now()
	until := t.resumeAt(reply, body, now)
	if !until.IsZero() {
		t.env.Gate.Pause(now, until)
		return nil, nil, pausedUntil(until)
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))
	reply.ContentLength = int64(len(body))
	return reply, body, nil
}

// resumeAt returns when calls may resume, or the zero time if the reply does not ask us to slow down.
func (t *transport) resumeAt(reply *http.Response, body []byte, now time.Time) time.Time {
	if reply.StatusCode < http.StatusBadRequest {
		return time.Time{}
	}
	var byProvider time.Time
	if t.Throttled != nil {
		byProvider = t.Throttled(reply, body, now)
	}
	byHeader := retryAfter(reply.Header.Get("Retry-After"), now)
	if reply.StatusCode == http.StatusTooManyRequests {
		return cmp.Or(byHeader, byProvider, now.Add(defaultPause))
	}
	if reply.StatusCode == http.StatusServiceUnavailable || !byProvider.IsZero() {
		return cmp.Or(byHeader, byProvider)
	}
	return time.Time{}
}

// retryAfter reads a number of seconds or a date. Anything else gives the zero time.
func retryAfter(header string, now time.Time) time.Time {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return now.Add(time.Duration(seconds) * time.Second)
	}
	at, _ := http.ParseTime(header)
	return at
}

// concealCredentials catches the session tokens that an SDK fetches by itself.
func (t *transport) concealCredentials(request *http.Request) {
	scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if scheme == "Bearer" || scheme == "Basic" {
		t.env.Conceal(token)
	}
	t.env.Conceal(request.Header.Get("X-Auth-Token"), request.Header.Get("X-Amz-Security-Token"))
}

func outcomeOf(reply *http.Response, err error) Outcome {
	switch {
	case errors.Is(err, ErrThrottled):
		return OutcomeThrottled
	case err != nil || reply.StatusCode >= http.StatusInternalServerError:
		return OutcomeFailed
	case reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden:
		return OutcomeDenied
	}
	return OutcomeAnswered
}
