package credentials

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// fromEnvironment returns the credential that the provider's own tools would use here. Its Origin is
// empty if there is none. Its Data is nil if the source finds it by itself, given no Secret.
func fromEnvironment(kind string) Secret {
	switch kind {
	case "hcloud":
		return variables("HCLOUD_", "HCLOUD_TOKEN")
	case "hrobot":
		return variables("ROBOT_", "ROBOT_USER")
	case "proxmox":
		return variables("PROXMOX_", "PROXMOX_URL")
	case "vsphere":
		return withCA(variables("GOVC_", "GOVC_URL"), os.Getenv("GOVC_TLS_CA_CERTS"))
	case "libvirt":
		return libvirt()
	case "azure":
		return variables("AZURE_", "AZURE_CLIENT_SECRET")
	case "aws":
		return Secret{Origin: cmp.Or(isSet("AWS_ACCESS_KEY_ID"), isSet("AWS_PROFILE"), isSet("AWS_WEB_IDENTITY_TOKEN_FILE"), atHome(".aws/credentials"), atHome(".aws/config"))}
	case "gce":
		return Secret{Origin: isSet("GOOGLE_APPLICATION_CREDENTIALS")}
	case "talos":
		return file("config", cmp.Or(os.Getenv("TALOSCONFIG"), atHome(".talos/config")))
	case "openstack":
		return openStack()
	case "oci":
		return oci()
	}
	return Secret{}
}

// usualPlaces words, for each kind, where fromEnvironment looks.
func usualPlaces(kind string) string {
	return map[string]string{
		"aws": "AWS_PROFILE or AWS_ACCESS_KEY_ID", "azure": "AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET",
		"gce": "GOOGLE_APPLICATION_CREDENTIALS", "hcloud": "HCLOUD_TOKEN", "hrobot": "ROBOT_USER and ROBOT_PASSWORD",
		"openstack": "OS_CLOUD or OS_AUTH_URL", "proxmox": "PROXMOX_URL, PROXMOX_TOKEN and PROXMOX_SECRET", "talos": "TALOSCONFIG",
		"vsphere": "GOVC_URL, GOVC_USERNAME and GOVC_PASSWORD", "libvirt": "LIBVIRT_DEFAULT_URI",
	}[kind]
}

func isSet(variable string) string {
	if os.Getenv(variable) == "" {
		return ""
	}
	return "$" + variable
}

// atHome returns the path of a file in the user's home, if it is there.
func atHome(name string) string {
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

// variables makes a key of each variable with that prefix. The sources know them by those names.
func variables(prefix, needed string) Secret {
	secret := Secret{map[string][]byte{}, isSet(needed)}
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, prefix) {
			secret.Data[name] = []byte(value)
		}
	}
	return secret
}

func file(key, path string) Secret {
	value, err := connect.ReadValue(path)
	if err != nil {
		return Secret{}
	}
	return Secret{map[string][]byte{key: value}, path}
}

func oci() Secret {
	config := atHome(".oci/config")
	if config == "" {
		return Secret{}
	}
	// The key file is usually beside it.
	data, err := readDirectory(filepath.Dir(config))
	if err != nil {
		return Secret{}
	}
	data["profile"] = []byte(os.Getenv("OCI_CLI_PROFILE"))
	return Secret{data, config}
}

func openStack() Secret {
	secret, cloud := variables("OS_", "OS_AUTH_URL"), os.Getenv("OS_CLOUD")
	if secret.Origin != "" && cloud == "" {
		// An openrc file sets the fields of a clouds.yaml entry.
		entry := map[string]string{}
		for name, value := range secret.Data {
			entry[strings.ToLower(strings.TrimPrefix(name, "OS_"))] = string(value)
		}
		clouds, _ := json.Marshal(map[string]any{"clouds": map[string]any{"openrc": entry}}) // Strings always encode.
		secret.Data = map[string][]byte{"clouds.yaml": clouds}
	} else if secret = file("clouds.yaml", cmp.Or(os.Getenv("OS_CLIENT_CONFIG_FILE"), atHome(".config/openstack/clouds.yaml"))); secret.Origin == "" {
		return secret
	} else {
		secret.Data["secure.yaml"], _ = connect.ReadValue(filepath.Join(filepath.Dir(secret.Origin), "secure.yaml")) // It is optional.
		secret.Data["cloud.conf"] = fmt.Appendf(nil, "[Global]\nuse-clouds=true\ncloud=%q\n", cloud)
		if os.Getenv("OS_CACERT") == "" {
			addCAFiles(secret.Data)
		}
	}
	return withCA(secret, os.Getenv("OS_CACERT"))
}

func withCA(secret Secret, path string) Secret {
	secret.Data["ca.crt"], _ = connect.ReadValue(path) // It is optional.
	return secret
}

// libvirt takes ssh's usual files, each of which is optional.
func libvirt() Secret {
	secret := Secret{map[string][]byte{"hosts": []byte(os.Getenv("LIBVIRT_DEFAULT_URI"))}, isSet("LIBVIRT_DEFAULT_URI")}
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa", "known_hosts"} {
		secret.Data[name], _ = connect.ReadValue(atHome(".ssh/" + name))
	}
	return secret
}

// addCAFiles adds the file that each entry of clouds.yaml names as its CA, under that path. The source picks its own entry's.
func addCAFiles(data map[string][]byte) {
	file, _ := connect.ParseYAML("clouds.yaml", string(text.Decode(data["clouds.yaml"]))) // The source reports a bad file.
	for _, name := range file.Mapping("clouds").Keys() {
		written := file.Mapping("clouds").Mapping(name).Text("cacert")
		path := written
		if inHome, ok := strings.CutPrefix(written, "~/"); ok {
			path = atHome(inHome)
		}
		if ca, err := connect.ReadValue(path); err == nil {
			data[written] = ca
		}
	}
}
