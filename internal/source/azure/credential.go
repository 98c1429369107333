package azure

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// credential is the SDK's, with errors that are short and quote no reply.
type credential struct {
	sdk       azcore.TokenCredential
	transport policy.Transporter
	// unreachable is the last failure to get any reply, which the SDK flattens into prose.
	unreachable atomic.Pointer[error]
}

func newCredential(c config, env *connect.Env, client *http.Client) (*credential, error) {
	own := &credential{transport: client}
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
		proxy, proxyErr := newTokenProxy(env, os.Getenv)
		if proxyErr != nil {
			return nil, proxyErr
		}
		if proxy != nil {
			own.transport = proxy
		}
		own.sdk, err = azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
			ClientOptions:            options,
			DisableInstanceDiscovery: true,
			TenantID:                 c.tenant,
			ClientID:                 c.client,
			TokenFilePath:            c.tokenFile,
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
	reply, err := c.transport.Do(request)
	if err != nil {
		c.unreachable.Store(&err)
	}
	return reply, err
}

// GetToken implements azcore.TokenCredential.
func (c *credential) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := c.sdk.GetToken(ctx, options)
	unreachable := c.unreachable.Swap(nil)
	if err == nil {
		return token, nil
	}
	if unreachable != nil {
		return token, fmt.Errorf("signing in: %w", explain(*unreachable))
	}
	refusal, refused := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if refused && refusal.RawResponse != nil {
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
	err := decodeErrorBody(reply, &body)
	if err != nil || body.Description == "" {
		return fmt.Sprintf("HTTP %d, and no token", reply.StatusCode)
	}
	// The trace id and the time after it differ from call to call.
	cause, _, _ := strings.Cut(body.Description, "Trace ID:")
	return strings.TrimSpace(cause)
}
