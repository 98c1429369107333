package connect

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
)

// Call is a request to an API that is reached with no SDK.
type Call struct {
	URL    string
	Header http.Header
	// Post, if set, makes the call a POST. url.Values are sent as a form, and anything else as JSON.
	Post any
	// Sign, if set, is given the finished request.
	Sign func(*http.Request) error
}

// Reply is an answer of any status, read whole.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Send makes the call with a client from Env.HTTPClient, which bounds it. Its errors hold no URL.
func (c Call) Send(ctx context.Context, client *http.Client) (Reply, error) {
	request, err := c.request(ctx)
	if err != nil {
		return Reply{}, WithoutURL(err)
	}
	reply, err := client.Do(request)
	if err != nil {
		return Reply{}, WithoutURL(err)
	}
	defer func() { _ = reply.Body.Close() }()
	// The client has read the reply already, and so knows its length.
	body := make([]byte, reply.ContentLength)
	_, err = io.ReadFull(reply.Body, body)
	return Reply{Status: reply.StatusCode, Header: reply.Header, Body: body}, err
}

func (c Call) request(ctx context.Context) (*http.Request, error) {
	method := http.MethodPost
	if c.Post == nil {
		method = http.MethodGet
	}
	body, contentType, err := c.encodeBody()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	maps.Copy(request.Header, c.Header)
	if c.Sign == nil {
		return request, nil
	}
	if err := c.Sign(request); err != nil {
		return nil, err
	}
	return request, nil
}

func (c Call) encodeBody() (body []byte, contentType string, err error) {
	switch post := c.Post.(type) {
	case nil:
		return nil, "", nil
	case url.Values:
		return []byte(post.Encode()), "application/x-www-form-urlencoded", nil
	default:
		body, err = json.Marshal(post)
		return body, "application/json", err
	}
}

// WithoutURL returns why a call got no reply. A URL differs from page to page, and may hold a key in its path.
func WithoutURL(err error) error {
	if call, ok := errors.AsType[*url.Error](err); ok {
		return call.Err
	}
	return err
}

// NoReply explains a call that got no reply, from a service whose CA can be given in the Secret.
func NoReply(service string, err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		service += " is not trusted; a private CA goes in the Secret's key ca.crt"
	}
	return fmt.Errorf("%s: %w", service, WithoutURL(err))
}
