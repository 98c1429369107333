// Package cli runs the built binary's commands against a real API server.
package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/loopback"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

var bed *testbed.Bed

// TestCommands takes one cluster from nothing installed to a running operator.
func TestCommands(t *testing.T) {
	binary, err := controlplane.Binary(t.Context())
	testbed.Must(t, err)
	_, err = controlplane.Binaries(t.Context(), os.Stderr)
	testbed.Must(t, err)
	loopback.Isolate()
	cluster, err := controlplane.Start(t.Context(), controlplane.Options{NoControllerManager: true})
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, cluster.Stop()) })
	bed = &testbed.Bed{Cluster: cluster, Binary: binary}

	// It is a precondition of the first group that nothing of ours exists, not even the namespace.
	t.Run("with nothing installed", func(t *testing.T) {
		pool := newBarePool(t)
		t.Run("plan suggests a policy and runs it with the token of the environment", pool.planSuggests)
		t.Run("plan needs only a reader, and writes nothing", pool.planAsReader)
		t.Run("plan says where a missing credential goes", pool.planWithoutCredential)
		t.Run("plan shows a blind source", pool.planWithBlindSource)
		t.Run("plan foresees a failover and the fast track", pool.planFailover)
		t.Run("plan waits out a lease source and tries the evictions", pool.planWithLease)
		t.Run("plan waits out a talos source, with the user's talosconfig", pool.planWithTalos)
		t.Run("the plugin works through kubectl", pool.plugin)
		t.Run("release undoes only our marks", pool.release)
		t.Run("check and explain point to plan", pool.notInstalled)
		t.Run("status says first that no operator runs", statusWithoutOperator)
		t.Run("a huge file is refused within the pod's memory", hugeFiles)
		t.Run("so is a huge reply", pool.hugeReplies)
		t.Run("a silent provider ends at the time-out", pool.timeOut)
	})

	bed.Operator, err = cluster.Install(t.Context())
	testbed.Must(t, err)
	t.Run("check names what is wrong with an install", checkBrokenInstall)
	t.Run("plan dials each host once, and knows a successor and a retirement", planOnBareMetal)
	bed.Run(t, "--leader-elect")
	t.Run("check passes a sound install", checkSoundInstall)
	t.Run("on a bad night all commands, the record and the chat give one time, which the operator keeps", badNight)
	t.Run("a pause shows as one, with its start", paused)
	t.Run("check raises no alarm for a machine that runs with no kubelet", agentRemoved)
	t.Run("check fails on a kubelet with no Node, and names the wrong delete once it is undone", wrongDelete)
	t.Run("restore --all takes each Node whose kubelet runs", restoreAll)
	t.Run("thirty held Nodes are shown, listed and approved", thirtyHeldNodes)
	t.Run("check fails on a revoked token", revokedToken)
	t.Run("with the operator", func(t *testing.T) {
		t.Run("a Node is explained, approved, deleted and restored", heldToRestored)
		t.Run("explain and check tell which machines are remembered", rememberedMachines)
		t.Run("approve refuses what cannot be approved", approveRefuses)
		t.Run("retire lists what it lifts, and asks", retireAsksFirst)
		t.Run("retire needs few rights", retireNeedsFewRights)
		t.Run("retire binds to the Node and the outage that were shown", retireBindsToWhatWasShown)
		t.Run("check names each fault of a policy", checkFaults)
		t.Run("a file is judged as the API server judges it", sameAsAPIServer)
	})
}

// call is one run of a program.
type call struct {
	program, stdin string
	env            []string
	// terminal, if set, is the standard input.
	terminal *os.File
}

type result struct {
	t              *testing.T
	stdout, stderr string
}

// run runs the binary as the administrator, and expects that exit code.
func run(t *testing.T, code int, args ...string) result {
	t.Helper()
	return call{}.run(t, code, args...)
}

func (c call) run(t *testing.T, code int, args ...string) result {
	t.Helper()
	if c.program == "" {
		c.program = bed.Binary
	}
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), c.program, args...)
	command.Env = append(append(os.Environ(), "HOME="+t.TempDir(), "KUBECONFIG="+bed.Kubeconfig), c.env...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(c.stdin), &stdout, &stderr
	if c.terminal != nil {
		command.Stdin = c.terminal
	}
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		testbed.Must(t, err)
	}
	t.Logf("$ %s %s\n%s%s", filepath.Base(c.program), strings.Join(args, " "), &stdout, &stderr)
	if got := command.ProcessState.ExitCode(); got != code {
		t.Fatalf("the exit code is %d, not %d", got, code)
	}
	if strings.Contains(stdout.String()+stderr.String(), "\x1b") {
		t.Error("there is an escape sequence in output that goes to no terminal")
	}
	return result{t, stdout.String(), stderr.String()}
}

// prints checks stdout, whatever its columns' widths.
func (r result) prints(parts ...string) result {
	r.t.Helper()
	testbed.Contains(r.t, strings.Join(strings.Fields(r.stdout), " "), parts...)
	return r
}

func (r result) complains(parts ...string) {
	r.t.Helper()
	testbed.Contains(r.t, r.stderr, parts...)
}

func decode[T any](r result) (report T) {
	r.t.Helper()
	testbed.Must(r.t, json.Unmarshal([]byte(r.stdout), &report))
	return report
}

func save(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	testbed.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func policyManifest(name, spec string) string {
	return "apiVersion: nodecleanup.dev/v1alpha1\nkind: NodeCleanupPolicy\nmetadata: {name: " + name + "}\nspec: " + spec + "\n"
}

func secretManifest(t *testing.T, name string, data map[string][]byte) string {
	t.Helper()
	manifest, err := yaml.Marshal(map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": map[string]string{"name": name}, "data": data})
	testbed.Must(t, err)
	return string(manifest)
}

func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	output, err := bed.Kubectl(t.Context(), "", args...)
	testbed.Must(t, err)
	return output
}
