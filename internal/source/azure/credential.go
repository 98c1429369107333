package azure

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// credential is the SDK's, with errors that are short and quote no reply.
type credential struct {
	sdk  azcore.TokenCredential
	send func(*http.Request) (*http.Response, error)
	// unreachable is the last failure to get any reply, which the SDK flattens into prose.
	unreachable atomic.Pointer[error]
}

func newCredential(c config, env *connect.Env, client *http.Client) (*credential, error) {
	own := &credential{send: client.Do}
	options := clientOptions(c, own)
	var err error
	// Instance discovery would ask the public cloud about an authority that we were told to use.
	switch c.signIn {
	case byClientSecret:
		own.sdk, err = azidentity.NewClientSecretCredential(c.tenant, c.client, c.clientSecret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	case byCertificate:
		own.sdk, err = certificateCredential(c, options)
	case byWorkloadIdentity:
		if proxied, err := tokenProxy(env, os.Getenv); err != nil { //nolint:bodyclose // It returns a function, and no reply.
			return nil, err
		} else if proxied != nil {
			own.send = proxied
		}
		own.sdk, err = azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
			ClientOptions: options, DisableInstanceDiscovery: true, TenantID: c.tenant, ClientID: c.client, TokenFilePath: c.tokenFile,
		})
	case byManagedIdentity:
		own.sdk, err = azidentity.NewManagedIdentityCredential(
			&azidentity.ManagedIdentityCredentialOptions{ClientOptions: options, ID: managedIdentity(c.managedIdentity)})
	}
	if err != nil {
		return nil, fmt.Errorf("the credential is unusable: %w", err)
	}
	return own, nil
}

func certificateCredential(c config, options azcore.ClientOptions) (azcore.TokenCredential, error) {
	password := []byte(c.certificatePassword)
	if bytes.Contains(c.certificate, []byte("-----BEGIN")) {
		// Given a password, the SDK does not try PEM.
		password = nil
	}
	chain, key, err := azidentity.ParseCertificates(c.certificate, password)
	if err != nil {
		return nil, fmt.Errorf("expected a certificate with its RSA key, as unencrypted PEM or as PKCS #12: %w", err)
	}
	return azidentity.NewClientCertificateCredential(c.tenant, c.client, chain, key,
		&azidentity.ClientCertificateCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true, SendCertificateChain: true})
}

// managedIdentity is nil for the VM's system-assigned identity.
func managedIdentity(id string) azidentity.ManagedIDKind {
	switch {
	case id == "":
		return nil
	case strings.HasPrefix(id, "/"):
		return azidentity.ResourceID(id)
	}
	return azidentity.ClientID(id)
}

// Do implements policy.Transporter.
func (c *credential) Do(request *http.Request) (*http.Response, error) {
	reply, err := c.send(request)
	if err != nil {
		c.unreachable.Store(&err)
	}
	return reply, err
}

// GetToken implements azcore.TokenCredential.
func (c *credential) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := c.sdk.GetToken(ctx, options)
	unreachable := c.unreachable.Swap(nil)
	var refusal *azidentity.AuthenticationFailedError
	switch {
	case err == nil:
		return token, nil
	case unreachable != nil:
		return token, fmt.Errorf("signing in: %w", explain(*unreachable))
	case errors.As(err, &refusal) && refusal.RawResponse != nil:
		return token, fmt.Errorf("signing in: %s", describeRefusal(refusal.RawResponse))
	}
	// Later lines quote the reply, which may hold a token.
	firstLine, _, _ := strings.Cut(err.Error(), "\n")
	return token, fmt.Errorf("signing in: %s", firstLine)
}

func describeRefusal(reply *http.Response) string {
	var body struct {
		Description string `json:"error_description"`
	}
	if payload, err := runtime.Payload(reply); err != nil || json.Unmarshal(payload, &body) != nil || body.Description == "" {
		return fmt.Sprintf("HTTP %d, and no token", reply.StatusCode)
	}
	// What follows differs from call to call.
	cause, _, _ := strings.Cut(body.Description, "Trace ID:")
	return strings.TrimSpace(cause)
}
