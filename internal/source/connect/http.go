package connect

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
)

const (
	// CallTimeout bounds one call, its reply included.
	CallTimeout = 30 * time.Second
	// MaxReply bounds one reply, after decompression.
	MaxReply = 32 << 20
	// defaultPause follows a 429 that names no time.
	defaultPause = time.Minute
)

// HTTPOptions adapt the client to one provider.
type HTTPOptions struct {
	// CA holds PEM certificates to trust besides the system's.
	CA string
	// Insecure turns certificate checks off, where the user's own config file asks for that.
	Insecure bool
	// Throttled recognises a provider's own way to say "slow down", besides 429 and
	// Retry-After. It returns when calls may resume, or the zero time.
	Throttled func(reply *http.Response, body []byte, now time.Time) time.Time
}

// HTTPClient returns a client that bounds each call in time and size, honours
// the Gate, follows no redirect, and reports each call. A throttled reply comes
// back as an error, so turn the SDK's own retries off: the next check is the retry.
func (e *Env) HTTPClient(options HTTPOptions) (*http.Client, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: options.Insecure} //nolint:gosec // See HTTPOptions.
	if options.CA != "" {
		pool, err := x509.SystemCertPool()
		if err != nil {
			pool = x509.NewCertPool()
		}
		if !pool.AppendCertsFromPEM([]byte(options.CA)) {
			return nil, errors.New("the CA holds no PEM certificate")
		}
		config.RootCAs = pool
	}
	base := &http.Transport{
		Proxy:               proxyFor,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:     config,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     30 * time.Second,
	}
	if e.Dial != nil {
		base.Proxy, base.DialContext = nil, e.Dial
	}
	return &http.Client{
		Transport: &transport{env: e, base: base, throttled: options.Throttled},
		Timeout:   CallTimeout,
		// A redirect could carry the credential to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// proxyFor keeps workload identity away from a proxy, which would answer with its own.
func proxyFor(request *http.Request) (*url.URL, error) {
	if isMetadataHost(request.URL.Hostname()) {
		return nil, nil
	}
	return http.ProxyFromEnvironment(request)
}

func isMetadataHost(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return host == "metadata.google.internal" || ip.IsLinkLocalUnicast() || netip.MustParsePrefix("fd00:ec2::/32").Contains(ip)
}

type transport struct {
	env       *Env
	base      http.RoundTripper
	throttled func(*http.Response, []byte, time.Time) time.Time
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.env.Gate.Pass(t.env.Now(), existence.OnlySpareQuota(request.Context())); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	t.concealCredentials(request)
	started := time.Now()
	reply, err := t.fetch(request)
	t.env.Record(outcomeOf(reply, err), time.Since(started))
	return reply, err
}

func (t *transport) fetch(request *http.Request) (*http.Response, error) {
	reply, err := t.base.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(reply.Body, MaxReply+1))
	_ = reply.Body.Close()
	if err != nil {
		return nil, fmt.Errorf("reading the reply: %w", err)
	}
	if len(body) > MaxReply {
		return nil, fmt.Errorf("the reply is larger than %d MiB", MaxReply>>20)
	}
	now := t.env.Now()
	if until := t.resumeAt(reply, body, now); !until.IsZero() {
		t.env.Gate.Pause(now, until)
		return nil, pausedUntil(until)
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))
	return reply, nil
}

func (t *transport) resumeAt(reply *http.Response, body []byte, now time.Time) time.Time {
	if reply.StatusCode < http.StatusBadRequest {
		return time.Time{}
	}
	var own time.Time
	if t.throttled != nil {
		own = t.throttled(reply, body, now)
	}
	asked := retryAfter(reply.Header.Get("Retry-After"), now)
	switch {
	case reply.StatusCode == http.StatusTooManyRequests:
		return cmp.Or(asked, own, now.Add(defaultPause))
	case reply.StatusCode == http.StatusServiceUnavailable, !own.IsZero():
		return cmp.Or(asked, own)
	}
	return time.Time{}
}

func retryAfter(header string, now time.Time) time.Time {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return now.Add(time.Duration(seconds) * time.Second)
	}
	at, _ := http.ParseTime(header)
	return at
}

// concealCredentials catches the session tokens that an SDK fetches by itself.
func (t *transport) concealCredentials(request *http.Request) {
	if scheme, token, ok := strings.Cut(request.Header.Get("Authorization"), " "); ok && (scheme == "Bearer" || scheme == "Basic") {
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
