package gce

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/text"
)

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

func readCredentials(path string) (credentialsFile, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return credentialsFile{}, fmt.Errorf("reading %s: %w", credentialsVariable, err)
	}
	return parseCredentials(text.Decode(raw))
}

func parseCredentials(raw []byte) (credentialsFile, error) {
	file := credentialsFile{raw: raw}
	err := json.Unmarshal(raw, &file)
	if err != nil || file.Type == "" {
		// The parser's own error quotes its input.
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
		return credentialsFile{}, fmt.Errorf("a Secret must hold a key of type service_account;"+
			" for any other type, mount the file, set %s and leave secretRef out", credentialsVariable)
	}
	block, _ := pem.Decode([]byte(file.PrivateKey))
	if block == nil || file.ClientEmail == "" {
		return credentialsFile{}, errors.New("the service account key needs a client_email, and a private_key in PEM form")
	}
	if _, err := connect.ParseEndpoint(cmp.Or(file.TokenURI, google.JWTTokenURL)); err != nil {
		return credentialsFile{}, fmt.Errorf("the key's token_uri: %w", err)
	}
	return file, nil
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
