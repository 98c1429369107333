package webhook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/existence/connect"
)

type client struct {
	http     *http.Client
	endpoint string
	token    string
}

func newClient(env *connect.Env) (*client, error) {
	address, token := env.Secret.Value("url", "endpoint"), env.Secret.Value("token")
	env.Conceal(token)
	switch {
	case address == "" || token == "":
		return nil, env.Secret.Missing("the keys url (or endpoint) and token")
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, env.Secret.Missing(`a token that is one word of plain ASCII, with no "Bearer" before it`)
	}
	endpoint, err := connect.ParseEndpoint(address)
	if err != nil {
		return nil, err
	}
	httpClient, err := env.HTTPClient(connect.HTTPOptions{CA: env.Secret.Value("ca.crt", "ca")})
	if err != nil {
		return nil, err
	}
	return &client{http: httpClient, endpoint: endpoint, token: token}, nil
}

func (c *client) post(ctx context.Context, path string, question any, answer interface{ version() string }) error {
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	// The calls only read, so net/http may send one again when an idle connection turns out closed. The header is not sent.
	request.Header["Idempotency-Key"] = nil
	reply, err := c.http.Do(request)
	if err != nil {
		// The URL is the Secret's, and may hold a key in its path.
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		return fmt.Errorf("calling the webhook: %w", err)
	}
	defer func() { _ = reply.Body.Close() }()

	if reply.StatusCode != http.StatusOK {
		return refusal(path, reply)
	}
	if err := json.NewDecoder(reply.Body).Decode(answer); err != nil {
		return fmt.Errorf("reading the webhook's reply: %w", err)
	}
	if answer.version() != apiVersion {
		return fmt.Errorf("the webhook's reply must have the apiVersion %s", apiVersion)
	}
	return nil
}

func refusal(path string, reply *http.Response) error {
	if reply.StatusCode == http.StatusUnauthorized {
		return errors.New("the webhook refused the token (401); put a valid one in the Secret")
	}
	var body struct {
		Message string `json:"message"`
	}
	// The status says enough where a proxy wrote the body.
	_ = json.NewDecoder(reply.Body).Decode(&body)
	return fmt.Errorf("the webhook answered %s with %d: %s", path, reply.StatusCode, cmp.Or(body.Message, http.StatusText(reply.StatusCode)))
}
