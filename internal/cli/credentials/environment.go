package credentials

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// fromEnvironment returns the credential that the provider's own tools would use here. Origin is
// empty if there is none. Data is nil if the source, given no Secret, finds the credential by itself.
func fromEnvironment(kind string) Secret {
	switch kind {
	case "hcloud":
		return fromVariables("HCLOUD_", "HCLOUD_TOKEN")
	case "hrobot":
		return fromVariables("ROBOT_", "ROBOT_USER")
	case "proxmox":
		return fromVariables("PROXMOX_", "PROXMOX_URL")
	case "vsphere":
		secret := fromVariables("GOVC_", "GOVC_URL")
		return withCA(secret, os.Getenv("GOVC_TLS_CA_CERTS"))
	case "libvirt":
		return libvirt()
	case "azure":
		return fromVariables("AZURE_", "AZURE_CLIENT_SECRET")
	case "aws":
		return aws()
	case "gce":
		return Secret{Origin: variableOrigin("GOOGLE_APPLICATION_CREDENTIALS")}
	case "talos":
		path := cmp.Or(os.Getenv("TALOSCONFIG"), homeFile(".talos/config"))
		return fromFile("config", path)
	case "openstack":
		return openStack()
	case "oci":
		return oci()
	}
	return Secret{}
}

// usualPlaces words, for each kind, where fromEnvironment looks.
func usualPlaces(kind string) string {
	places := map[string]string{
		"aws":       "AWS_PROFILE or AWS_ACCESS_KEY_ID",
		"azure":     "AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET",
		"gce":       "GOOGLE_APPLICATION_CREDENTIALS",
		"hcloud":    "HCLOUD_TOKEN",
		"hrobot":    "ROBOT_USER and ROBOT_PASSWORD",
		"libvirt":   "LIBVIRT_DEFAULT_URI",
		"openstack": "OS_CLOUD or OS_AUTH_URL",
		"proxmox":   "PROXMOX_URL, PROXMOX_TOKEN and PROXMOX_SECRET",
		"talos":     "TALOSCONFIG",
		"vsphere":   "GOVC_URL, GOVC_USERNAME and GOVC_PASSWORD",
	}
	return places[kind]
}

// variableOrigin names an environment variable as a credential's origin, or is empty if the variable is not set.
func variableOrigin(variable string) string {
	if os.Getenv(variable) == "" {
		return ""
	}
	return "$" + variable
}

// homeFile returns the path of a file in the user's home, or is empty if there is no such file.
func homeFile(name string) string {
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	path := filepath.Join(home, name)
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

// fromVariables makes a key of each variable with that prefix, as the sources know them by those names.
// The result counts as a credential only if the required variable is set.
func fromVariables(prefix, required string) Secret {
	secret := Secret{Data: map[string][]byte{}, Origin: variableOrigin(required)}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, prefix) {
			secret.Data[name] = []byte(value)
		}
	}
	return secret
}

// fromFile makes a Secret with the file as its one key.
func fromFile(key, path string) Secret {
	value, err := connect.ReadValue(path)
	if err != nil {
		return Secret{}
	}
	return Secret{Data: map[string][]byte{key: value}, Origin: path}
}

// optionalFile returns what a file holds, and ignores a failure to read the file.
func optionalFile(path string) []byte {
	value, _ := connect.ReadValue(path)
	return value
}

func aws() Secret {
	origin := cmp.Or(
		variableOrigin("AWS_ACCESS_KEY_ID"),
		variableOrigin("AWS_PROFILE"),
		variableOrigin("AWS_WEB_IDENTITY_TOKEN_FILE"),
		homeFile(".aws/credentials"),
		homeFile(".aws/config"),
	)
	return Secret{Origin: origin}
}

func oci() Secret {
	config := homeFile(".oci/config")
	if config == "" {
		return Secret{}
	}
	// The key file is usually beside the config file.
	data, err := readDirectory(filepath.Dir(config))
	if err != nil {
		return Secret{}
	}
	data["profile"] = []byte(os.Getenv("OCI_CLI_PROFILE"))
	return Secret{Data: data, Origin: config}
}

func withCA(secret Secret, path string) Secret {
	secret.Data["ca.crt"] = optionalFile(path)
	return secret
}

// libvirt takes ssh's usual files, each of which is optional.
func libvirt() Secret {
	secret := Secret{
		Data:   map[string][]byte{"hosts": []byte(os.Getenv("LIBVIRT_DEFAULT_URI"))},
		Origin: variableOrigin("LIBVIRT_DEFAULT_URI"),
	}
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa", "known_hosts"} {
		secret.Data[name] = optionalFile(homeFile(".ssh/" + name))
	}
	return secret
}
