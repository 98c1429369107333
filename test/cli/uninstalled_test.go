package cli

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
	"nodecleanup.dev/node-cleanup/test/doubles/talosdouble"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

const hcloudSpec = "{nodeSelector: {}, mode: Automatic, sources: [{hcloud: {secretRef: {name: hcloud}}}]}"

// barePool is a cluster's Nodes before the operator's namespace exists.
type barePool struct {
	fleet  *doubles.Fleet
	hcloud *hclouddouble.Double
}

// newBarePool has two Ready Nodes. The machines of "gone" and "cp" were destroyed, and that of "off" is off.
func newBarePool(t *testing.T) barePool {
	p := barePool{fleet: &doubles.Fleet{}}
	p.hcloud = hclouddouble.Start(p.fleet)
	t.Cleanup(p.hcloud.Close)
	t.Cleanup(func() { testbed.Must(t, bed.Client.DeleteAllOf(context.Background(), &corev1.Node{})) })
	for i, name := range []string{"live-1", "live-2", "off", "gone", "cp"} {
		machine := doubles.NewMachine(1000 + i)
		machine.Name = name
		node := kubeletsim.NewNode(name, p.hcloud.ProviderID(machine), machine)
		testbed.Talos(node, &machine)
		if name == "cp" || name == "live-1" {
			testbed.ControlPlane(node, nil)
		}
		if strings.HasPrefix(name, "live") {
			p.fleet.Put(machine)
			kubelet := kubeletsim.New(bed.Clientset, node)
			testbed.Must(t, kubelet.Start(t.Context()))
			t.Cleanup(kubelet.Silence)
			continue
		}
		if machine.State = doubles.Off; name == "off" {
			p.fleet.Put(machine)
		}
		_, err := kubeletsim.Abandon(t.Context(), bed.Clientset, node, time.Now().Add(-time.Duration(i)*time.Hour))
		testbed.Must(t, err)
	}
	return p
}

func (p barePool) withToken() call {
	secret := p.hcloud.Secret()
	return call{env: []string{"HCLOUD_TOKEN=" + string(secret["token"]), "HCLOUD_ENDPOINT=" + string(secret["endpoint"])}}
}

type planned struct {
	At       time.Time
	Policies []struct{ Problems []struct{ Reason string } }
	Nodes    []struct {
		Name    string
		Outcome outcome
	}
}

type outcome struct {
	Fate, Reason string
	At           time.Time
	Holds        []struct{ Name string }
}

// expect checks a Node's fate and holds, and returns how far off that lies.
func (p planned) expect(t *testing.T, name, fate string, holds ...string) time.Duration {
	t.Helper()
	for _, node := range p.Nodes {
		if node.Name != name {
			continue
		}
		var got []string
		for _, hold := range node.Outcome.Holds {
			got = append(got, hold.Name)
		}
		if node.Outcome.Fate != fate || !slices.Equal(got, holds) {
			t.Errorf("%s is %s %v, not %s %v", name, node.Outcome.Fate, got, fate, holds)
		}
		return node.Outcome.At.Sub(p.At)
	}
	t.Fatalf("%s is not in the plan", name)
	return 0
}

func (p barePool) planSuggests(t *testing.T) {
	output := p.withToken().run(t, 0, "plan").prints(
		"- hcloud: {secretRef: {name: hcloud}} # 5 Nodes", "finds 2 of 2 Ready Nodes, with $HCLOUD_TOKEN",
		"hcloud Gone (Absent)", "if Automatic deleted at", "(in 5m)", "ControlPlane: it is a control-plane Node", "If Automatic: 1 deleted, 1 held, 1 kept.")
	if strings.Contains(output.stdout, p.hcloud.Credentials()[0]) {
		t.Error("the token was printed")
	}
	piped := p.withToken()
	piped.stdin = run(t, 0, "plan", "--suggest").stdout
	decode[planned](piped.run(t, 0, "plan", "-f", "-", "-o", "json")).expect(t, "gone", "Held", "DryRun")
}

