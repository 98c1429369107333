//go:build image

package image

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/test/install/smoke"
)

const certificates = "/etc/ssl/certs/ca-certificates.crt"

// store is a buildah store that the test's end removes. It needs no daemon, registry or container runtime.
type store struct {
	t     *testing.T
	flags []string
}

func newStore(t *testing.T) store {
	t.Helper()
	dir, err := os.MkdirTemp("", "node-cleanup-image-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	t.Setenv("BUILDAH_ISOLATION", "chroot")
	return store{t, []string{"--storage-driver=vfs", "--root=" + filepath.Join(dir, "root"), "--runroot=" + filepath.Join(dir, "run")}}
}

func (s store) args(args ...string) []string { return slices.Concat(s.flags, args) }

func (s store) buildah(args ...string) string {
	s.t.Helper()
	return strings.TrimSpace(smoke.Run(s.t, ".", "buildah", s.args(args...)...))
}

// standInBuilder stands in for the golang image with the host's shell, certificates, toolchain and caches.
// It returns the flags that make a build use it.
func (s store) standInBuilder() []string {
	s.t.Helper()
	container := s.buildah("from", "scratch")
	root := s.buildah("mount", container)
	libraries := regexp.MustCompile(`/\S+`).FindAllString(smoke.Run(s.t, ".", "ldd", "/bin/sh"), -1)
	smoke.Run(s.t, ".", "cp", slices.Concat([]string{"--parents", "--dereference", "/bin/sh", certificates}, libraries, []string{root})...)
	smoke.Run(s.t, root, "mkdir", "tmp")
	s.buildah("config", "--env=PATH=/goroot/bin:/bin", "--env=GOCACHE=/gocache", "--env=GOMODCACHE=/gomodcache", "--env=GOPROXY=off", "--env=GOTOOLCHAIN=local", container)
	s.buildah("commit", "--rm", container, "localhost/builder")

	// buildah 1.28 leaves BUILDPLATFORM empty in a FROM line.
	flags := []string{"--pull-never", "--build-arg=BUILDER=localhost/builder", "--build-arg=BUILDPLATFORM=linux/" + runtime.GOARCH}
	for _, name := range []string{"GOROOT", "GOCACHE", "GOMODCACHE"} {
		flags = append(flags, "--volume="+strings.TrimSpace(smoke.Run(s.t, ".", "go", "env", name))+":/"+strings.ToLower(name))
	}
	return flags
}
