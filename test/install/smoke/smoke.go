// Package smoke shows that one way to install node-cleanup gives a working operator.
package smoke

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/loopback"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// Start starts a cluster with nothing installed, until the test ends.
func Start(t *testing.T) *controlplane.Cluster {
	t.Helper()
	cluster, err := controlplane.Start(t.Context(), controlplane.Options{NoControllerManager: true})
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, cluster.Stop()) })
	return cluster
}

// Run runs a program in a folder, and returns its output. A failure ends the test.
func Run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	var stderr strings.Builder
	command.Dir, command.Stderr = dir, &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, output, &stderr)
	}
	return string(output)
}

// OnLoopback returns a container's args with each bind address moved to loopback,
// and the new addresses by the names of the ports that the container declares for them.
func OnLoopback(t *testing.T, container corev1.Container) (args []string, addresses map[string]string) {
	t.Helper()
	addresses = map[string]string{}
	for _, arg := range container.Args {
		if flag, address, found := strings.Cut(arg, "-bind-address="); found {
			moved, err := loopback.FreeAddress()
			testbed.Must(t, err)
			arg, addresses[portName(t, container, address)] = flag+"-bind-address="+moved, moved
		}
		args = append(args, arg)
	}
	return args, addresses
}

func portName(t *testing.T, container corev1.Container, address string) string {
	t.Helper()
	for _, port := range container.Ports {
		if strings.HasSuffix(address, ":"+strconv.Itoa(int(port.ContainerPort))) {
			return port.Name
		}
	}
	t.Fatalf("the container listens on %s, and declares no such port", address)
	return ""
}

// Operate runs a program that is or starts the operator, until the test ends.
func Operate(t *testing.T, program string, args ...string) *controlplane.Process {
	t.Helper()
	operator, err := controlplane.StartProcess(filepath.Join(t.TempDir(), "operator.log"), program, args...)
	testbed.Must(t, err)
	t.Cleanup(func() {
		// buildah answers SIGTERM by killing its container, so the exit code says nothing here.
		_ = operator.Stop()
		if t.Failed() {
			t.Logf("the operator's log:\n%s", operator.Log())
		}
	})
	return operator
}

// OperateAs runs a binary with a container's args, as the ServiceAccount, and returns the addresses as OnLoopback does.
func OperateAs(t *testing.T, cluster *controlplane.Cluster, binary string, container corev1.Container) map[string]string {
	t.Helper()
	config, err := cluster.OperatorConfig(t.Context(), controlplane.Namespace)
	testbed.Must(t, err)
	kubeconfig, err := cluster.WriteKubeconfig("operator", config)
	testbed.Must(t, err)
	args, addresses := OnLoopback(t, container)
	operator := Operate(t, binary, append(args, "--kubeconfig="+kubeconfig)...)
	t.Cleanup(func() { testbed.Must(t, operator.Stop()) })
	return addresses
}

// CleansUp checks the main job: a destroyed machine loses its Node, and a running one keeps it.
func CleansUp(t *testing.T, cluster *controlplane.Cluster) {
	t.Helper()
	pool := (&testbed.Bed{Cluster: cluster}).NewPool(t)
	pool.Live("witness")
	destroyed, running := pool.Dead("destroyed"), pool.Dead("running")
	pool.Fleet.Put(running.Machine)
	pool.Apply()
	destroyed.AwaitDeleted()
	running.AwaitReason(v1alpha1.ReasonMachineRunning)
	running.ExpectKept()
}