func (p barePool) planAsReader(t *testing.T) {
	kubectl(t, "create", "clusterrole", "reader", "--verb=get,list", "--resource=nodes,leases.coordination.k8s.io")
	kubectl(t, "create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=reader")
	testbed.Must(t, bed.AwaitAllowed(t.Context(), "reader", controlplane.Right{Verb: "list", Resource: "nodes"}))
	versions := func() string {
		return kubectl(t, "get", "node/gone", "node/off", "node/cp", "-o", "jsonpath={.items[*].metadata.resourceVersion}")
	}
	before := versions()
	saved := "\ufeff" + strings.ReplaceAll(secretManifest(t, "hcloud", p.hcloud.Secret())+"---\n"+policyManifest("all", hcloudSpec), "\n", "\r\n")
	output := run(t, 0, "plan", "-f", save(t, "policy.yaml", saved), "--as=reader", "-o", "json").prints(`"installed": false`, "You may not list all pods")
	plan := decode[planned](output)
	if after := plan.expect(t, "gone", "Deleted"); after != 5*time.Minute {
		t.Errorf("the delete is %s away, not one grace window", after)
	}
	plan.expect(t, "cp", "Held", "ControlPlane")
	plan.expect(t, "off", "Kept")
	if versions() != before {
		t.Error("a Node was written to")
	}
	run(t, 1, "plan", "--as=nobody").complains("listing the Nodes", "forbidden")
}

func (p barePool) planWithoutCredential(t *testing.T) {
	file := save(t, "policy.yaml", policyManifest("all", hcloudSpec))
	run(t, 3, "plan", "-f", file).prints("SourceMisconfigured", "pass --secret hcloud:KEY=FILE, or set HCLOUD_TOKEN", "0 deleted, 0 held, 3 kept")
	secret := p.hcloud.Secret()
	run(t, 0, "plan", "-f", file, "-o", "yaml", "--secret", "hcloud:token="+save(t, "token", string(secret["token"])+"\n"),
		"--secret", "hcloud:endpoint="+save(t, "endpoint", string(secret["endpoint"]))).prints("fate: Deleted")

	const encrypted = "'ENC[AES256_GCM,data:c2VjcmV0,iv:aXY=,tag:dGFn,type:str]'"
	for _, field := range []string{"data", "stringData"} {
		manifest := "kind: Secret\nmetadata: {name: hcloud}\n" + field + ": {token: " + encrypted + "}\nsops: {version: 3.9.0}\n---\n"
		run(t, 3, "plan", "-f", save(t, "both.yaml", manifest+policyManifest("all", hcloudSpec))).prints(`the key token of the Secret "hcloud" is encrypted with SOPS`)
	}
	run(t, 2, "plan", "-f", save(t, "whole.yaml", "kind: "+encrypted+"\nsops: {version: 3.9.0}\n")).complains("it is encrypted with SOPS")
}

func (p barePool) planWithBlindSource(t *testing.T) {
	wrong := save(t, "secret.yaml", secretManifest(t, "other", p.hcloud.OtherProjectSecret()))
	// A Node that is younger than the grace window proves nothing.
	time.Sleep(time.Second)
	policy := policyManifest("all", strings.Replace(hcloudSpec, "mode:", "graceWindow: 1s, mode:", 1))
	output := call{stdin: policy}.run(t, 3, "plan", "-f", "-", "--secret", "hcloud="+wrong, "-o", "json")
	decode[planned](output.prints(`"reason": "SourceBlind"`)).expect(t, "off", "Held", "SourceBlind", "Unwitnessed")
}

func (p barePool) planFailover(t *testing.T) {
	piped := p.withToken()
	piped.stdin = policyManifest("all", "{nodeSelector: {}, mode: Automatic, sources: [{hcloud: {secretRef: {name: hcloud}}}], "+
		"stoppedMachines: Failover, fastTrack: {notReadyFor: 5s, graceWindow: 20s}}")
	piped.run(t, 0, "plan", "-f", "-").prints("failed over at", "the Node stays", "1 deleted, 1 failed over, 1 held")
	if after := decode[planned](piped.run(t, 0, "plan", "-f", "-", "-o", "json")).expect(t, "off", "FailedOver"); after > 25*time.Second {
		t.Errorf("the failover is %s away", after)
	}
}

func (barePool) planWithLease(t *testing.T) {
	labels, ctx := map[string]string{"app": "db"}, t.Context()
	meta := metav1.ObjectMeta{Namespace: "default", Name: "db", Labels: labels}
	pod := &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: "off", Containers: []corev1.Container{{Name: "db", Image: "db"}}}}
	testbed.Must(t, bed.Client.Create(ctx, pod))
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	testbed.Must(t, bed.Client.Status().Update(ctx, pod))
	testbed.Must(t, bed.Client.Create(ctx, &policyv1.PodDisruptionBudget{ObjectMeta: meta,
		Spec: policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: labels}}}))
	free := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "free"}, Spec: corev1.PodSpec{NodeName: "gone", Containers: pod.Spec.Containers}}
	testbed.Must(t, bed.Client.Create(ctx, free))

	policy := policyManifest("all", "{nodeSelector: {}, mode: Automatic, sources: [{lease: {silentFor: 4h}}]}")
	plan := decode[planned](call{stdin: policy}.run(t, 0, "plan", "-f", "-", "-o", "json"))
	// It has been silent for three of the four hours, and two of its checks may each wait half a minute for their round.
	if after := plan.expect(t, "gone", "Deleted"); after > 66*time.Minute || after < 60*time.Minute {
		t.Errorf("the delete is %s away, not an hour and a grace window", after)
	}
	plan.expect(t, "off", "Held", "DisruptionBudget")
	if now, err := bed.Clientset.CoreV1().Pods("default").Get(ctx, "free", metav1.GetOptions{}); err != nil || now.ResourceVersion != free.ResourceVersion {
		t.Errorf("the trial eviction touched the pod: %v", err)
	}
}

