package azure

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// tokenProxy sends a sign-in to the cluster's proxy, under an AKS identity binding.
// The SDK's EnableAzureProxy does the same through a transport of its own, which has none of our bounds.
type tokenProxy struct {
	address *url.URL
	env     *connect.Env
	getenv  func(string) string
}

var errProxyURL = errors.New("AZURE_KUBERNETES_TOKEN_PROXY must be an https:// URL with no password or query")

// newTokenProxy returns nil if the pod has no identity binding.
func newTokenProxy(env *connect.Env, getenv func(string) string) (*tokenProxy, error) {
	setting := getenv("AZURE_KUBERNETES_TOKEN_PROXY")
	if setting == "" {
		return nil, nil
	}
	if _, err := connect.ParseEndpoint(setting); err != nil {
		return nil, errProxyURL
	}
	address, err := url.Parse(setting + "/")
	if err != nil || address.Scheme != "https" {
		return nil, errProxyURL
	}
	return &tokenProxy{address: address, env: env, getenv: getenv}, nil
}

// Do implements policy.Transporter.
func (p *tokenProxy) Do(request *http.Request) (*http.Response, error) {
	client, err := p.httpClient()
	if err != nil {
		return nil, err
	}
	target := p.address.JoinPath(request.URL.EscapedPath())
	target.RawQuery = request.URL.RawQuery
	request = request.Clone(request.Context())
	request.URL = target
	return client.Do(request)
}

// httpClient reads the CA's file for each call, as the cluster replaces that file.
func (p *tokenProxy) httpClient() (*http.Client, error) {
	options := connect.HTTPOptions{
		InCluster:  true,
		CA:         p.getenv("AZURE_KUBERNETES_CA_DATA"),
		ServerName: p.getenv("AZURE_KUBERNETES_SNI_NAME"),
	}
	if path := p.getenv("AZURE_KUBERNETES_CA_FILE"); path != "" {
		ca, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("reading AZURE_KUBERNETES_CA_FILE: %w", err)
		}
		options.CA += "\n" + string(ca)
	}
	return p.env.HTTPClient(options)
}
