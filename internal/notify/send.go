package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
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

// PauseError is a receiver's wish to be left alone for a while.
type PauseError struct{ Pause time.Duration }

func (*PauseError) Error() string { return "asks for a pause" }

// receiver is where one message goes.
type receiver struct {
	address string
	client  *http.Client
	gate    *connect.Gate
}

// CheckSecret says what is wrong with the Secret, if anything.
func (s Sender) CheckSecret(ctx context.Context, secretName string) error {
	_, err := s.receiver(ctx, secretName)
	return err
}

func (s Sender) receiver(ctx context.Context, secretName string) (receiver, error) {
	stored, err := s.Secret(ctx, secretName)
	if err != nil {
		return receiver{}, err
	}
	secret := &connect.Secret{Name: secretName, Data: stored.Data}
	address, err := secret.Require("url")
	if err != nil {
		return receiver{}, err
	}
	if !isHTTPURL(address) {
		return receiver{}, fmt.Errorf("the key url of the Secret %q is no http:// or https:// URL", secretName)
	}
	env := &connect.Env{Now: time.Now, Dial: s.Dial, Gate: &connect.Gate{}}
	client, err := env.HTTPClient(connect.HTTPOptions{CA: secret.CA(), StatusOnly: true})
	return receiver{address: address, client: client, gate: env.Gate}, err
}

func isHTTPURL(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return false
	}
	return parsed.Scheme == "https" || parsed.Scheme == "http"
}

// Send posts one message. The error may hold ErrTooLarge, or a *PauseError.
func (s Sender) Send(ctx context.Context, settings v1alpha1.Notify, message Message) error {
	body, err := Body(settings.Format, message)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	to, err := s.receiver(ctx, settings.SecretRef.Name)
	if err != nil {
		return err
	}
	if err := to.post(ctx, settings.Format, body); err != nil {
		return fmt.Errorf("the receiver in the Secret %q %w", settings.SecretRef.Name, err)
	}
	return nil
}

func (r receiver) post(ctx context.Context, format v1alpha1.NotifyFormat, body []byte) error {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, r.address, bytes.NewReader(body)) // The URL has been parsed before.
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	if format == v1alpha1.NotifyDiscord {
		// Without this, Discord answers before it has stored the message, and reports no failure to do so.
		query := request.URL.Query()
		query.Set("wait", "true")
		request.URL.RawQuery = query.Encode()
	}

	reply, err := r.client.Do(request)
	if errors.Is(err, connect.ErrThrottled) {
		return &PauseError{Pause: time.Until(r.gate.PausedUntil())}
	}
	if err != nil {
		return errors.New(describeFailure(ctx, err))
	}
	_ = reply.Body.Close()
	if reply.StatusCode == http.StatusRequestEntityTooLarge {
		return fmt.Errorf("answers HTTP %d: %w", reply.StatusCode, ErrTooLarge)
	}
	if reply.StatusCode < http.StatusOK || reply.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("answers HTTP %d", reply.StatusCode)
	}
	return nil
}

func describeFailure(ctx context.Context, err error) string {
	switch {
	case ctx.Err() != nil:
		return "does not answer in time"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "has a certificate that is not trusted; put its CA in the key ca.crt"
	case errors.As(err, new(*net.DNSError)):
		return "has a host name that does not resolve"
	}
	return "cannot be reached"
}
