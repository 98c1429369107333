package webhook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

type client struct {
	http     *http.Client
	endpoint string
	token    string
}

func newClient(env *connect.Env) (*client, error) {
	address := env.Secret.Value("url", "endpoint")
	token := env.Secret.Value("token")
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
	// The calls only read, so net/http may send one again when an idle connection turns out closed. The nil header says so, and is not sent.
	header := http.Header{"Authorization": {"Bearer " + c.token}, "Idempotency-Key": nil}
	reply, err := connect.Call{URL: c.endpoint + path, Header: header, Post: question}.Send(ctx, c.http)
	if err != nil {
		return fmt.Errorf("calling the webhook: %w", err)
	}
	body := json.NewDecoder(bytes.NewReader(reply.Body))
	if reply.Status != http.StatusOK {
		return refusal(path, reply.Status, body)
	}
	if err := body.Decode(answer); err != nil {
		return fmt.Errorf("reading the webhook's reply: %w", err)
	}
	if answer.version() != apiVersion {
		return fmt.Errorf("the webhook's reply must have the apiVersion %s", apiVersion)
	}
	return nil
}

func refusal(path string, status int, body *json.Decoder) error {
	if status == http.StatusUnauthorized {
		return errors.New("the webhook refused the token (401); put a valid one in the Secret")
	}
	var refused struct{ Message string }
	// The status says enough where a proxy wrote the body.
	_ = body.Decode(&refused)
	message := fmt.Sprintf("the webhook answered %s with %d: %s", path, status, cmp.Or(refused.Message, http.StatusText(status)))
	switch status {
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		// A server need not offer a list.
		return infra.CannotList(message)
	default:
		return errors.New(message)
	}
}
