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

// openStack returns the credential of a sourced openrc file, unless there is none or OS_CLOUD names an entry of clouds.yaml.
func openStack() Secret {
	variables := fromVariables("OS_", "OS_AUTH_URL")
	cloud := os.Getenv("OS_CLOUD")
	if variables.Origin != "" && cloud == "" {
		return fromOpenRC(variables)
	}
	return fromCloudsYAML(cloud)
}

// fromOpenRC writes an openrc file's variables as an entry of clouds.yaml, whose fields have the same names.
func fromOpenRC(variables Secret) Secret {
	entry := map[string]string{}
	for name, value := range variables.Data {
		field := strings.ToLower(strings.TrimPrefix(name, "OS_"))
		entry[field] = string(value)
	}
	clouds, _ := json.Marshal(map[string]any{"clouds": map[string]any{"openrc": entry}}) // Strings always encode.
	secret := Secret{Data: map[string][]byte{"clouds.yaml": clouds}, Origin: variables.Origin}
	return withCA(secret, os.Getenv("OS_CACERT"))
}

func fromCloudsYAML(cloud string) Secret {
	path := cmp.Or(os.Getenv("OS_CLIENT_CONFIG_FILE"), homeFile(".config/openstack/clouds.yaml"))
	secret := fromFile("clouds.yaml", path)
	if secret.Origin == "" {
		return secret
	}
	secret.Data["secure.yaml"] = optionalFile(filepath.Join(filepath.Dir(path), "secure.yaml"))
	secret.Data["cloud.conf"] = fmt.Appendf(nil, "[Global]\nuse-clouds=true\ncloud=%q\n", cloud)
	caPath := os.Getenv("OS_CACERT")
	if caPath == "" {
		addCAFiles(secret.Data)
	}
	return withCA(secret, caPath)
}

// addCAFiles adds the file that each entry of clouds.yaml names as its CA, under that path. The source picks its own entry's.
func addCAFiles(data map[string][]byte) {
	content := string(text.Decode(data["clouds.yaml"]))
	file, _ := connect.ParseYAML("clouds.yaml", content) // The source reports a bad file.
	clouds := file.Mapping("clouds")
	for _, name := range clouds.Keys() {
		written := clouds.Mapping(name).Text("cacert")
		path := written
		if inHome, ok := strings.CutPrefix(written, "~/"); ok {
			path = homeFile(inHome)
		}
		if ca, err := connect.ReadValue(path); err == nil {
			data[written] = ca
		}
	}
}
