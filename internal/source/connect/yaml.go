package connect

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Mapping is a YAML mapping whose keys are found in any letter case, with - or _.
// A value of the wrong shape reads as a missing one.
type Mapping map[string]yaml.Node

var lineNumberPattern = regexp.MustCompile(`line \d+`)

// ParseYAML reads a file of YAML or JSON, in which no key is set twice.
func ParseYAML(file, content string) (Mapping, error) {
	var root Mapping
	if err := yaml.Unmarshal([]byte(JSONAsYAML(content)), &root); err != nil {
		return nil, invalidYAML(file, err)
	}
	return root, nil
}

// invalidYAML names a line and quotes nothing, as the file holds credentials.
func invalidYAML(file string, err error) error {
	if line := lineNumberPattern.FindString(err.Error()); line != "" {
		return fmt.Errorf("%s is not a valid YAML mapping, near %s; indent with spaces, and put a plain space after each colon", file, line)
	}
	return fmt.Errorf("%s is not a valid YAML mapping; quote any value that starts with a symbol", file)
}

// JSONAsYAML takes the escape \/ out of a JSON file, as the YAML library does not know it. Any other file stays as it is.
func JSONAsYAML(content string) string {
	if !json.Valid([]byte(content)) {
		return content
	}
	return strings.NewReplacer(`\\`, `\\`, `\/`, `/`).Replace(content)
}

// Keys returns the keys as they are written, in order.
func (m Mapping) Keys() []string { return slices.Sorted(maps.Keys(m)) }

// Text returns a scalar as it is written, so that a password of 0123 stays one.
func (m Mapping) Text(key string) string {
	return strings.TrimRight(valueOf[string](m, key), "\n")
}

// Bool says whether a scalar is one of YAML's words for true, of which yes, y and on are older ones.
func (m Mapping) Bool(key string) bool { return valueOf[bool](m, key) }

// Texts returns a list of scalars.
func (m Mapping) Texts(key string) []string { return valueOf[[]string](m, key) }

// Mapping returns a nested mapping.
func (m Mapping) Mapping(key string) Mapping { return valueOf[Mapping](m, key) }

// List returns a list of mappings.
func (m Mapping) List(key string) []Mapping { return valueOf[[]Mapping](m, key) }

// valueOf returns the zero value if the key is missing, or its value is not a T.
func valueOf[T any](m Mapping, key string) T {
	var value, zero T
	node, ok := m.find(key)
	if !ok {
		return zero
	}
	if err := node.Decode(&value); err != nil {
		return zero
	}
	return value
}

// find prefers the exact key to a look-alike.
func (m Mapping) find(key string) (yaml.Node, bool) {
	if node, ok := m[key]; ok {
		return node, true
	}
	for _, written := range m.Keys() {
		if FoldKey(written) == FoldKey(key) {
			return m[written], true
		}
	}
	return yaml.Node{}, false
}

// IsTrue says whether a setting is one of the words for true in YAML and INI files.
func IsTrue(setting string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(setting))
}
