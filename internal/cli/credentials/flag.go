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
	flag, err := parseSecretFlag(value)
	if err != nil {
		return err
	}
	data, err := flag.read(ctx)
	if err != nil {
		return fmt.Errorf("--secret %s: %w", flag.target, err)
	}
	// Several flags may each give a key of one Secret. For the same key, the later flag wins.
	for key, earlier := range l[flag.name].Data {
		if data[key] == nil {
			data[key] = earlier
		}
	}
	l[flag.name] = Secret{Data: data, Origin: "--secret " + flag.name}
	return nil
}

// secretFlag is one value of --secret.
type secretFlag struct {
	// target is all that stands before the equals sign.
	target string
	name   string
	// key is empty if the path holds a whole Secret.
	key  string
	path string
}

func parseSecretFlag(value string) (secretFlag, error) {
	target, path, _ := strings.Cut(value, "=")
	name, key, hasColon := strings.Cut(target, ":")
	keyIsMissing := hasColon && key == ""
	if name == "" || path == "" || keyIsMissing {
		return secretFlag{}, errors.New("--secret takes NAME=MANIFEST, NAME=DIRECTORY or NAME:KEY=FILE, as in hcloud:token=./token")
	}
	return secretFlag{target: target, name: name, key: key, path: expandTilde(path)}, nil
}

// expandTilde does what a shell does not do for a tilde in the middle of a word.
func expandTilde(path string) string {
	rest, ok := strings.CutPrefix(path, "~/")
	if !ok {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return path
	}
	return filepath.Join(home, rest)
}

func (f secretFlag) read(ctx context.Context) (map[string][]byte, error) {
	info, err := os.Stat(f.path)
	if err != nil {
		// Unwrap drops the path from the error.
		return nil, fmt.Errorf("what follows = must be the path of a file or a directory: %w", errors.Unwrap(err))
	}
	if f.key != "" {
		value, err := connect.ReadValue(f.path)
		if err != nil {
			return nil, err
		}
		return map[string][]byte{f.key: value}, nil
	}
	if info.IsDir() {
		return readDirectory(f.path)
	}
	return readManifest(ctx, f.name, f.path)
}

// AddManifests adds the Secrets that stood beside the policies. A flag wins over them.
func (l Local) AddManifests(secrets []*corev1.Secret) {
	for _, secret := range slices.Backward(secrets) {
		if _, given := l[secret.Name]; !given {
			l[secret.Name] = Secret{Data: secret.Data, Origin: "the Secret " + secret.Name + " in the policy file"}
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
		// The keys of a mounted Secret are links, which Stat follows.
		info, err := os.Stat(file)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		value, err := connect.ReadValue(file)
		if err != nil {
			return nil, err
		}
		data[entry.Name()] = value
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
