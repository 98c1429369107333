//go:build helm

// Package dist runs what "make dist" built, and a build from a clone, outside the checkout. Run it with "make test-dist".
package dist

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/install/manifests"
	"nodecleanup.dev/node-cleanup/test/install/smoke"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

var version, image, platforms = os.Getenv("VERSION"), os.Getenv("IMAGE"), strings.Fields(os.Getenv("PLATFORMS"))

// leaveCheckout moves the test, and so the operator, to an empty folder.
func leaveCheckout(t *testing.T) {
	t.Helper()
	if version == "" || image == "" || len(platforms) == 0 {
		t.Fatal("run this with make test-dist")
	}
	t.Chdir(t.TempDir())
}

func TestReleaseIsCompleteAndCleansUp(t *testing.T) {
	cluster := smoke.Start(t)
	leaveCheckout(t)
	testbed.Must(t, os.CopyFS(".", os.DirFS(filepath.Join(cluster.Root, "dist"))))

	chart := "node-cleanup-" + strings.TrimPrefix(version, "v") + ".tgz"
	files := []string{"install.yaml", chart}
	for _, platform := range platforms {
		system, architecture, _ := strings.Cut(platform, "/")
		binary := "node-cleanup-" + system + "-" + architecture
		info, err := buildinfo.ReadFile(binary)
		testbed.Must(t, err)
		testbed.Contains(t, info.String(), "GOOS="+system, "GOARCH="+architecture, "CGO_ENABLED=0")
		files = append(files, binary)
	}
	for _, file := range files {
		testbed.Contains(t, manifests.Read(t, "checksums.txt"), fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(manifests.Read(t, file))), file))
	}

	install := manifests.Read(t, "install.yaml")
	for name, text := range map[string]string{"install.yaml": install, chart: smoke.Run(t, ".", "helm", "template", chart)} {
		if got := manifests.Parse(t, text).Deployment(t).Spec.Template.Spec.Containers[0].Image; got != image+":"+version {
			t.Errorf("%s names the image %s", name, got)
		}
	}
	binary := "./node-cleanup-" + runtime.GOOS + "-" + runtime.GOARCH
	testbed.Contains(t, smoke.Run(t, ".", binary, "version"), version)
	installAndCleanUp(t, cluster, install, binary)
}

func TestBuildFromACloneCleansUp(t *testing.T) {
	cluster := smoke.Start(t)
	leaveCheckout(t)
	smoke.Run(t, ".", "git", "clone", "file://"+cluster.Root, "clone")
	smoke.Run(t, "clone", "make", "build")
	install := smoke.Run(t, "clone", "kubectl", "kustomize", "config/default")
	testbed.Must(t, os.Rename("clone/bin/node-cleanup", "node-cleanup"))
	testbed.Must(t, os.RemoveAll("clone"))
	installAndCleanUp(t, cluster, install, "./node-cleanup")
}

func installAndCleanUp(t *testing.T, cluster *controlplane.Cluster, install, binary string) {
	t.Helper()
	_, err := cluster.Kubectl(t.Context(), install, "apply", "-f", "-")
	testbed.Must(t, err)
	_, err = cluster.Kubectl(t.Context(), "", "wait", "--for=condition=Established", "crd", "--all")
	testbed.Must(t, err)
	smoke.OperateAs(t, cluster, binary, manifests.Parse(t, install).Deployment(t).Spec.Template.Spec.Containers[0])
	smoke.CleansUp(t, cluster)
}
