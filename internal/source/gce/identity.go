package gce

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"cloud.google.com/go/compute/metadata"
	"golang.org/x/oauth2"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	readOnlyScope = "https://www.googleapis.com/auth/compute.readonly"
	platformScope = "https://www.googleapis.com/auth/cloud-platform"
)

const credentialsVariable = "GOOGLE_APPLICATION_CREDENTIALS" //nolint:gosec // A variable's name.

// identity is who we are to Google.
type identity interface {
	token(ctx context.Context) (token string, lifetime time.Duration, err error)
	// project returns the identity's own project, or "" if the identity names none.
	project(ctx context.Context) (string, error)
}

// identityFor takes the Secret's key, else the file that the operator's environment names, else the metadata server.
func identityFor(env *connect.Env, client *http.Client) (identity, error) {
	if env.Secret != nil {
		key, err := env.Secret.Require("credentials.json", "key.json", "service_account.json", "cloud-sa.json", "credentials")
		if err != nil {
			return nil, err
		}
		file, err := parseServiceAccountKey([]byte(key))
		if err != nil {
			return nil, err
		}
		load := func() (credentialsFile, error) { return file, nil }
		return fileIdentity{env: env, client: client, load: load}, nil
	}
	if path := os.Getenv(credentialsVariable); path != "" {
		// The file is read at each sign-in, as a mounted file is rotated in place.
		load := func() (credentialsFile, error) { return readCredentials(path) }
		return fileIdentity{env: env, client: client, load: load}, nil
	}
	return metadataIdentity{server: metadata.NewClient(client)}, nil
}

// fileIdentity signs in with a JSON credential, from the Secret or from a mounted file.
type fileIdentity struct {
	env    *connect.Env
	client *http.Client
	load   func() (credentialsFile, error)
}

func (f fileIdentity) project(context.Context) (string, error) {
	file, err := f.load()
	return file.ProjectID, err
}

func (f fileIdentity) token(ctx context.Context) (string, time.Duration, error) {
	file, err := f.load()
	if err != nil {
		return "", 0, err
	}
	f.env.Conceal(file.PrivateKey, file.ClientSecret, file.RefreshToken)

	ctx, cancel := context.WithTimeout(ctx, connect.CallTimeout)
	defer cancel()
	exchange := &tokenExchange{ctx: ctx, base: f.client.Transport}
	client := *f.client
	client.Transport = exchange
	source, err := file.tokenSource(context.WithValue(ctx, oauth2.HTTPClient, &client))
	if err != nil {
		return "", 0, err
	}
	token, err := source.Token()
	if err != nil {
		return "", 0, cmp.Or(exchange.failure, err)
	}
	return token.AccessToken, time.Until(token.Expiry), nil
}

// tokenExchange carries one sign-in's calls. The oauth2 package gives some of them
// no context, and puts a refusal's whole body, which can echo the credential, in its error.
type tokenExchange struct {
	ctx     context.Context
	base    http.RoundTripper
	failure error
}

func (t *tokenExchange) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := t.base.RoundTrip(request.WithContext(t.ctx))
	t.failure = err
	if err != nil {
		return nil, err
	}
	if reply.StatusCode < http.StatusMultipleChoices {
		return reply, nil
	}
	defer func() { _ = reply.Body.Close() }()
	t.failure = explainTokenRefusal(reply)
	return nil, t.failure
}

// explainTokenRefusal takes nothing from the body but OAuth's short error code.
func explainTokenRefusal(reply *http.Response) error {
	var refusal struct{ Error string }
	_ = json.NewDecoder(reply.Body).Decode(&refusal)
	answer := strings.TrimSpace(fmt.Sprintf("%d %s", reply.StatusCode, text.Clip(refusal.Error, 30)))
	if refusal.Error == "invalid_grant" {
		answer += "; check that the credential is not revoked, and the clock"
	}
	return errors.New("the token service answered " + answer)
}
