package redfish

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	// callTimeout bounds one call, its connection included. After failed logins, an iLO delays each reply by 10 s.
	callTimeout = 15 * time.Second
	// maxReply is many times the size of a ComputerSystem. Hundreds of replies are read at a time.
	maxReply     = 256 << 10
	maxHeaders   = 16 << 10
	maxRedirects = 3
	maxLink      = 256
)

var (
	errRefused    = errors.New("it refuses the username or the password")
	errForbidden  = errors.New("it answers HTTP 403; the account needs the role ReadOnly, and the BMC may need a licence for Redfish")
	errNotFound   = errors.New("it answers HTTP 404")
	errNotRedfish = errors.New("its reply is not Redfish")
	errElsewhere  = errors.New("it links or redirects to another host, which is not followed")
	errUntrusted  = errors.New("its certificate is not trusted")
	errNoReply    = errors.New("the call failed")
	errTimeout    = errors.New("it does not answer in time")
)

// endsVisit says whether a further call to the BMC would fail too, or do harm.
func endsVisit(err error) bool {
	return isAny(err, errRefused, errUntrusted, errNoReply, errTimeout)
}

func isAny(err error, causes ...error) bool {
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// client makes the calls of one visit to a BMC, over one connection.
//
// It is not from Env.HTTPClient, under which one BMC's Retry-After would pause all, and a CA would overrule a fingerprint.
type client struct {
	entry
	env       *connect.Env
	timeout   time.Duration
	transport *http.Transport
	// seen is the fingerprint of the certificate that the BMC showed. A handshake may end after its call has.
	seen atomic.Pointer[string]
}

func newClient(e entry, env *connect.Env, roots *x509.CertPool, timeout time.Duration) *client {
	c := &client{entry: e, env: env, timeout: timeout}
	c.seen.Store(new(""))
	c.transport = &http.Transport{
		DialContext:            env.DialContext,
		TLSClientConfig:        e.tlsConfig(c.root().Hostname(), roots, func(fingerprint string) { c.seen.Store(&fingerprint) }),
		TLSHandshakeTimeout:    timeout,
		MaxResponseHeaderBytes: maxHeaders,
	}
	return c
}

// close frees the connection, of which a BMC has few.
func (c *client) close() { c.transport.CloseIdleConnections() }

func (c *client) root() *url.URL { return &url.URL{Scheme: "https", Host: c.address, Path: "/"} }

// get decodes the resource that a link names.
func (c *client) get(ctx context.Context, link string, into any) error {
	target := c.root()
	for range 1 + maxRedirects {
		var err error
		target, err = c.resolve(target, link)
		if err != nil {
			return err
		}
		reply, err := c.call(ctx, target)
		if err != nil {
			return err
		}
		link = reply.Header.Get("Location")
		isRedirect := reply.Status >= http.StatusMultipleChoices && reply.Status < http.StatusBadRequest
		if !isRedirect || link == "" {
			return decode(reply, into)
		}
	}
	return errors.New("it redirects again and again")
}

// resolve refuses a link that leaves the BMC, which would take the password along.
func (c *client) resolve(base *url.URL, link string) (*url.URL, error) {
	target, err := base.Parse(link)
	if err != nil || link == "" || len(link) > maxLink {
		return nil, errNotRedfish
	}
	address, err := addressOf(target)
	if err != nil || target.Scheme != "https" || address != c.address {
		return nil, errElsewhere
	}
	return &url.URL{Scheme: "https", Host: c.address, Path: target.Path, RawPath: target.RawPath, RawQuery: target.RawQuery}, nil
}

// call makes one GET, and reports it for the metrics.
func (c *client) call(ctx context.Context, target *url.URL) (connect.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	started := time.Now()
	reply, err := c.send(ctx, target)
	c.env.Record(outcomeOf(reply, err), time.Since(started))
	return reply, err
}

func (c *client) send(ctx context.Context, target *url.URL) (connect.Reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return connect.Reply{}, errNotRedfish
	}
	// The credential goes unasked, since some BMCs take it and send no challenge.
	request.SetBasicAuth(c.username, c.password)
	request.Header.Set("Accept", "application/json")
	request.Header.Set("OData-Version", "4.0")
	reply, err := c.transport.RoundTrip(request)
	if err != nil {
		return connect.Reply{}, c.whyNoReply(err)
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode == http.StatusUnauthorized {
		// The back-off must not depend on the body's arriving.
		return connect.Reply{Status: reply.StatusCode}, nil
	}
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReply+1))
	if err != nil {
		return connect.Reply{}, c.whyNoReply(err)
	}
	if len(body) > maxReply {
		return connect.Reply{}, fmt.Errorf("its reply is larger than %d KiB", maxReply>>10)
	}
	return connect.Reply{Status: reply.StatusCode, Header: reply.Header, Body: body}, nil
}

// whyNoReply leaves out our own port, which differs from call to call.
func (c *client) whyNoReply(err error) error {
	if errors.Is(err, errUntrusted) {
		return err
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return errTimeout
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && !lookup.IsNotFound {
		return fmt.Errorf("%w: its name cannot be looked up", errNoReply)
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		err = operation.Err
	}
	return fmt.Errorf("%w: %s", errNoReply, c.scrub(err.Error()))
}

func outcomeOf(reply connect.Reply, err error) connect.Outcome {
	switch {
	case err != nil || reply.Status >= http.StatusInternalServerError:
		return connect.OutcomeFailed
	case reply.Status == http.StatusUnauthorized || reply.Status == http.StatusForbidden:
		return connect.OutcomeDenied
	case reply.Status == http.StatusTooManyRequests:
		return connect.OutcomeThrottled
	}
	return connect.OutcomeAnswered
}

func decode(reply connect.Reply, into any) error {
	switch reply.Status {
	case http.StatusOK:
		if json.Unmarshal(reply.Body, into) != nil {
			return errNotRedfish
		}
		return nil
	case http.StatusUnauthorized:
		return errRefused
	case http.StatusForbidden:
		return errForbidden
	case http.StatusNotFound:
		return errNotFound
	}
	return fmt.Errorf("it answers HTTP %d", reply.Status)
}

// scrub takes this BMC's credential out of words that it has chosen. The source's Env has no room for the passwords of thousands.
func (c *client) scrub(words string) string {
	var own connect.Env
	own.Conceal(base64.StdEncoding.EncodeToString([]byte(c.username+":"+c.password)), c.password)
	return own.Scrub(words)
}
