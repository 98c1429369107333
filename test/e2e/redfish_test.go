package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles/redfishdouble"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

var bareMetal = testbed.ProviderID("")

func startBMCs(t *testing.T, pool *testbed.Pool) *redfishdouble.Double {
	site := redfishdouble.Start(pool.Fleet)
	t.Cleanup(site.Close)
	return site
}

func withBMCs(secret string) func(*spec) {
	return func(s *spec) {
		s.Sources = []v1alpha1.Source{{Redfish: &v1alpha1.RedfishSource{Credential: testbed.Credential(secret)}}, {Lease: &v1alpha1.LeaseSource{}}}
		s.StoppedMachines = v1alpha1.Failover
	}
}

// printedBy returns what a command prints, on one line. Other tests' policies decide its exit code.
func printedBy(t *testing.T, stdin string, args ...string) string {
	command := exec.CommandContext(t.Context(), bed.Binary, append(args, "--kubeconfig", bed.Kubeconfig)...)
	command.Stdin = strings.NewReader(stdin)
	output, _ := command.CombinedOutput()
	return strings.Join(strings.Fields(string(output)), " ")
}

func TestAServerThatIsSwitchedOffLosesItsVolumeAndKeepsItsNode(t *testing.T) {
	pool := newEmptyPool(t)
	server, spare := pool.Live("server", bareMetal), pool.Live("spare", bareMetal)
	site := startBMCs(t, pool)
	pool.SetSecret(pool.Name, site.Secret())
	set := server.StatefulPod()
	pool.Apply(withBMCs(pool.Name))
	server.AwaitIdentified(2)
	system := site.Of(server.Machine.Number).URL() + redfishdouble.SystemPath(server.Machine.Number)
	// explain reads the stored memory, as the operator does after a restart.
	testbed.Eventually(t, func() error {
		if got := printedBy(t, "", "explain", server.Name); !strings.Contains(got, system) {
			return fmt.Errorf("%s is missing from: %s", system, got)
		}
		return nil
	})

	server.SwitchOff()
	server.AwaitPhase(v1alpha1.PhaseFailedOver)
	server.AwaitMarks(nodes.Marks{OutOfService: true, Shutdown: true})
	// The volume is ReadWriteOnce, so this takes the end of both the old pod and the old attachment.
	testbed.Must(t, kubeletsim.RunStatefulPod(t.Context(), pool.Client, set, spare.Name))
	if server.Attachment() != nil {
		t.Error("the volume is still attached to the server")
	}

	uid := server.Node.UID
	server.SwitchOn()
	server.AwaitNoRecord()
	if node := server.AwaitMarks(nodes.Marks{}); node.UID != uid {
		t.Error("it is another Node")
	}
	if got := site.Of(server.Machine.Number).Traffic(); got.Writes > 0 || got.FailedLogins > 0 {
		t.Errorf("the BMC got %+v", got)
	}
}

func TestABrokenListOfBMCsIsAMisconfiguredSourceAndKeepsTheNodes(t *testing.T) {
	pool := newPool(t)
	dead := pool.Dead("dead", bareMetal)
	pool.SetSecret(pool.Name, map[string][]byte{"bmcs.yaml": []byte("bmcs:\n\t- url: https://127.0.0.1:1")})
	pool.Apply(withBMCs(pool.Name))
	_, ready := pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonSourceMisconfigured)
	testbed.Contains(t, ready.Message, "bmcs.yaml is not valid YAML, near line 2")
	dead.AwaitReason(v1alpha1.ReasonSourceUnknown)
	dead.ExpectKept()
}

func TestPlanAndCheckReadTheBMCsOfAListOnDisk(t *testing.T) {
	pool := newEmptyPool(t)
	pinned, unpinned, off := pool.Live("pinned", bareMetal), pool.Live("unpinned", bareMetal), pool.Live("off", bareMetal)
	site := startBMCs(t, pool)
	bmcOf := func(m *testbed.Member) *redfishdouble.BMC { return site.Of(m.Machine.Number) }
	list := fmt.Sprintf("username: %s\npassword: %s\nbmcs:\n  - url: http://127.0.0.1:1\n  - url: %s\n",
		redfishdouble.Username, site.Password(), bmcOf(unpinned).URL())
	for _, m := range []*testbed.Member{pinned, off} {
		list += fmt.Sprintf("  - {url: %q, fingerprint: %q}\n", bmcOf(m).URL(), bmcOf(m).Fingerprint())
	}
	file := filepath.Join(t.TempDir(), "bmcs.yaml")
	testbed.Must(t, os.WriteFile(file, []byte(list), 0o600))
	secret := pool.Name + "-bmcs"
	flag := "--secret=" + secret + ":bmcs.yaml=" + file
	off.SwitchOff()
	off.AwaitNode("NotReady", func(node *corev1.Node) bool { return kubeletsim.ReadyStatus(node) != corev1.ConditionTrue })

	testbed.Contains(t, printedBy(t, "", "plan", "--suggest", flag), "- redfish: {secretRef: {name: "+secret+"}}", "stoppedMachines: Failover")

	policy := pool.Policy(withBMCs(secret))
	policy.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("NodeCleanupPolicy"))
	manifest, err := yaml.Marshal(policy)
	testbed.Must(t, err)
	testbed.Contains(t, printedBy(t, string(manifest), "plan", "-f", "-", flag),
		"redfish finds 1 of 2 Ready Nodes, with --secret "+secret,
		"redfish Stopped: the BMC "+bmcOf(off).Address()+" says Off, but was not tied")

	pool.Create(policy)
	checked := printedBy(t, "", "check", flag)
	testbed.Contains(t, checked,
		"redfish can tie no BMC to "+unpinned.Name,
		"failed Skipped entry 1 of bmcs.yaml (line 4): its url must start with https://",
		"failed "+bmcOf(unpinned).Address()+": its certificate is not trusted",
		"It shows the fingerprint "+bmcOf(unpinned).Fingerprint(),
		"ok "+bmcOf(pinned).Address()+" says On",
		"ok "+bmcOf(off).Address()+" says Off")
	if strings.Contains(checked, site.Password()) || bmcOf(unpinned).Traffic().Requests > 0 {
		t.Errorf("the password was printed, or sent to a BMC that is not trusted: %s", checked)
	}
}