func (barePool) planWithTalos(t *testing.T) {
	member := func(name string, number int) talosdouble.Member {
		return talosdouble.Member{Name: name, Address: netip.AddrFrom4([4]byte{127, 0, byte(number >> 8), byte(number)}), ControlPlane: name == "live-1"}
	}
	talos, err := talosdouble.Start(member("live-1", 1000), member("live-2", 1001), member("off", 1002))
	testbed.Must(t, err)
	defer talos.Close()
	user := call{
		stdin: policyManifest("all", "{nodeSelector: {}, mode: Automatic, sources: [{talos: {}}]}"),
		env:   []string{"TALOSCONFIG=" + save(t, "talosconfig", string(talos.Talosconfig(talosdouble.Reader)))},
	}
	plan := decode[planned](user.run(t, 0, "plan", "-f", "-", "-o", "json"))
	if after := plan.expect(t, "gone", "Deleted"); after > 25*time.Minute || after < 24*time.Minute {
		t.Errorf("the delete is %s away, not absentFor and a grace window", after)
	}
	plan.expect(t, "off", "Kept")
}

func (p barePool) plugin(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"kubectl-node_cleanup", "kubectl_complete-node_cleanup"} {
		testbed.Must(t, os.Symlink(bed.Binary, filepath.Join(folder, name)))
	}
	viaKubectl := p.withToken()
	viaKubectl.program, viaKubectl.env = filepath.Join(bed.Bin, "kubectl"), append(viaKubectl.env, "PATH="+folder)
	viaKubectl.run(t, 0, "node-cleanup", "plan", "--context=local").prints("gone: NotReady for 3h")
	viaKubectl.run(t, 0, "node-cleanup", "explain", "--help").prints("kubectl node-cleanup explain NODE", "kubectl node-cleanup explain worker-3")
	viaKubectl.run(t, 2, "node-cleanup", "explain").complains("kubectl node-cleanup explain --help")
	viaKubectl.run(t, 0, "__complete", "node-cleanup", "explain", "li").prints("live-1 live-2 :4")
}

func (barePool) release(t *testing.T) {
	mark := func(name string, marks nodes.Marks) {
		node, err := bed.Clientset.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
		testbed.Must(t, err)
		nodes.SetMarks(node, marks)
		testbed.Must(t, bed.Client.Update(t.Context(), node))
	}
	kubectl(t, "cordon", "off")
	mark("off", nodes.Marks{Cordon: true, Shutdown: true})
	mark("gone", nodes.Marks{Cordon: true, OutOfService: true})

	run(t, 0, "release", "--all", "--dry-run").prints("node/gone released (dry run)")
	run(t, 0, "release", "--all").prints("node/gone released: cordon, out-of-service taint", "node/off released: shutdown taint")
	all := kubectl(t, "get", "nodes", "-o", "json")
	if strings.Contains(all, v1alpha1.TaintValue+`"`) || strings.Contains(all, v1alpha1.AnnotationCordoned) || strings.Count(all, `"unschedulable": true`) != 1 {
		t.Errorf("only the administrator's own cordon should be left:\n%s", all)
	}
	run(t, 1, "release", "node/gone", "nowhere").prints("node/gone unchanged", "node/nowhere failed")
}

func (barePool) notInstalled(t *testing.T) {
	run(t, 3, "check").prints("not installed", "kubectl node-cleanup plan")
	run(t, 1, "explain", "gone").complains("not installed", "kubectl node-cleanup plan")
}

func (p barePool) timeOut(t *testing.T) {
	p.fleet.SetFault(doubles.Hang)
	defer p.fleet.SetFault(doubles.None)
	p.withToken().run(t, 1, "plan", "--timeout=2500ms").complains("Asking the sources about the Ready Nodes...", "gave up after 2.5s")
}
