package oci

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"
	"gopkg.in/ini.v1"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// principal is who the calls are made as.
type principal int

const (
	userPrincipal principal = iota
	instancePrincipal
	workloadPrincipal
)

// config is what the Secret and the pod's environment say.
type config struct {
	principal                                   principal
	tenancy, user, fingerprint, key, passphrase string
	region, compartment                         string
	// endpoint is empty for the region's usual one.
	endpoint, ca string
}

func readConfig(secret *connect.Secret, regions []string, getenv func(string) string) (config, error) {
	file, err := fileIn(secret)
	if err != nil {
		return config{}, err
	}
	get := func(keys ...string) string { return cmp.Or(secret.Value(keys...), file.Value(keys...)) }
	// key_file only names one of the Secret's keys. No file of the pod is read.
	keyFile := get("key_file")
	keyFile = keyFile[strings.LastIndexAny(keyFile, `/\`)+1:]
	c := config{
		tenancy: get("tenancy"), user: get("user"), fingerprint: get("fingerprint"),
		key: cmp.Or(get("key", "privateKey"), secret.Value(keyFile)), passphrase: get("passphrase", "key_passphrase"),
		region: get("region"), compartment: get("compartment", "compartment-id"),
		endpoint: secret.Value("endpoint"), ca: secret.Value("ca.crt"),
	}
	switch {
	case isTrue(get("useWorkloadIdentity")), secret == nil && getenv("OCI_RESOURCE_PRINCIPAL_VERSION") != "":
		c.principal, c.region = workloadPrincipal, cmp.Or(getenv("OCI_RESOURCE_PRINCIPAL_REGION"), c.region)
		if c.region == "" {
			return config{}, errors.New("workload identity needs OCI_RESOURCE_PRINCIPAL_REGION in the operator's environment")
		}
	case isTrue(get("useInstancePrincipals", "useInstancePrincipal")), secret == nil:
		c.principal = instancePrincipal
	default:
		if c.region == "" && len(regions) > 0 {
			// Oracle's controller asks the metadata service, so its file may have none.
			c.region = regions[0]
		}
		if lacking := c.lacking(); len(lacking) > 0 {
			return config{}, secret.Missing(strings.Join(lacking, ", ") + ", as keys or in cloud-provider.yaml or config")
		}
	}

	if c.principal != userPrincipal {
		if c.endpoint != "" {
			return config{}, errors.New("a Secret's endpoint cannot be used with the pod's own identity; remove it")
		}
		c.endpoint = getenv("OCI_COMPUTE_ENDPOINT")
	}
	if c.endpoint != "" {
		c.endpoint, err = connect.ParseEndpoint(c.endpoint)
	}
	return c, err
}

func (c config) lacking() []string {
	fields := map[string]string{"tenancy": c.tenancy, "user": c.user, "fingerprint": c.fingerprint, "key": c.key, "region": c.region}
	maps.DeleteFunc(fields, func(_, value string) bool { return value != "" })
	return slices.Sorted(maps.Keys(fields))
}

func isTrue(value string) bool {
	return slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(value))
}

// fileIn returns the settings of the Secret's config file. Its errors leave out the parsers' own, which quote lines.
func fileIn(secret *connect.Secret) (*connect.Secret, error) {
	if content := secret.Value("cloud-provider.yaml"); content != "" {
		return parseProviderFile(content)
	}
	return parseProfile(secret.Value("config"), secret.Value("profile"))
}

// yamlValue keeps a scalar as it was written, so that a passphrase of digits stays what it is. It uses
// version 2 of the library, as version 3 refuses a key that is set twice, and reads on past the first document.
type yamlValue struct {
	scalar string
	fields map[string]yamlValue
}

// UnmarshalYAML implements yaml.Unmarshaler. Lists hold nothing that we need.
func (v *yamlValue) UnmarshalYAML(unmarshal func(any) error) error {
	if unmarshal(&v.scalar) != nil {
		_ = unmarshal(&v.fields)
	}
	return nil
}

// parseProviderFile reads the cloud controller manager's file, in which some settings may be at the top or under auth.
func parseProviderFile(content string) (*connect.Secret, error) {
	var top map[string]yamlValue
	if yaml.Unmarshal([]byte(content), &top) != nil {
		return nil, errors.New("cloud-provider.yaml in the Secret is not a YAML object")
	}
	file := &connect.Secret{Data: map[string][]byte{}}
	for key, value := range top {
		if strings.EqualFold(key, "auth") {
			for key, value := range value.fields {
				file.Data[connect.FoldKey(key)] = []byte(value.scalar)
			}
		}
	}
	for key, value := range top {
		if value.scalar != "" && value.scalar != "false" {
			file.Data[connect.FoldKey(key)] = []byte(value.scalar)
		}
	}
	return file, nil
}

// parseProfile reads the file of the OCI command line. A profile inherits from DEFAULT; the only one needs no naming.
func parseProfile(content, profile string) (*connect.Secret, error) {
	parsed, err := ini.LoadSources(ini.LoadOptions{SpaceBeforeInlineComment: true, IgnoreContinuation: true}, []byte(content))
	if err != nil {
		return nil, errors.New("config in the Secret is not an INI file")
	}
	sections := slices.DeleteFunc(parsed.Sections(), func(s *ini.Section) bool { return len(s.Keys()) == 0 })
	if profile == "" && len(sections) == 1 {
		profile = sections[0].Name()
	}
	profile = cmp.Or(profile, ini.DefaultSection)
	file := &connect.Secret{Data: map[string][]byte{}}
	merge := func(name string) (found bool) {
		for _, section := range sections {
			if strings.EqualFold(section.Name(), name) {
				found = true
				for _, key := range section.Keys() {
					file.Data[connect.FoldKey(key.Name())] = []byte(key.Value())
				}
			}
		}
		return found
	}
	merge(ini.DefaultSection)
	if !merge(profile) && len(sections) > 0 {
		return nil, fmt.Errorf("config in the Secret has no profile %q; name one under the key profile", profile)
	}
	return file, nil
}
