package oci

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// fileIn returns the settings of the Secret's config file. Its errors leave out the parsers' own, which quote lines.
func fileIn(secret *connect.Secret) (*connect.Secret, error) {
	if content := secret.Value("cloud-provider.yaml"); content != "" {
		return parseProviderFile(content)
	}
	return parseProfile(secret.Value("config"), secret.Value("profile"))
}

// parseProviderFile reads the cloud controller manager's file, in which some settings may be at the top or under auth.
func parseProviderFile(content string) (*connect.Secret, error) {
	top, err := connect.ParseLenientYAML("cloud-provider.yaml in the Secret", content)
	if err != nil {
		return nil, err
	}
	file := &connect.Secret{Data: map[string][]byte{}}
	auth := top.Mapping("auth")
	for _, key := range auth.Keys() {
		file.Data[connect.FoldKey(key)] = []byte(auth.Text(key))
	}
	// A setting at the top wins over one under auth, unless it is empty or false.
	for _, key := range top.Keys() {
		value := top.Text(key)
		if value != "" && value != "false" {
			file.Data[connect.FoldKey(key)] = []byte(value)
		}
	}
	return file, nil
}

// parseProfile reads the file of the OCI command line. A profile inherits from DEFAULT; the only one needs no naming.
func parseProfile(content, profile string) (*connect.Secret, error) {
	options := ini.LoadOptions{SpaceBeforeInlineComment: true, IgnoreContinuation: true}
	parsed, err := ini.LoadSources(options, []byte(content))
	if err != nil {
		return nil, errors.New("config in the Secret is not an INI file")
	}
	sections := slices.DeleteFunc(parsed.Sections(), func(s *ini.Section) bool { return len(s.Keys()) == 0 })
	if profile == "" && len(sections) == 1 {
		profile = sections[0].Name()
	}
	profile = cmp.Or(profile, ini.DefaultSection)

	own := keysOfProfile(sections, profile)
	if len(own) == 0 && len(sections) > 0 {
		return nil, fmt.Errorf("config in the Secret has no profile %q; name one under the key profile", profile)
	}
	merged := keysOfProfile(sections, ini.DefaultSection)
	maps.Copy(merged, own)
	return &connect.Secret{Data: merged}, nil
}

// keysOfProfile gathers the keys of every section of that name, in any letter case.
func keysOfProfile(sections []*ini.Section, name string) map[string][]byte {
	keys := map[string][]byte{}
	for _, section := range sections {
		if !strings.EqualFold(section.Name(), name) {
			continue
		}
		for _, key := range section.Keys() {
			keys[connect.FoldKey(key.Name())] = []byte(key.Value())
		}
	}
	return keys
}
