package connect

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

const (
	// CallTimeout bounds one call, its reply included.
	CallTimeout = 30 * time.Second
	// defaultPause follows a 429 that names no time.
	defaultPause = time.Minute
	// net/http holds headers, and what HTTP/2 receives ahead of the reader, outside the budget for replies. It would allow each call 14 MiB.
	maxHeaders    = 64 << 10
	maxHTTP2Ahead = 512 << 10
)

// HTTPOptions adapt the client to one provider.
type HTTPOptions struct {
	// CA holds PEM certificates to trust besides the system's.
	CA string
	// InCluster is for a service of the cluster's own: it is never reached through a proxy, and only CA is trusted, if that is set.
	InCluster bool
	// ServerName, if set, is the name in the certificate.
	ServerName string
	// Insecure turns certificate checks off, where the user's own config file asks for that.
	Insecure bool
	// Pinned, if set, recognises a certificate that is trusted whoever signed it. It needs ServerName.
	Pinned func(*x509.Certificate) bool
	// Classify, if set, reads the outcome from the body of a 500, in which SOAP sends every fault.
	Classify func(body []byte) Outcome
	// EntryTag starts each entry of a list, if the replies are XML.
	EntryTag string
	// StatusOnly leaves the body of each reply unread.
	StatusOnly bool
	// Throttled recognises a provider's own way to say "slow down", besides 429 and
	// Retry-After. It returns when calls may resume, or the zero time.
	Throttled func(reply *http.Response, body []byte, now time.Time) time.Time
}

// TLS returns the settings for a connection.
func (o HTTPOptions) TLS() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: o.ServerName, InsecureSkipVerify: o.Insecure} //nolint:gosec // See HTTPOptions.
	if o.CA != "" {
		pool, err := x509.SystemCertPool()
		if err != nil || o.InCluster {
			pool = x509.NewCertPool()
		}
		if !pool.AppendCertsFromPEM([]byte(o.CA)) {
			return nil, errors.New("the CA holds no PEM certificate")
		}
		config.RootCAs = pool
	}
	if o.Pinned != nil && !o.Insecure {
		config.InsecureSkipVerify, config.VerifyConnection = true, func(peer tls.ConnectionState) error {
			chain, usual := peer.PeerCertificates, x509.VerifyOptions{DNSName: o.ServerName, Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, intermediate := range chain[1:] {
				usual.Intermediates.AddCert(intermediate)
			}
			if _, err := chain[0].Verify(usual); err != nil && !o.Pinned(chain[0]) {
				return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: fmt.Errorf("its thumbprint is not the configured one, and %w", err)}
			}
			return nil
		}
	}
	return config, nil
}

// HTTPClient returns a client that bounds each call in time and size, honours
// the Gate, follows no redirect, and reports each call. A throttled reply comes
// back as an error, so turn the SDK's own retries off: the next check is the retry.
func (e *Env) HTTPClient(options HTTPOptions) (*http.Client, error) {
	config, err := options.TLS()
	if err != nil {
		return nil, err
	}
	base := &http.Transport{
		Proxy:               proxyFor,
		DialContext:         e.DialContext,
		TLSClientConfig:     config,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     30 * time.Second,

		MaxResponseHeaderBytes: maxHeaders,
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: maxHTTP2Ahead},
	}
	if e.Dial != nil || options.InCluster {
		base.Proxy = nil
	}
	return &http.Client{
		Transport: &transport{env: e, base: base, HTTPOptions: options},
		Timeout:   CallTimeout,
		// A redirect could carry the credential to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// proxyFor keeps workload identity away from a proxy, which would answer with its own.
func proxyFor(request *http.Request) (*url.URL, error) {
	// Google's metadata server can have any host name, and takes no call without this header.
	if request.Header.Get("Metadata-Flavor") != "" || isMetadataHost(request.URL.Hostname()) {
		return nil, nil
	}
	return http.ProxyFromEnvironment(request)
}

func isMetadataHost(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return strings.TrimSuffix(host, ".") == "metadata.google.internal" || ip.IsLinkLocalUnicast() || netip.MustParsePrefix("fd00:ec2::/32").Contains(ip)
}

type transport struct {
	env  *Env
	base http.RoundTripper
	HTTPOptions
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.env.Gate.Pass(t.env.Now(), infra.OnlySpareQuota(request.Context())); err != nil {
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
	if until := t.resumeAt(reply, body, now); !until.IsZero() {
		t.env.Gate.Pause(now, until)
		return nil, nil, pausedUntil(until)
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))
	reply.ContentLength = int64(len(body))
	return reply, body, nil
}

func (t *transport) resumeAt(reply *http.Response, body []byte, now time.Time) time.Time {
	if reply.StatusCode < http.StatusBadRequest {
		return time.Time{}
	}
	var own time.Time
	if t.Throttled != nil {
		own = t.Throttled(reply, body, now)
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
