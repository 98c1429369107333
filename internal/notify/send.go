package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// sendTimeout bounds one POST.
const sendTimeout = 10 * time.Second

// Sender posts messages. Its errors are its own words, since a library's may quote the URL, which is a credential.
type Sender struct {
	Secret func(ctx context.Context, name string) (*corev1.Secret, error)
	// Dial, if set, replaces the network.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Receiver reads and checks the Secret.
func (s Sender) Receiver(ctx context.Context, secretName string) (address string, _ *http.Client, _ error) {
	stored, err := s.Secret(ctx, secretName)
	if err != nil {
		return "", nil, err
	}
	secret := &connect.Secret{Name: secretName, Data: stored.Data}
	if address, err = secret.Require("url"); err != nil {
		return "", nil, err
	}
	if !isHTTPURL(address) {
		return "", nil, fmt.Errorf("the key url of the Secret %q is no http:// or https:// URL", secretName)
	}
	env := &connect.Env{Now: time.Now, Dial: s.Dial, Gate: &connect.Gate{}}
	client, err := env.HTTPClient(connect.HTTPOptions{CA: secret.CA(), StatusOnly: true})
	return address, client, err
}

func isHTTPURL(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return false
	}
	return parsed.Scheme == "https" || parsed.Scheme == "http"
}

// Send posts one message.
func (s Sender) Send(ctx context.Context, secretName string, message Message) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	address, client, err := s.Receiver(ctx, secretName)
	if err != nil {
		return err
	}
	// Neither call can fail: a Message always encodes, and Receiver has parsed the URL.
	body, _ := json.Marshal(message)
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	reply, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("the receiver in the Secret %q %s", secretName, describeFailure(ctx, err))
	}
	_ = reply.Body.Close()
	if reply.StatusCode < http.StatusOK || reply.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the receiver in the Secret %q answers HTTP %d", secretName, reply.StatusCode)
	}
	return nil
}

func describeFailure(ctx context.Context, err error) string {
	switch {
	case ctx.Err() != nil:
		return "does not answer in time"
	case errors.Is(err, connect.ErrThrottled):
		return "asks for a pause"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "has a certificate that is not trusted; put its CA in the key ca.crt"
	case errors.As(err, new(*net.DNSError)):
		return "has a host name that does not resolve"
	}
	return "cannot be reached"
}
