// Package controlplane runs a real etcd, kube-apiserver and kube-controller-manager on loopback.
package controlplane

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const versionFlags = "-s -w" +
	" -X k8s.io/component-base/version.gitVersion=v1.37.2" +
	" -X k8s.io/component-base/version.gitMajor=1" +
	" -X k8s.io/component-base/version.gitMinor=37"

var (
	// usualPrograms are all that most clusters run, and so all that $KUBEBUILDER_ASSETS must hold.
	usualPrograms = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kubectl"}
	builtPrograms = append([]string{"kube-scheduler"}, usualPrograms...)
)

// Root returns the top of the checkout that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "PROJECT")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("run this from inside the node-cleanup checkout")
}

// Binaries returns a folder with etcd, kube-apiserver, kube-controller-manager, kube-scheduler and kubectl:
// $KUBEBUILDER_ASSETS, or else a build from Go modules that is kept in the user's cache.
func Binaries(ctx context.Context, progress io.Writer) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if missing := missingFrom(dir, usualPrograms); missing != "" {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS has no %s: add it to %s, or unset the variable to have it built", missing, dir)
		}
		return dir, nil
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	module := filepath.Join(root, "test", "controlplane", "binaries")
	sums, err := os.ReadFile(filepath.Join(module, "go.sum"))
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	key := sha256.Sum256(sums)
	dir := filepath.Join(cache, "node-cleanup", fmt.Sprintf("controlplane-%x", key[:8]))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}

	unlock, err := lock(dir)
	if err != nil {
		return "", err
	}
	defer unlock()
	if missingFrom(dir, builtPrograms) == "" {
		return dir, nil
	}
	return dir, build(ctx, module, dir, progress)
}

// lock lets only one of the test packages, which run side by side, build into a folder at a time.
func lock(dir string) (unlock func(), err error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return func() { _ = folder.Close() }, nil
}

func missingFrom(dir string, programs []string) string {
	for _, program := range programs {
		if _, err := os.Stat(filepath.Join(dir, program)); err != nil {
			return program
		}
	}
	return ""
}

func build(ctx context.Context, module, dir string, progress io.Writer) error {
	_, _ = fmt.Fprintf(progress, "Building Kubernetes and etcd into %s. This happens once, and takes about 5 minutes on two cores.\n", dir)
	// With the Makefile's flags, what the operator also imports is compiled once.
	command := exec.CommandContext(ctx, "go", "build", "-trimpath", "-gcflags=all=-dwarf=false", "-ldflags", versionFlags, "-o", dir+string(filepath.Separator), "tool")
	command.Dir = module
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOGC=400", "GOMEMLIMIT=2GiB")

	done := make(chan error, 1)
	go func() {
		output, err := command.CombinedOutput()
		if err != nil {
			err = fmt.Errorf("building the control plane: %w\n%s", err, output)
		}
		done <- err
	}()
	for started := time.Now(); ; {
		select {
		case err := <-done:
			if err != nil {
				return err
			}
			// Go names etcd's binary after its package. Renaming it last also marks the build complete.
			return os.Rename(filepath.Join(dir, "server"), filepath.Join(dir, "etcd"))
		case <-time.After(30 * time.Second):
			_, _ = fmt.Fprintf(progress, "  still building (%s)\n", time.Since(started).Round(time.Second))
		}
	}
}
