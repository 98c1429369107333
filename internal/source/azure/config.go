package azure

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// signIn is a way to get a token.
type signIn int

const (
	byClientSecret signIn = iota
	byCertificate
	byWorkloadIdentity
	byManagedIdentity
)

// config is what the Secret and the pod's environment say.
type config struct {
	signIn                       signIn
	tenant, client, clientSecret string
	certificate                  []byte
	certificatePassword          string
	tokenFile, managedIdentity   string

	authority, endpoint, audience, ca string
	subscription, group               string
}

// settings are a Secret's own keys, and behind them those of its azure.json.
type settings struct{ secret, file *connect.Secret }

func (s settings) get(keys ...string) string {
	return cmp.Or(s.secret.Value(keys...), s.file.Value(keys...))
}

func (s settings) isTrue(key string) bool { return strings.EqualFold(s.get(key), "true") }

func readConfig(secret *connect.Secret, getenv func(string) string) (config, error) {
	file, err := parseCloudConfig(secret.Value("azure.json", "cloud-config"))
	if err != nil {
		return config{}, err
	}
	from := settings{secret, file}
	c := config{
		tenant:              from.get("tenantId", "AZURE_TENANT_ID"),
		client:              from.get("aadClientId", "clientId", "AZURE_CLIENT_ID"),
		clientSecret:        from.get("aadClientSecret", "clientSecret", "AZURE_CLIENT_SECRET"),
		certificate:         certificateIn(secret, "clientCertificate", path.Base(from.get("aadClientCertPath"))),
		certificatePassword: from.get("aadClientCertPassword"),
		managedIdentity:     from.get("userAssignedIdentityID"),
		ca:                  secret.Value("ca.crt"),
		subscription:        from.get("subscriptionId", "AZURE_SUBSCRIPTION_ID"),
		group:               from.get("resourceGroup"),
	}
	switch {
	case secret == nil || from.isTrue("useFederatedWorkloadIdentityExtension"):
		// The file's aadFederatedTokenFile is ignored: a Secret does not choose which of the pod's files is sent.
		c.signIn, c.tokenFile = byWorkloadIdentity, getenv("AZURE_FEDERATED_TOKEN_FILE")
		c.tenant, c.client = cmp.Or(getenv("AZURE_TENANT_ID"), c.tenant), cmp.Or(getenv("AZURE_CLIENT_ID"), c.client)
		if c.tokenFile == "" || c.tenant == "" || c.client == "" {
			return config{}, errors.New("workload identity needs AZURE_FEDERATED_TOKEN_FILE, AZURE_TENANT_ID and AZURE_CLIENT_ID:" +
				" label the operator's pod azure.workload.identity/use=true, or name a Secret with a client secret")
		}
	case from.isTrue("useManagedIdentityExtension"):
		c.signIn = byManagedIdentity
	case c.tenant == "" || c.client == "" || c.clientSecret == "" && len(c.certificate) == 0:
		return config{}, secret.Missing("tenantId, aadClientId, and aadClientSecret or the key clientCertificate, as keys or in azure.json or cloud-config")
	case c.clientSecret == "":
		c.signIn = byCertificate
	}
	return c, c.locate(from, getenv)
}

// parseCloudConfig reads the top level of the cloud controller manager's file, which is JSON or YAML.
func parseCloudConfig(content string) (*connect.Secret, error) {
	var fields map[string]json.RawMessage
	if yaml.Unmarshal([]byte(content), &fields) != nil {
		// The parser's own error may quote a credential.
		return nil, errors.New("azure.json or cloud-config in the Secret is not a JSON or YAML object")
	}
	file := &connect.Secret{Data: make(map[string][]byte, len(fields))}
	for key, raw := range fields {
		var value string
		if json.Unmarshal(raw, &value) != nil {
			value = string(raw)
		}
		file.Data[key] = []byte(value)
	}
	return file, nil
}

// certificateIn returns PEM as text, and PKCS #12 byte for byte.
func certificateIn(secret *connect.Secret, keys ...string) []byte {
	for _, key := range keys {
		switch value := secret.Value(key); {
		case strings.Contains(value, "-----BEGIN"):
			return []byte(value)
		case value != "":
			for have, raw := range secret.Data {
				if connect.FoldKey(have) == connect.FoldKey(key) {
					return raw
				}
			}
		}
	}
	return nil
}

// locate sets the hosts to call. A Secret may send its own credential anywhere, but not the pod's.
func (c *config) locate(from settings, getenv func(string) string) error {
	authority, podEndpoint := from.get("AZURE_AUTHORITY_HOST"), ""
	podIdentity := c.signIn == byWorkloadIdentity || c.signIn == byManagedIdentity
	if podIdentity {
		authority, podEndpoint = getenv("AZURE_AUTHORITY_HOST"), getenv("AZURE_RESOURCE_MANAGER_ENDPOINT")
	}
	known, err := cloudFor(from.get("cloud"), authority)
	if err != nil {
		return err
	}
	manager := known.Services[cloud.ResourceManager]
	c.audience = manager.Audience

	host := func(key, usual string) (string, error) {
		chosen, err := connect.ParseEndpoint(cmp.Or(from.get(key), usual))
		switch {
		case err != nil || !strings.HasPrefix(chosen, "https://"):
			return "", fmt.Errorf("%s must be an https:// URL with no password or query", key)
		case podIdentity && !sameURL(chosen, usual):
			return "", fmt.Errorf("a Secret's %s cannot be used with the pod's own identity; remove it", key)
		}
		return chosen, nil
	}
	if c.authority, err = host("activeDirectoryEndpoint", cmp.Or(authority, known.ActiveDirectoryAuthorityHost)); err != nil {
		return err
	}
	c.endpoint, err = host("resourceManagerEndpoint", cmp.Or(podEndpoint, manager.Endpoint))
	return err
}

// cloudFor returns the cloud of that name or, with no name, of that authority.
func cloudFor(name, authority string) (cloud.Configuration, error) {
	switch name = strings.TrimSuffix(strings.ToLower(name), "cloud"); {
	case name == "azurechina", name == "" && sameURL(authority, cloud.AzureChina.ActiveDirectoryAuthorityHost):
		return cloud.AzureChina, nil
	case name == "azureusgovernment", name == "" && sameURL(authority, cloud.AzureGovernment.ActiveDirectoryAuthorityHost):
		return cloud.AzureGovernment, nil
	case name == "", name == "azure", name == "azurepublic":
		return cloud.AzurePublic, nil
	}
	return cloud.Configuration{}, errors.New("cloud must be AzurePublicCloud, AzureUSGovernmentCloud or AzureChinaCloud")
}

func sameURL(a, b string) bool {
	return strings.EqualFold(strings.TrimRight(a, "/"), strings.TrimRight(b, "/"))
}
