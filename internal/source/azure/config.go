package azure

import (
	"cmp"
	"errors"
	"path"
	"strings"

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
	from := settings{secret: secret, file: file}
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
		err = c.useWorkloadIdentity(getenv)
	case from.isTrue("useManagedIdentityExtension"):
		c.signIn = byManagedIdentity
	default:
		err = c.useServicePrincipal(secret)
	}
	if err != nil {
		return config{}, err
	}
	if err := c.setHosts(from, getenv); err != nil {
		return config{}, err
	}
	return c, nil
}

func (c *config) useWorkloadIdentity(getenv func(string) string) error {
	c.signIn = byWorkloadIdentity
	// The file's aadFederatedTokenFile is ignored: a Secret does not choose which of the pod's files is sent.
	c.tokenFile = getenv("AZURE_FEDERATED_TOKEN_FILE")
	c.tenant = cmp.Or(getenv("AZURE_TENANT_ID"), c.tenant)
	c.client = cmp.Or(getenv("AZURE_CLIENT_ID"), c.client)
	if c.tokenFile == "" || c.tenant == "" || c.client == "" {
		return errors.New("workload identity needs AZURE_FEDERATED_TOKEN_FILE, AZURE_TENANT_ID and AZURE_CLIENT_ID:" +
			" label the operator's pod azure.workload.identity/use=true, or name a Secret with a client secret")
	}
	return nil
}

// useServicePrincipal prefers the client secret to the certificate.
func (c *config) useServicePrincipal(secret *connect.Secret) error {
	const expected = "tenantId, aadClientId, and aadClientSecret or the key clientCertificate, as keys or in azure.json or cloud-config"
	if c.tenant == "" || c.client == "" {
		return secret.Missing(expected)
	}
	switch {
	case c.clientSecret != "":
		c.signIn = byClientSecret
	case len(c.certificate) > 0:
		c.signIn = byCertificate
	default:
		return secret.Missing(expected)
	}
	return nil
}

func (c *config) usesPodIdentity() bool {
	return c.signIn == byWorkloadIdentity || c.signIn == byManagedIdentity
}

// parseCloudConfig reads the top level of the cloud controller manager's file, which is JSON or YAML.
func parseCloudConfig(content string) (*connect.Secret, error) {
	top, err := connect.ParseLenientYAML("azure.json or cloud-config in the Secret", content)
	if err != nil {
		return nil, err
	}
	file := &connect.Secret{Data: make(map[string][]byte, len(top))}
	for _, key := range top.Keys() {
		file.Data[key] = []byte(top.Text(key))
		// Each switch is named like useManagedIdentityExtension. Anywhere else, yes is a word.
		if strings.HasSuffix(connect.FoldKey(key), "extension") && top.Bool(key) {
			file.Data[key] = []byte("true")
		}
	}
	return file, nil
}

// certificateIn returns PEM as text, and PKCS #12 byte for byte.
func certificateIn(secret *connect.Secret, keys ...string) []byte {
	for _, key := range keys {
		value := secret.Value(key)
		if value == "" {
			continue
		}
		if strings.Contains(value, "-----BEGIN") {
			return []byte(value)
		}
		for have, raw := range secret.Data {
			if connect.FoldKey(have) == connect.FoldKey(key) {
				return raw
			}
		}
	}
	return nil
}
