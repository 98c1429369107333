package oci

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/common"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const metadataService = "http://169.254.169.254/opc/v2"

// hostIdentity is the certificate that OCI gives the instance on which the pod runs.
type hostIdentity struct {
	signingKey
	home region
	// chain starts with the host's own certificate.
	chain [][]byte
}

// instanceExchange trades the host's certificate at its region's auth service.
func instanceExchange(env *connect.Env, client *http.Client, getenv func(string) string) exchange {
	return func(ctx context.Context, publicKey []byte) (string, region, error) {
		host, err := readHostIdentity(ctx, client, cmp.Or(getenv("OCI_METADATA_BASE_URL"), metadataService))
		if err != nil {
			return "", region{}, fmt.Errorf("instance principals need an OCI host; elsewhere, name a Secret with a key: %w", err)
		}
		reply, err := send(ctx, client, connect.Call{
			URL: cmp.Or(getenv("OCI_SDK_AUTH_CLIENT_REGION_URL"), "https://auth."+host.home.name+"."+host.home.domain) + "/v1/x509",
			Post: map[string]any{
				"certificate": host.chain[0], "intermediateCertificates": host.chain[1:], "publicKey": publicKey, "fingerprintAlgorithm": "SHA256",
			},
			Sign: signAt(env.Now(), common.RequestSigner(host, []string{"date", "(request-target)"}, common.DefaultBodyHeaders())),
		})
		var session struct{ Token string }
		if err == nil && json.Unmarshal(reply.Body, &session) != nil {
			err = errIncomplete
		}
		return session.Token, host.home, err
	}
}

func readHostIdentity(ctx context.Context, client *http.Client, service string) (hostIdentity, error) {
	var documents [4][]byte
	for i, path := range []string{"/instance/region", "/identity/cert.pem", "/identity/intermediate.pem", "/identity/key.pem"} {
		reply, err := send(ctx, client, connect.Call{URL: service + path, Header: http.Header{"Authorization": {"Bearer Oracle"}}})
		if err != nil {
			return hostIdentity{}, err
		}
		documents[i] = reply.Body
	}
	home, regionErr := findRegion(strings.TrimSpace(string(documents[0])))
	pair, err := tls.X509KeyPair(bytes.Join(documents[1:3], []byte("\n")), documents[3])
	if err := cmp.Or(regionErr, err); err != nil {
		return hostIdentity{}, err
	}
	key, isRSA := pair.PrivateKey.(*rsa.PrivateKey)
	for _, attribute := range pair.Leaf.Subject.Names {
		if tenancy, ok := strings.CutPrefix(fmt.Sprint(attribute.Value), "opc-tenant:"); ok && isRSA {
			fingerprint := strings.ReplaceAll(fmt.Sprintf("% x", sha256.Sum256(pair.Leaf.Raw)), " ", ":")
			return hostIdentity{signingKey{tenancy + "/fed-x509-sha256/" + fingerprint, key}, home, pair.Certificate}, nil
		}
	}
	return hostIdentity{}, errors.New("the host's certificate names no tenancy, or is not for an RSA key")
}
