//go:build image

// Package image builds the Dockerfile with buildah, and runs the result against a real API server.
package image

import (
	"cmp"
	"crypto/x509"
	"debug/elf"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/install/manifests"
	"nodecleanup.dev/node-cleanup/test/install/smoke"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

const version = "v0.0.0-test"

type config struct {
	Architecture string
	Config       struct {
		User       string
		Entrypoint []string
	}
}

func TestImage(t *testing.T) {
	root, err := controlplane.Root()
	testbed.Must(t, err)
	images := newStore(t)
	builder := images.standInBuilder()
	for _, platform := range strings.Fields(cmp.Or(os.Getenv("PLATFORMS"), "linux/"+runtime.GOARCH)) {
		architecture := strings.TrimPrefix(platform, "linux/")
		t.Run(architecture, func(t *testing.T) {
			s, name := store{t, images.flags}, "localhost/node-cleanup:"+architecture
			s.buildah(slices.Concat([]string{"build", "--platform=" + platform, "--build-arg=VERSION=" + version, "--tag=" + name}, builder, []string{root})...)
			var inspected struct{ OCIv1 config }
			testbed.Must(t, json.Unmarshal([]byte(s.buildah("inspect", "--type=image", name)), &inspected))
			container := s.buildah("from", "--pull-never", "--platform="+platform, name)

			expectStaticAndNotRoot(t, inspected.OCIv1, s.buildah("mount", container), architecture)
			if architecture == runtime.GOARCH {
				runAsAPod(t, s, container, inspected.OCIv1.Config.Entrypoint)
			}
		})
	}
}

func expectStaticAndNotRoot(t *testing.T, image config, root, architecture string) {
	t.Helper()
	if image.Config.User != "65532:65532" || image.Architecture != architecture {
		t.Errorf("the image is %+v", image)
	}
	binary, err := elf.Open(filepath.Join(root, image.Config.Entrypoint[0]))
	testbed.Must(t, err)
	defer func() { _ = binary.Close() }()
	if want := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[architecture]; binary.Machine != want {
		t.Errorf("the binary is for %s, not %s", binary.Machine, want)
	}
	if binary.Section(".interp") != nil {
		t.Error("the binary is linked dynamically")
	}
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(manifests.Read(t, root, certificates))) {
		t.Error("the image has no CA certificates")
	}
}

// runAsAPod gives the container what a kubelet would: the manifest's args, a mounted token, and the API server's address in its environment.
func runAsAPod(t *testing.T, s store, container string, entrypoint []string) {
	t.Helper()
	testbed.Contains(t, s.buildah(slices.Concat([]string{"run", container, "--"}, entrypoint, []string{"version"})...), version)

	cluster := smoke.Start(t)
	account, err := cluster.Install(t.Context())
	testbed.Must(t, err)
	mounted := filepath.Join(s.buildah("mount", container), "var/run/secrets/kubernetes.io/serviceaccount")
	testbed.Must(t, os.MkdirAll(mounted, 0o755))
	for name, content := range map[string]string{"token": account.BearerToken, "ca.crt": string(account.CAData), "namespace": controlplane.Namespace} {
		testbed.Must(t, os.WriteFile(filepath.Join(mounted, name), []byte(content), 0o644))
	}
	server, err := url.Parse(account.Host)
	testbed.Must(t, err)

	args, _ := smoke.OnLoopback(t, manifests.Kustomize(t, cluster, "").Deployment(t).Spec.Template.Spec.Containers[0])
	run := s.args("run", "--cap-drop=all", "--env=KUBERNETES_SERVICE_HOST="+server.Hostname(), "--env=KUBERNETES_SERVICE_PORT="+server.Port(), container, "--")
	smoke.Operate(t, "buildah", slices.Concat(run, entrypoint, args)...)
	smoke.CleansUp(t, cluster)
}
