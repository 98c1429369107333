package redfish

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// maxKeys bounds one mapping, since the YAML library compares each key with every other.
const maxKeys = 100

// fields is a mapping, with its keys in their usual spelling.
type fields map[string]*yaml.Node

// synonyms are what other tools' lists of BMCs call our keys.
var synonyms = map[string]string{"address": "url", "host": "url", "user": "username"}

func fieldsOf(mapping *yaml.Node) (fields, error) {
	if len(mapping.Content) > 2*maxKeys {
		return nil, fmt.Errorf("it has more than %d keys", maxKeys)
	}
	var written map[string]yaml.Node
	if err := mapping.Decode(&written); err != nil {
		return nil, errors.New("it has a key twice, or one that is not text; each entry starts with a dash")
	}
	f := fields{}
	for _, key := range slices.Sorted(maps.Keys(written)) {
		folded := connect.FoldKey(strings.TrimSpace(key))
		usual := cmp.Or(synonyms[folded], folded)
		if f[usual] != nil {
			return nil, errors.New("it has a key twice, in two spellings")
		}
		f[usual] = resolved(new(written[key]))
	}
	return f, nil
}

func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// text returns a value as it was typed, so that a password of 0123, yes or null stays one.
func (f fields) text(key, ifMissing string) (string, error) {
	node := f[key]
	if node == nil {
		return ifMissing, nil
	}
	// YAML takes a value's first word for a tag if that starts with !, and drops it.
	lostFirstWord := node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str"
	if node.Kind != yaml.ScalarNode || node.Value == "" || lostFirstWord {
		return "", fmt.Errorf("its %s is empty or not text; quote a value that starts with a symbol", key)
	}
	return strings.TrimRight(node.Value, "\n"), nil
}

// over returns the defaults, with whatever the mapping sets in their place.
func (f fields) over(defaults entry) (entry, error) {
	username, usernameErr := f.text("username", defaults.username)
	password, passwordErr := f.text("password", defaults.password)
	fingerprint, fingerprintErr := f.text("fingerprint", defaults.fingerprint)
	err := cmp.Or(usernameErr, passwordErr, fingerprintErr)
	if err != nil {
		return entry{}, err
	}
	e := defaults
	e.username = strings.TrimSpace(username)
	e.password = password
	e.fingerprint, err = parseFingerprint(fingerprint)
	return e, err
}
