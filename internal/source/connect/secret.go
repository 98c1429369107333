package connect

import (
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"nodecleanup.dev/node-cleanup/internal/text"
)

// Secret is a Kubernetes Secret, read the way people save them: keys in any
// letter case, with - or _, and values with a byte-order mark, CRLF or a last newline.
// A nil Secret is an empty one.
type Secret struct {
	Name string
	Data map[string][]byte

	// read holds the keys that Value has looked at.
	read sync.Map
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
			s.read.Store(have, true)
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

// UnreadNote names the keys that no call of Value has asked for, or is empty. It explains a failure that a misnamed key may have caused.
func (s *Secret) UnreadNote() string {
	if s == nil {
		return ""
	}
	unread := slices.DeleteFunc(s.keys(), func(key string) bool { return s.wasRead(key) || len(s.Data[key]) == 0 })
	if len(unread) == 0 {
		return ""
	}
	return fmt.Sprintf("the source does not read %s in the Secret %q", text.Line(text.List(unread, 8)), s.Name)
}

// CheckDecrypted fails if a value that was read is still encrypted, and would be sent as a credential.
func (s *Secret) CheckDecrypted() error {
	if s == nil {
		return nil
	}
	for _, key := range s.keys() {
		if s.wasRead(key) && IsEncrypted(trim(s.Data[key])) {
			return fmt.Errorf("the key %s of the Secret %q is encrypted with SOPS; decrypt the file first, as with sops -d", key, s.Name)
		}
	}
	return nil
}

// IsEncrypted says whether text holds a value that SOPS has encrypted.
func IsEncrypted(value string) bool { return strings.Contains(value, "ENC[AES256_GCM,") }

func (s *Secret) wasRead(key string) bool {
	_, read := s.read.Load(key)
	return read
}

func (s *Secret) keys() []string { return slices.Sorted(maps.Keys(s.Data)) }

var (
	lineOfBlanks = regexp.MustCompile(`(?m)^[ \t]+$`)
	indentation  = regexp.MustCompile(`(?m)^[ \t]+`)
)

// trim keeps the indentation of a file's first line, which matters in YAML.
func trim(raw []byte) string {
	value := string(text.Decode(raw))
	trimmed := strings.TrimSpace(value)
	if !strings.Contains(trimmed, "\n") {
		return trimmed
	}
	if strings.HasPrefix(trimmed, "-----BEGIN ") {
		// PEM that was copied out of a manifest is still indented, and PEM's readers skip it.
		return indentation.ReplaceAllString(trimmed, "")
	}
	// YAML refuses a tab even on a line that holds nothing else.
	value = lineOfBlanks.ReplaceAllString(value, "")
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
