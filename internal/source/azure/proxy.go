package azure

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// tokenProxy returns how to send a sign-in under an AKS identity binding, or nil if the pod has none.
// The SDK's EnableAzureProxy does the same through a transport of its own, which has none of our bounds.
func tokenProxy(env *connect.Env, getenv func(string) string) (func(*http.Request) (*http.Response, error), error) {
	address := getenv("AZURE_KUBERNETES_TOKEN_PROXY")
	if address == "" {
		return nil, nil
	}
	proxy, err := url.Parse(address + "/")
	if _, bad := connect.ParseEndpoint(address); err != nil || bad != nil || proxy.Scheme != "https" {
		return nil, errors.New("AZURE_KUBERNETES_TOKEN_PROXY must be an https:// URL with no password or query")
	}
	return func(request *http.Request) (*http.Response, error) {
		options := connect.HTTPOptions{InCluster: true, CA: getenv("AZURE_KUBERNETES_CA_DATA"), ServerName: getenv("AZURE_KUBERNETES_SNI_NAME")}
		// The file is read each time, as the cluster replaces it.
		if path := getenv("AZURE_KUBERNETES_CA_FILE"); path != "" {
			ca, err := os.ReadFile(path)
			if err != nil {
				return nil, fmt.Errorf("reading AZURE_KUBERNETES_CA_FILE: %w", err)
			}
			options.CA += "\n" + string(ca)
		}
		client, err := env.HTTPClient(options)
		if err != nil {
			return nil, err
		}
		target := proxy.JoinPath(request.URL.EscapedPath())
		target.RawQuery = request.URL.RawQuery
		request = request.Clone(request.Context())
		request.URL = target
		return client.Do(request)
	}, nil
}
