//go:build helm

package chart

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
	"nodecleanup.dev/node-cleanup/test/install/manifests"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

var (
	// varying is what differs from run to run: times, durations, a record's suffix, the leader's name and the witness.
	varying = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z|\b(\d+[hms])+\b|\b[0-9a-f]{8}\b|\S+ leads|Ready Node [\w-]+`)

	nextHeading = regexp.MustCompile(`\n##+ `)
)

// newcomer follows the manual. The test plays the operator's pods, the kubelets and the cloud.
type newcomer struct {
	release
	dir      string
	operator *controlplane.Process
}

// newNewcomer has the cluster of the manual's example, and nothing installed.
func newNewcomer(t *testing.T) *newcomer {
	cluster, err := controlplane.Start(t.Context(), controlplane.Options{DeletesNamespaces: true})
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, cluster.Stop()) })
	n := &newcomer{release: release{cluster, t, "node-cleanup", controlplane.Namespace}, dir: t.TempDir()}

	fleet := &doubles.Fleet{}
	cloud := hclouddouble.Start(fleet)
	t.Cleanup(cloud.Close)
	kubelets := map[int]*kubeletsim.Kubelet{}
	for i := 1; i <= 6; i++ {
		machine := doubles.NewMachine(4710 + i)
		fleet.Put(machine)
		kubelets[i] = kubeletsim.New(n.Clientset, kubeletsim.NewNode(fmt.Sprint("worker-", i), cloud.ProviderID(machine), machine))
		testbed.Must(t, kubelets[i].Start(t.Context()))
		t.Cleanup(kubelets[i].Silence)
	}
	kubelets[3].Silence()
	fleet.Remove(4713)
	kubelets[5].Silence()
	fleet.SetState(4715, doubles.Off)
	n.kubectl("wait", "node/worker-3", "node/worker-5", "--for=condition=Ready=Unknown", "--timeout=2m")

	for _, folder := range []string{"charts", "config"} {
		testbed.Must(t, os.CopyFS(filepath.Join(n.dir, folder), os.DirFS(filepath.Join(n.Root, folder))))
	}
	// Beside the token, these files have the double's address.
	for key, value := range cloud.Secret() {
		n.write(filepath.Join("credential", key), string(value))
	}
	return n
}

func (n *newcomer) write(name, content string) {
	file := filepath.Join(n.dir, name)
	testbed.Must(n.t, os.MkdirAll(filepath.Dir(file), 0o700))
	testbed.Must(n.t, os.WriteFile(file, []byte(content), 0o600))
}

// blocksUnder returns the code blocks between a heading and the next.
func (n *newcomer) blocksUnder(page, heading string) [][]string {
	n.t.Helper()
	_, rest, _ := strings.Cut(manifests.Read(n.t, n.Root, "docs", page), "# "+heading+"\n")
	blocks := codeBlock.FindAllStringSubmatch(nextHeading.Split(rest, 2)[0], -1)
	if len(blocks) == 0 {
		n.t.Fatalf("%s has no commands under %q", page, heading)
	}
	return blocks
}

// follow writes a section's files, runs its commands, and compares the output that it shows.
func (n *newcomer) follow(page, heading string) {
	n.t.Helper()
	for _, block := range n.blocksUnder(page, heading) {
		language, text := block[1], block[2]
		if name := namedFile.FindStringSubmatch(text); name != nil {
			n.write(name[1], text)
		} else if language == "console" {
			n.compare(text)
		} else {
			n.runLines(text)
		}
	}
}

// choose runs the block with that phrase, in a section that has one for each way to install.
func (n *newcomer) choose(page, heading, phrase string) {
	n.t.Helper()
	for _, block := range n.blocksUnder(page, heading) {
		if strings.Contains(block[2], phrase) {
			n.runLines(block[2])
			return
		}
	}
	n.t.Fatalf("%s has no %q under %q", page, phrase, heading)
}

func (n *newcomer) runLines(commands string) {
	n.t.Helper()
	for line := range strings.Lines(commands) {
		n.shell(n.dir, line)
		installs := strings.HasPrefix(line, "helm install") || strings.HasPrefix(line, "kubectl apply -k")
		if installs && n.operator == nil {
			n.operator = n.bed().Run(n.t, "--leader-elect")
			n.setPods(2)
		}
	}
}

