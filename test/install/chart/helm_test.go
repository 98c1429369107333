//go:build helm

// Package chart runs the real helm against a real API server.
package chart

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/install/manifests"
	"nodecleanup.dev/node-cleanup/test/install/smoke"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

const chart = "charts/node-cleanup"

// release is one Helm release, on a cluster of its own.
type release struct {
	*controlplane.Cluster
	t               *testing.T
	name, namespace string
}

func newRelease(t *testing.T) release {
	t.Helper()
	return release{smoke.Start(t), t, "node-cleanup", controlplane.Namespace}
}

// try runs a helm command on the release, with those values unless they are empty.
func (r release) try(verb, values string, args ...string) (string, error) {
	args = append([]string{verb, r.name, "--namespace", r.namespace, "--kubeconfig", r.Kubeconfig}, args...)
	if values != "" {
		args = append(args, "--values", "-")
	}
	command := exec.CommandContext(r.t.Context(), "helm", args...)
	command.Dir, command.Stdin = r.Root, strings.NewReader(values)
	command.Env = append(os.Environ(), "KUBECACHEDIR="+r.t.TempDir())
	output, err := command.CombinedOutput()
	return string(output), err
}

func (r release) helm(verb, values string, args ...string) string {
	r.t.Helper()
	output, err := r.try(verb, values, args...)
	if err != nil {
		r.t.Fatalf("helm %s: %v\n%s", verb, err, output)
	}
	return output
}

func (r release) expectRefusal(cause, verb, values string, args ...string) {
	r.t.Helper()
	if output, err := r.try(verb, values, args...); err == nil || !strings.Contains(output, cause) {
		r.t.Errorf("helm %s with %s: want a refusal that names %s, got %v: %.500s", verb, values, cause, err, output)
	}
}

func (r release) render(values string, args ...string) manifests.Set {
	r.t.Helper()
	args = append([]string{chart, "--include-crds", "--no-hooks"}, args...)
	return manifests.Parse(r.t, r.helm("template", values, args...))
}

func (r release) kubectl(args ...string) string {
	r.t.Helper()
	output, err := r.Kubectl(r.t.Context(), "", args...)
	testbed.Must(r.t, err)
	return strings.TrimSpace(output)
}

// bed returns the installed release, with an operator yet to be run.
func (r release) bed() *testbed.Bed {
	binary, err := controlplane.Binary(r.t.Context())
	testbed.Must(r.t, err)
	operator, err := r.OperatorConfig(r.t.Context(), r.namespace)
	testbed.Must(r.t, err)
	return &testbed.Bed{Cluster: r.Cluster, Binary: binary, Operator: operator}
}

// shell runs a command as a user would, with kubectl and our plugin on the PATH.
func (r release) shell(dir, script string) string {
	r.t.Helper()
	binary, err := controlplane.Binary(r.t.Context())
	plugins := r.t.TempDir()
	testbed.Must(r.t, errors.Join(err, os.Symlink(binary, filepath.Join(plugins, "kubectl-node_cleanup"))))
	command := exec.CommandContext(r.t.Context(), "sh", "-ec", script)
	command.Dir = dir
	command.Env = append(os.Environ(), "KUBECONFIG="+r.Kubeconfig, "KUBECACHEDIR="+r.t.TempDir(), "PATH="+plugins+":"+r.Bin+":"+os.Getenv("PATH"))
	output, err := command.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func (r release) expect(want string, args ...string) {
	r.t.Helper()
	if got := r.kubectl(args...); got != want {
		r.t.Errorf("kubectl %s:\n got %s\nwant %s", strings.Join(args, " "), got, want)
	}
}

// nextChart returns a copy of the chart whose policies have a renamed column.
func (r release) nextChart(column string) string {
	r.t.Helper()
	dir := filepath.Join(r.t.TempDir(), "node-cleanup")
	testbed.Must(r.t, os.CopyFS(dir, os.DirFS(filepath.Join(r.Root, chart))))
	crd := filepath.Join(dir, "crds", "nodecleanup.dev_nodecleanuppolicies.yaml")
	testbed.Must(r.t, os.WriteFile(crd, []byte(strings.Replace(manifests.Read(r.t, crd), "name: Mode\n", "name: "+column+"\n", 1)), 0o644))
	return dir
}

func (r release) expectColumn(column string) {
	r.t.Helper()
	r.expect(column, "get", "crd", "nodecleanuppolicies.nodecleanup.dev", "-o=jsonpath={.spec.versions[0].additionalPrinterColumns[0].name}")
}
