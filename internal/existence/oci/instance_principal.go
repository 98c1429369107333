package oci

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/common"

	"nodecleanup.dev/node-cleanup/internal/existence/connect"
)

const metadataService = "http://169.254.169.254/opc/v2"

// hostIdentity is the certificate that OCI gives the instance on which the pod runs.
type hostIdentity struct {
	signingKey
	home               region
	leaf, intermediate *x509.Certificate
}

// instanceExchange trades the host's certificate at its region's auth service.
func instanceExchange(env *connect.Env, client *http.Client, getenv func(string) string) exchange {
	return func(ctx context.Context, publicKey []byte) (string, region, error) {
		host, err := readHostIdentity(ctx, client, cmp.Or(getenv("OCI_METADATA_BASE_URL"), metadataService))
		if err != nil {
			return "", region{}, fmt.Errorf("instance principals need an OCI host; elsewhere, name a Secret with a key: %w", err)
		}
		service := cmp.Or(getenv("OCI_SDK_AUTH_CLIENT_REGION_URL"), "https://auth."+host.home.name+"."+host.home.domain)
		request, err := newPost(ctx, service+"/v1/x509", map[string]any{
			"certificate": host.leaf.Raw, "intermediateCertificates": [][]byte{host.intermediate.Raw},
			"publicKey": publicKey, "fingerprintAlgorithm": "SHA256",
		})
		if err != nil {
			return "", region{}, err
		}
		if err := sign(request, common.RequestSigner(host, []string{"date", "(request-target)"}, common.DefaultBodyHeaders()), env.Now()); err != nil {
			return "", region{}, err
		}
		body, _, err := send(client, request)
		var reply struct{ Token string }
		if err == nil && json.Unmarshal(body, &reply) != nil {
			err = errIncomplete
		}
		return reply.Token, host.home, err
	}
}

func readHostIdentity(ctx context.Context, client *http.Client, service string) (hostIdentity, error) {
	var documents [4][]byte
	for i, path := range []string{"/instance/region", "/identity/cert.pem", "/identity/intermediate.pem", "/identity/key.pem"} {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, service+path, nil)
		if err != nil {
			return hostIdentity{}, err
		}
		request.Header.Set("Authorization", "Bearer Oracle")
		if documents[i], _, err = send(client, request); err != nil {
			return hostIdentity{}, err
		}
	}
	var host hostIdentity
	var errs [4]error
	host.home, errs[0] = findRegion(strings.TrimSpace(string(documents[0])))
	host.leaf, errs[1] = parseCertificate(documents[1])
	host.intermediate, errs[2] = parseCertificate(documents[2])
	host.key, errs[3] = parseKey(string(documents[3]), "")
	if err := cmp.Or(errs[:]...); err != nil {
		return hostIdentity{}, err
	}
	for _, attribute := range host.leaf.Subject.Names {
		if tenancy, ok := strings.CutPrefix(fmt.Sprint(attribute.Value), "opc-tenant:"); ok {
			fingerprint := strings.ReplaceAll(fmt.Sprintf("% x", sha256.Sum256(host.leaf.Raw)), " ", ":")
			host.id = tenancy + "/fed-x509-sha256/" + fingerprint
			return host, nil
		}
	}
	return hostIdentity{}, errors.New("the host's certificate names no tenancy")
}

func parseCertificate(document []byte) (*x509.Certificate, error) {
	block, _ := pem.Decode(document)
	if block == nil {
		return nil, errors.New("the host's certificate is not PEM")
	}
	return x509.ParseCertificate(block.Bytes)
}
