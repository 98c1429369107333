package azure

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// setHosts sets where to sign in, and where Resource Manager is.
func (c *config) setHosts(from settings, getenv func(string) string) error {
	authority := from.get("AZURE_AUTHORITY_HOST")
	podEndpoint := ""
	if c.usesPodIdentity() {
		authority = getenv("AZURE_AUTHORITY_HOST")
		podEndpoint = getenv("AZURE_RESOURCE_MANAGER_ENDPOINT")
	}
	known, err := cloudFor(from.get("cloud"), authority)
	if err != nil {
		return err
	}
	manager := known.Services[cloud.ResourceManager]
	c.audience = manager.Audience

	c.authority, err = c.chooseHost(from, "activeDirectoryEndpoint", cmp.Or(authority, known.ActiveDirectoryAuthorityHost))
	if err != nil {
		return err
	}
	c.endpoint, err = c.chooseHost(from, "resourceManagerEndpoint", cmp.Or(podEndpoint, manager.Endpoint))
	return err
}

// chooseHost returns the URL under that key, or else the usual one. A Secret may send its own credential anywhere, but not the pod's.
func (c *config) chooseHost(from settings, key, usual string) (string, error) {
	chosen, err := connect.ParseEndpoint(cmp.Or(from.get(key), usual))
	if err != nil || !strings.HasPrefix(chosen, "https://") {
		return "", fmt.Errorf("%s must be an https:// URL with no password or query", key)
	}
	if c.usesPodIdentity() && !sameURL(chosen, usual) {
		return "", fmt.Errorf("a Secret's %s cannot be used with the pod's own identity; remove it", key)
	}
	return chosen, nil
}

// cloudFor returns the cloud of that name or, with no name, of that authority.
func cloudFor(name, authority string) (cloud.Configuration, error) {
	name = strings.TrimSuffix(strings.ToLower(name), "cloud")
	switch name {
	case "":
		return cloudOfAuthority(authority), nil
	case "azure", "azurepublic":
		return cloud.AzurePublic, nil
	case "azurechina":
		return cloud.AzureChina, nil
	case "azureusgovernment":
		return cloud.AzureGovernment, nil
	}
	return cloud.Configuration{}, errors.New("cloud must be AzurePublicCloud, AzureUSGovernmentCloud or AzureChinaCloud")
}

func cloudOfAuthority(authority string) cloud.Configuration {
	switch {
	case sameURL(authority, cloud.AzureChina.ActiveDirectoryAuthorityHost):
		return cloud.AzureChina
	case sameURL(authority, cloud.AzureGovernment.ActiveDirectoryAuthorityHost):
		return cloud.AzureGovernment
	}
	return cloud.AzurePublic
}

func sameURL(a, b string) bool {
	return strings.EqualFold(strings.TrimRight(a, "/"), strings.TrimRight(b, "/"))
}
