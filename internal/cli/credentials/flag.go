// Package credentials finds a source's Secret for a command that runs outside the cluster.
package credentials

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/internal/cli/policyfile"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// Secret is a Secret's data, and where it came from.
type Secret struct {
	Data   map[string][]byte
	Origin string
}

// Local holds the Secrets that the user has handed over, by name.
type Local map[string]Secret

// AddFlag adds one value of --secret: NAME=MANIFEST, NAME=DIRECTORY or NAME:KEY=FILE.
// Its errors leave the path out, as the credential itself may have been put there.
func (l Local) AddFlag(ctx context.Context, value string) error {
	target, path, _ := strings.Cut(value, "=")
	name, key, keyed := strings.Cut(target, ":")
	if name == "" || path == "" || keyed && key == "" {
		return errors.New("--secret takes NAME=MANIFEST, NAME=DIRECTORY or NAME:KEY=FILE, as in hcloud:token=./token")
	}
	// A shell leaves a tilde alone in the middle of a word.
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			path = filepath.Join(home, rest)
		}
	}
	data := map[string][]byte{}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		err = fmt.Errorf("what follows = must be the path of a file or a directory: %w", errors.Unwrap(err))
	case keyed:
		data[key], err = connect.ReadValue(path)
	case info.IsDir():
		data, err = readDirectory(path)
	default:
		data, err = readManifest(ctx, name, path)
	}
	if err != nil {
		return fmt.Errorf("--secret %s: %w", target, err)
	}
	for key, value := range l[name].Data {
		if data[key] == nil {
			data[key] = value
		}
	}
	l[name] = Secret{data, "--secret " + name}
	return nil
}

// AddManifests adds the Secrets that stood beside the policies. A flag wins over them.
func (l Local) AddManifests(secrets []*corev1.Secret) {
	for _, secret := range slices.Backward(secrets) {
		if _, given := l[secret.Name]; !given {
			l[secret.Name] = Secret{secret.Data, "the Secret " + secret.Name + " in the policy file"}
		}
	}
}

// readDirectory makes a key of each file, as kubectl create secret --from-file does.
func readDirectory(path string) (map[string][]byte, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	data := map[string][]byte{}
	for _, entry := range entries {
		file := filepath.Join(path, entry.Name())
		// The keys of a mounted Secret are links.
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			if data[entry.Name()], err = connect.ReadValue(file); err != nil {
				return nil, err
			}
		}
	}
	return data, nil
}

// readManifest returns the Secret of that name, or the file's only one.
func readManifest(ctx context.Context, name, path string) (map[string][]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	var contents policyfile.Contents
	if err := contents.Read(ctx, file); err != nil {
		return nil, fmt.Errorf("%s: %w; if it is the value of one key, write --secret %s:KEY=%[1]s", path, err, name)
	}
	for _, secret := range contents.Secrets {
		if secret.Name == name || len(contents.Secrets) == 1 {
			return secret.Data, nil
		}
	}
	return nil, fmt.Errorf("%s holds no Secret named %s", path, name)
}