// setPods reports what the Deployment's controller would.
func (n *newcomer) setPods(count int) {
	const status = `{"status": {"observedGeneration": 1, "replicas": %[1]d, "updatedReplicas": %[1]d, "readyReplicas": %[1]d, "availableReplicas": %[1]d}}`
	n.kubectl("-n", n.namespace, "patch", "deployment/node-cleanup", "--subresource=status", "--type=merge", "-p", fmt.Sprintf(status, count))
}

// chooseLine runs one line of a block that has a line for each way to install.
func (n *newcomer) chooseLine(page, heading, start string) {
	n.t.Helper()
	for line := range strings.Lines(n.blocksUnder(page, heading)[0][2]) {
		if strings.HasPrefix(line, start) {
			n.runLines(line)
			return
		}
	}
	n.t.Fatalf("%s has no %q under %q", page, start, heading)
}

// compare runs each command of a transcript, which must print what is shown.
func (n *newcomer) compare(transcript string) {
	n.t.Helper()
	steady := func(text string) string {
		return strings.Join(strings.Fields(varying.ReplaceAllString(text, "*")), " ")
	}
	for _, step := range strings.Split("\n"+transcript, "\n$ ")[1:] {
		command, shown, _ := strings.Cut(step, "\n")
		printed := n.shell(n.dir, command)
		if steady(printed) != steady(shown) {
			n.t.Errorf("the manual shows other output than this:\n$ %s\n%s", command, printed)
		}
	}
}

// shortenTheWaits is the one edit that the test makes to the reader's policy.
func (n *newcomer) shortenTheWaits() {
	n.write("policy.yaml", manifests.Read(n.t, n.dir, "policy.yaml")+"  notReadyFor: 1s\n  graceWindow: 20s\n")
}

func TestANewcomerFollowsTheManualFromPlanToUninstall(t *testing.T) {
	t.Parallel()
	const started, install, maintenance = "getting-started.md", "install.md", "maintenance.md"
	for _, way := range []struct {
		heading, upgrade string
		uninstall        func(*newcomer)
	}{
		{"kustomize", "kubectl apply -k", func(n *newcomer) { n.choose(install, "Uninstall", "kubectl delete -k") }},
		{"Helm", "helm upgrade", func(n *newcomer) {
			// The hook's Job needs the test to play its pod.
			n.uninstall(func() {})
			n.choose(install, "Uninstall", "kubectl delete crd")
		}},
	} {
		t.Run(way.heading, func(t *testing.T) {
			t.Parallel()
			n := newNewcomer(t)
			n.follow(started, "1. See what it would do")
			n.shortenTheWaits()
			n.follow(install, way.heading)
			n.follow(started, "2. Install it")
			n.follow(started, "3. Watch it in DryRun")
			n.follow(started, "4. Approve the first deletions")
			n.follow(started, "5. Switch to Automatic")
			n.kubectl("wait", "ncp/default", "--for=jsonpath={.status.mode}=Automatic", "--timeout=1m")
			n.expect("default True", "get", "ncp", `-o=jsonpath={.items[*].metadata.name} {.items[*].status.conditions[?(@.type=="Ready")].status}`)

			n.follow(install, "Give people access")
			n.follow("on-call.md", "Stop it")
			n.follow("on-call.md", "Find what waits")
			n.follow(maintenance, "Switch a server off for a while")
			n.follow(maintenance, "Pause all deletions")
			n.follow(maintenance, "Rotate a credential")
			n.chooseLine(install, "Upgrade", way.upgrade)
			n.expect("worker-1 worker-2 worker-4 worker-5 worker-6", "get", "nodes", "-o=jsonpath={.items[*].metadata.name}")

			testbed.Must(t, n.operator.Stop())
			n.setPods(0)
			way.uninstall(n)
			n.expect("", "get", "deployments,clusterroles", "--all-namespaces", "-l=app.kubernetes.io/name=node-cleanup", "-o=name")
		})
	}
}
