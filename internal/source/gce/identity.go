package gce

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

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
	// project is the identity's own. It may be empty.
	project(ctx context.Context) (string, error)
}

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
		return fileIdentity{env, client, func() (credentialsFile, error) { return file, nil }}, nil
	}
	if path := os.Getenv(credentialsVariable); path != "" {
		// It is read at each sign-in, as a mounted file is rotated in place.
		return fileIdentity{env, client, func() (credentialsFile, error) {
			raw, err := os.ReadFile(path)
			if err != nil {
				return credentialsFile{}, fmt.Errorf("reading %s: %w", credentialsVariable, err)
			}
			return parseCredentials(text.Decode(raw))
		}}, nil
	}
	return metadataIdentity{client: client, host: cmp.Or(os.Getenv("GCE_METADATA_HOST"), "metadata.google.internal.")}, nil
}

// credentialsFile is a JSON credential, and the fields of it that we read ourselves.
type credentialsFile struct {
	raw []byte

	Type         google.CredentialsType `json:"type"`
	ProjectID    string                 `json:"project_id"`
	ClientEmail  string                 `json:"client_email"`
	PrivateKey   string                 `json:"private_key"`
	TokenURI     string                 `json:"token_uri"`
	ClientSecret string                 `json:"client_secret"`
	RefreshToken string                 `json:"refresh_token"`
}

func parseCredentials(raw []byte) (credentialsFile, error) {
	file := credentialsFile{raw: raw}
	// The parser's error quotes its input.
	if json.Unmarshal(raw, &file) != nil || file.Type == "" {
		return credentialsFile{}, errors.New("the credential is not a Google JSON key file; store the file as it was downloaded, with no further base64")
	}
	return file, nil
}

// parseServiceAccountKey refuses the other types, which can run a program, or read a file and send it to a host of their choice.
func parseServiceAccountKey(raw []byte) (credentialsFile, error) {
	file, err := parseCredentials(raw)
	if err != nil {
		return credentialsFile{}, err
	}
	if file.Type != google.ServiceAccount {
		return credentialsFile{}, fmt.Errorf("a Secret must hold a key of type service_account; for any other type, mount the file, set %s and leave secretRef out", credentialsVariable)
	}
	if block, _ := pem.Decode([]byte(file.PrivateKey)); block == nil || file.ClientEmail == "" {
		return credentialsFile{}, errors.New("the service account key needs a client_email, and a private_key in PEM form")
	}
	if _, err := connect.ParseEndpoint(cmp.Or(file.TokenURI, google.JWTTokenURL)); err != nil {
		return credentialsFile{}, fmt.Errorf("the key's token_uri: %w", err)
	}
	return file, nil
}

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

func (f credentialsFile) tokenSource(ctx context.Context) (oauth2.TokenSource, error) {
	if f.Type == google.ServiceAccount {
		config, err := google.JWTConfigFromJSON(f.raw, readOnlyScope)
		if err != nil {
			return nil, err
		}
		return config.TokenSource(ctx), nil
	}
	// Federation and impersonation need the wide scope. IAM still limits what the token can do.
	credentials, err := google.CredentialsFromJSONWithType(ctx, f.raw, f.Type, platformScope)
	if err != nil {
		return nil, err
	}
	return credentials.TokenSource, nil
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
	if err == nil && reply.StatusCode >= http.StatusMultipleChoices {
		var refusal struct{ Error string }
		_ = json.NewDecoder(reply.Body).Decode(&refusal)
		_ = reply.Body.Close()
		answer := strings.TrimSpace(fmt.Sprintf("%d %s", reply.StatusCode, text.Clip(refusal.Error, 30)))
		if refusal.Error == "invalid_grant" {
			answer += "; check that the credential is not revoked, and the clock"
		}
		reply, err = nil, errors.New("the token service answered "+answer)
	}
	t.failure = err
	return reply, err
}
