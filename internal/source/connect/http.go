package connect

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

const (
	// CallTimeout bounds one call, its reply included.
	CallTimeout = 30 * time.Second
	// defaultPause follows a 429 that names no time.
	defaultPause = time.Minute
	// net/http holds headers, and what HTTP/2 receives ahead of the reader, outside the budget for replies.
	// Its defaults would allow each call 14 MiB.
	maxHeaders    = 64 << 10
	maxHTTP2Ahead = 512 << 10
)

// HTTPOptions adapt the client to one provider.
type HTTPOptions struct {
	// CA holds PEM certificates to trust besides the system's.
	CA string
	// OnlyCA leaves the system's certificates out, if CA is set.
	OnlyCA bool
	// ClientCertificates are offered to a server that asks for one.
	ClientCertificates []tls.Certificate
	// InCluster is for a service of the cluster's own: it is never reached through a proxy, and only CA is trusted, if that is set.
	InCluster bool
	// ServerName, if set, is the name in the certificate.
	ServerName string
	// Insecure turns certificate checks off, where the user's own config file asks for that.
	Insecure bool
	// Pinned, if set, recognises a certificate that is trusted whoever signed it. ServerName must be set too.
	Pinned func(*x509.Certificate) bool
	// Classify, if set, reads the outcome from the body of a 500, in which SOAP sends every fault.
	Classify func(body []byte) Outcome
	// EntryTag starts each entry of a list, if the replies are XML.
	EntryTag string
	// StatusOnly leaves the body of each reply unread.
	StatusOnly bool
	// Throttled recognises a provider's own way to say "slow down", besides 429 and
	// Retry-After. The result is when calls may resume, or the zero time.
	Throttled func(reply *http.Response, body []byte, now time.Time) time.Time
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

// awsMetadataNetwork holds the IPv6 addresses of EC2's metadata service and of EKS Pod Identity.
var awsMetadataNetwork = netip.MustParsePrefix("fd00:ec2::/32")

func isMetadataHost(host string) bool {
	if strings.TrimSuffix(host, ".") == "metadata.google.internal" {
		return true
	}
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return false
	}
	return ip.IsLinkLocalUnicast() || awsMetadataNetwork.Contains(ip)
}
