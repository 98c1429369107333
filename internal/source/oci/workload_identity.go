package oci

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount/"
	// OKE exchanges tokens on this port of the API server's address.
	exchangePort = "12250"
)

// asWorkload trades the pod's service account token at its OKE control plane, for a token that vouches for a new key.
// The SDK's own exchange takes no HTTP client, so nothing would bound its calls.
func asWorkload(env *connect.Env, home region, getenv func(string) string) signIn {
	return func(ctx context.Context) (identity, time.Time, error) {
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			return identity{}, time.Time{}, err
		}
		public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
		if err != nil {
			return identity{}, time.Time{}, err
		}
		token, err := askControlPlane(ctx, env, getenv, public)
		if err != nil {
			return identity{}, time.Time{}, fmt.Errorf("signing in: workload identity needs an enhanced OKE cluster: %w", err)
		}
		id := sessionPrefix + strings.TrimPrefix(token, sessionPrefix)
		return sessionOf(signingKey{id: id, key: key}, home, env)
	}
}

func askControlPlane(ctx context.Context, env *connect.Env, getenv func(string) string, publicKey []byte) (string, error) {
	host := getenv("KUBERNETES_SERVICE_HOST")
	if host == "" {
		return "", errors.New("KUBERNETES_SERVICE_HOST is not set")
	}
	ca, err := os.ReadFile(cmp.Or(getenv("OCI_KUBERNETES_SERVICE_ACCOUNT_CERT_PATH"), serviceAccountDir+"ca.crt"))
	if err != nil {
		return "", err
	}
	bearer, err := os.ReadFile(cmp.Or(getenv("OCI_KUBERNETES_SERVICE_ACCOUNT_TOKEN_PATH"), serviceAccountDir+"token"))
	if err != nil {
		return "", err
	}
	client, err := env.HTTPClient(connect.HTTPOptions{CA: string(ca), InCluster: true})
	if err != nil {
		return "", err
	}
	podKey := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: publicKey})
	reply, err := send(ctx, client, connect.Call{
		URL: "https://" + net.JoinHostPort(host, exchangePort) + "/resourcePrincipalSessionTokens",
		Header: http.Header{
			"Authorization":  {"Bearer " + strings.TrimSpace(string(bearer))},
			"Opc-Request-Id": {rand.Text()},
		},
		Post: map[string]string{"podKey": string(podKey)},
	})
	if err != nil {
		return "", err
	}
	// The reply is a JSON string that holds JSON in base64.
	var inner []byte
	if err := json.Unmarshal(reply.Body, &inner); err != nil {
		return "", errIncomplete
	}
	var session struct{ Token string }
	if err := json.Unmarshal(inner, &session); err != nil {
		return "", errIncomplete
	}
	return session.Token, nil
}
