//go:build kubelet

package kubelet

import (
	"crypto/rand"
	"embed"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// nodeGrace outlasts two of the kubelet's Lease renewals, which are left at their usual 10 s.
const nodeGrace = 25 * time.Second

// The Nodes of the real kubelets.
const (
	cutOffNode = "cut-off"
	noCNINode  = "no-cni"
)

var tokens = map[string]string{cutOffNode: rand.Text(), noCNINode: rand.Text()}

//go:embed testdata
var testdata embed.FS

// writeTokens returns a file that makes each kubelet known to the API server.
func writeTokens() (string, error) {
	var lines strings.Builder
	for node, token := range tokens {
		fmt.Fprintf(&lines, "%s,system:node:%s,%[2]s,system:nodes\n", token, node)
	}
	path := filepath.Join(os.TempDir(), "tokens.csv")
	return path, os.WriteFile(path, []byte(lines.String()), 0o600)
}

// machine is a member of a pool with a real kubelet and containerd.
type machine struct {
	*testbed.Member
	kubelet *controlplane.Process
	cable   *cable
}

// boot starts a machine, and waits until its kubelet has registered. Without CNI it never becomes Ready.
func boot(t *testing.T, pool *testbed.Pool, name string, withCNI bool) *machine {
	t.Helper()
	m := &machine{Member: pool.Draft(name, func(node *corev1.Node, vm *doubles.Machine) { node.Name, vm.Name = name, name })}
	pool.Fleet.Put(m.Machine)

	// Not t.TempDir, whose name is too long for a socket.
	dir := filepath.Join(os.TempDir(), name)
	testbed.Must(t, os.MkdirAll(filepath.Join(dir, "cni"), 0o700))
	if withCNI {
		configure(t, dir, "cni/loopback.conflist")
	}
	startSandboxed(t, filepath.Join(dir, "containerd.log"), "containerd", "--config="+configure(t, dir, "containerd.toml"))
	testbed.Eventually(t, func() error {
		_, err := os.Stat(filepath.Join(dir, "containerd.sock"))
		return err
	})

	apiServer, err := url.Parse(bed.Config.Host)
	testbed.Must(t, err)
	m.cable = newCable(t, apiServer.Host)
	config := rest.AnonymousClientConfig(bed.Config)
	config.Host, config.BearerToken = "https://"+m.cable.address, tokens[name]
	kubeconfig, err := bed.WriteKubeconfig(name, config)
	testbed.Must(t, err)
	// unshare replaces itself with the kubelet, so this process is the kubelet.
	m.kubelet = startSandboxed(t, filepath.Join(dir, "kubelet.log"), "unshare", "--user", "--map-root-user", "--mount", "kubelet",
		"--config="+configure(t, dir, "kubelet.yaml"), "--kubeconfig="+kubeconfig, "--root-dir="+filepath.Join(dir, "kubelet"),
		"--hostname-override="+name, "--node-ip="+sandboxAddress, "--provider-id="+m.Node.Spec.ProviderID, "--node-labels=pool="+pool.Name)

	m.Node = m.AwaitNode("registered", func(node *corev1.Node) bool { return node.Status.NodeInfo.ContainerRuntimeVersion != "" })
	t.Logf("kubelet %s on %s registered %s", m.Node.Status.NodeInfo.KubeletVersion, m.Node.Status.NodeInfo.ContainerRuntimeVersion, name)
	return m
}

// configure copies a file of testdata into the machine's folder, which it calls $DIR, and returns its path.
func configure(t *testing.T, dir, name string) string {
	t.Helper()
	content, err := testdata.ReadFile("testdata/" + name)
	testbed.Must(t, err)
	path := filepath.Join(dir, name)
	testbed.Must(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(content), "$DIR", dir)), 0o600))
	return path
}

// startSandboxed runs a program until the test ends, and only in the sandbox.
func startSandboxed(t *testing.T, logFile, program string, args ...string) *controlplane.Process {
	t.Helper()
	testbed.Must(t, verifySandbox())
	process, err := controlplane.StartProcess(logFile, program, args...)
	testbed.Must(t, err)
	t.Cleanup(func() {
		process.Kill()
		if log := process.Log(); t.Failed() {
			t.Logf("%s ends:\n%s", filepath.Base(logFile), log[max(0, len(log)-6000):])
		}
	})
	return process
}

// expectSameKubelet checks that the process which boot started still runs, and is the kubelet.
func (m *machine) expectSameKubelet(t *testing.T) {
	t.Helper()
	select {
	case <-m.kubelet.Exited():
		t.Fatal("the kubelet has ended")
	default:
	}
	program, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", m.kubelet.PID()))
	testbed.Must(t, err)
	if registrations := strings.Count(m.kubelet.Log(), "Successfully registered node"); string(program) != "kubelet\n" || registrations != 1 {
		t.Fatalf("process %d is %q, and has registered %d times", m.kubelet.PID(), program, registrations)
	}
}
