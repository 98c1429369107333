package connect

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/text"
)

// Secret is a Kubernetes Secret, read the way people save them: keys in any
// letter case, with - or _, and values with a byte-order mark, CRLF or a last newline.
// A nil Secret is an empty one.
type Secret struct {
	Name string
	Data map[string][]byte
}

// Value returns the first of those keys that is set, as trimmed text.
func (s *Secret) Value(keys ...string) string {
	if s == nil {
		return ""
	}
	for _, key := range keys {
		// An exact key wins over a look-alike.
		for _, have := range append([]string{key}, s.keys()...) {
			if FoldKey(have) != FoldKey(key) {
				continue
			}
			if value := trim(s.Data[have]); value != "" {
				return value
			}
		}
	}
	return ""
}

// Require is Value, with an error that names the keys expected.
func (s *Secret) Require(keys ...string) (string, error) {
	if value := s.Value(keys...); value != "" {
		return value, nil
	}
	return "", s.Missing("the key " + strings.Join(keys, " or "))
}

// CA returns the certificates under the first of those keys that is set, or else under a usual one.
func (s *Secret) CA(keys ...string) string {
	return s.Value(append(keys, "ca.crt", "ca.pem", "cacert", "ca-bundle.pem", "root_ca")...)
}

// Missing is the error for a Secret that lacks what is described.
func (s *Secret) Missing(expected string) error {
	if s == nil {
		return fmt.Errorf("a Secret with %s is needed", expected)
	}
	if len(s.Data) == 0 {
		return fmt.Errorf("the Secret %q needs %s", s.Name, expected)
	}
	return fmt.Errorf("the Secret %q needs %s, not empty; it has %s", s.Name, expected, text.List(s.keys(), 8))
}

func (s *Secret) keys() []string { return slices.Sorted(maps.Keys(s.Data)) }

// trim keeps the indentation of a file's first line, which matters in YAML.
func trim(raw []byte) string {
	value := string(text.Decode(raw))
	trimmed := strings.TrimSpace(value)
	if !strings.Contains(trimmed, "\n") {
		return trimmed
	}
	value = strings.TrimLeft(value, "\n")
	return strings.TrimRight(value, " \t\n")
}

// maxValueSize is the most that a Secret can hold.
const maxValueSize = 1 << 20

// ReadValue reads a file that stands in for one of a Secret's values.
func ReadValue(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	value, err := io.ReadAll(io.LimitReader(file, maxValueSize+1))
	if len(value) > maxValueSize {
		return nil, fmt.Errorf("%s is too large for a Secret", path)
	}
	return value, err
}

// FoldKey returns a key without its letter case, dashes and underscores.
func FoldKey(key string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(key))
}
