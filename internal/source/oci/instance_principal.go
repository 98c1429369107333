package oci

import (
	"cmp"
	"context"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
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
		authService := cmp.Or(getenv("OCI_SDK_AUTH_CLIENT_REGION_URL"), "https://auth."+host.home.name+"."+host.home.domain)
		signer := common.RequestSigner(host, []string{"date", "(request-target)"}, common.DefaultBodyHeaders())
		reply, err := send(ctx, client, connect.Call{
			URL: authService + "/v1/x509",
			Post: map[string]any{
				"certificate":              host.chain[0],
				"intermediateCertificates": host.chain[1:],
				"publicKey":                publicKey,
				"fingerprintAlgorithm":     "SHA256",
			},
			Sign: signAt(env.Now(), signer),
		})
		if err != nil {
			return "", region{}, err
		}
		token, err := decodeSessionToken(reply.Body)
		return token, host.home, err
	}
}

// The documents of the metadata service that make up a host's identity.
const (
	regionPath       = "/instance/region"
	certificatePath  = "/identity/cert.pem"
	intermediatePath = "/identity/intermediate.pem"
	keyPath          = "/identity/key.pem"
)

func readHostIdentity(ctx context.Context, client *http.Client, service string) (hostIdentity, error) {
	documents := map[string][]byte{}
	for _, path := range []string{regionPath, certificatePath, intermediatePath, keyPath} {
		reply, err := send(ctx, client, connect.Call{
			URL:    service + path,
			Header: http.Header{"Authorization": {"Bearer Oracle"}},
		})
		if err != nil {
			return hostIdentity{}, err
		}
		documents[path] = reply.Body
	}
	home, err := findRegion(strings.TrimSpace(string(documents[regionPath])))
	if err != nil {
		return hostIdentity{}, err
	}
	chain := slices.Concat(documents[certificatePath], []byte("\n"), documents[intermediatePath])
	pair, err := tls.X509KeyPair(chain, documents[keyPath])
	if err != nil {
		return hostIdentity{}, err
	}

	key, isRSA := pair.PrivateKey.(*rsa.PrivateKey)
	tenancy, hasTenancy := tenancyOf(pair.Leaf)
	if !isRSA || !hasTenancy {
		return hostIdentity{}, errors.New("the host's certificate names no tenancy, or is not for an RSA key")
	}
	keyID := tenancy + "/fed-x509-sha256/" + fingerprintOf(pair.Leaf)
	return hostIdentity{signingKey: signingKey{id: keyID, key: key}, home: home, chain: pair.Certificate}, nil
}

func tenancyOf(certificate *x509.Certificate) (string, bool) {
	for _, attribute := range certificate.Subject.Names {
		if tenancy, ok := strings.CutPrefix(fmt.Sprint(attribute.Value), "opc-tenant:"); ok {
			return tenancy, true
		}
	}
	return "", false
}

// fingerprintOf returns the certificate's SHA-256 as hex bytes with colons between them.
func fingerprintOf(certificate *x509.Certificate) string {
	spaced := fmt.Sprintf("% x", sha256.Sum256(certificate.Raw))
	return strings.ReplaceAll(spaced, " ", ":")
}
