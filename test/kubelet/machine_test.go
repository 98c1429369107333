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

// tokens has one for each kubelet, by its Node's name. The API server reads them as it starts.
var tokens = map[string]string{
	"under-lease":      rand.Text(),
	"denied":           rand.Text(),
	"deleted-upstream": rand.Text(),
	"no-cni":           rand.Text(),
	"real":             rand.Text(),
	"simulated":        rand.Text(),
}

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

// kubeletConfig returns a way to the API server with the rights of that Node's kubelet.
func kubeletConfig(name string) *rest.Config {
	config := rest.AnonymousClientConfig(bed.Config)
	config.BearerToken = tokens[name]
	return config
}

// machine is a member of a pool with a real kubelet and containerd.
type machine struct {
	*testbed.Member
	t       *testing.T
	dir     string
	kubelet *controlplane.Process
	cable   *cable
}

// draft returns a member of exactly that name, whose machine is in the pool's cloud.
func draft(pool *testbed.Pool, name string) *testbed.Member {
	member := pool.Draft(name, func(node *corev1.Node, vm *doubles.Machine) {
		node.Name = name
		vm.Name = name
	})
	pool.Fleet.Put(member.Machine)
	return member
}

// newMachine returns a machine on which nothing runs yet.
func newMachine(t *testing.T, pool *testbed.Pool, name string) *machine {
	t.Helper()
	apiServer, err := url.Parse(bed.Config.Host)
	testbed.Must(t, err)
	// Not t.TempDir, whose name is too long for a socket.
	m := &machine{Member: draft(pool, name), t: t, dir: filepath.Join(os.TempDir(), name), cable: newCable(t, apiServer.Host)}
	testbed.Must(t, os.MkdirAll(filepath.Join(m.dir, "cni"), 0o700))
	return m
}

// withCNI gives the machine the network plugin without which its Node never becomes Ready.
func (m *machine) withCNI() *machine {
	m.t.Helper()
	configure(m.t, m.dir, "cni/loopback.conflist")
	return m
}

// boot starts containerd and the kubelet, and waits until that has registered.
func (m *machine) boot() *machine {
	m.t.Helper()
	m.startContainerd()
	m.startKubelet()
	m.Node = m.AwaitNode("registered", func(node *corev1.Node) bool { return node.Status.NodeInfo.ContainerRuntimeVersion != "" })
	info := m.Node.Status.NodeInfo
	m.t.Logf("kubelet %s on %s registered %s", info.KubeletVersion, info.ContainerRuntimeVersion, m.Name)
	return m
}

func (m *machine) startContainerd() {
	m.t.Helper()
	startSandboxed(m.t, filepath.Join(m.dir, "containerd.log"), "containerd", "--config="+configure(m.t, m.dir, "containerd.toml"))
	testbed.Eventually(m.t, func() error {
		_, err := os.Stat(filepath.Join(m.dir, "containerd.sock"))
		return err
	})
}

// ownVarLib lets kubelets run side by side. They would share /var/lib/kubelet/device-plugins, whatever their --root-dir.
const ownVarLib = `mount -n -t tmpfs tmpfs /var/lib && exec kubelet "$@"`

// startKubelet adds the settings, which are lines of YAML, to those of testdata/kubelet.yaml.
func (m *machine) startKubelet(settings ...string) {
	m.t.Helper()
	config := kubeletConfig(m.Name)
	config.Host = "https://" + m.cable.address
	kubeconfig, err := bed.WriteKubeconfig(m.Name, config)
	testbed.Must(m.t, err)
	args := []string{
		// unshare and the shell each replace themselves, so the process is the kubelet.
		"--user", "--map-root-user", "--mount", "sh", "-c", ownVarLib, "kubelet",
		"--config=" + configure(m.t, m.dir, "kubelet.yaml", settings...),
		"--kubeconfig=" + kubeconfig,
		"--root-dir=" + filepath.Join(m.dir, "kubelet"),
		"--hostname-override=" + m.Name,
		"--node-ip=" + sandboxAddress,
		"--provider-id=" + m.Node.Spec.ProviderID,
		"--node-labels=pool=" + m.Pool.Name,
	}
	m.kubelet = startSandboxed(m.t, filepath.Join(m.dir, "kubelet.log"), "unshare", args...)
}

// configure copies a file of testdata into the machine's folder, which it calls $DIR, with more lines at its end. It returns the path.
func configure(t *testing.T, dir, name string, more ...string) string {
	t.Helper()
	content, err := testdata.ReadFile("testdata/" + name)
	testbed.Must(t, err)
	path := filepath.Join(dir, name)
	text := strings.ReplaceAll(string(content), "$DIR", dir) + strings.Join(more, "")
	testbed.Must(t, os.WriteFile(path, []byte(text), 0o600))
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
func (m *machine) expectSameKubelet() {
	t := m.t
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
