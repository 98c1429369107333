package cli

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func newPool(t *testing.T) *testbed.Pool {
	pool := bed.NewPool(t)
	pool.Live("witness")
	return pool
}

func quick(spec *v1alpha1.NodeCleanupPolicySpec)  { spec.GraceWindow = "1s" }
func manual(spec *v1alpha1.NodeCleanupPolicySpec) { spec.Mode = v1alpha1.ModeManual }

func checkBrokenInstall(t *testing.T) {
	deleteNodes := controlplane.Right{Verb: "delete", Resource: "nodes"}
	kubectl(t, "delete", "clusterrolebinding", "node-cleanup")
	testbed.Must(t, bed.AwaitDenied(t.Context(), controlplane.OperatorUser, deleteNodes))
	run(t, 3, "check").prints("failed It is not running", "may not patch nodes, delete nodes", "Apply its RBAC again", "failed There is none")
	kubectl(t, "apply", "-k", "config/default")
	testbed.Must(t, bed.AwaitAllowed(t.Context(), controlplane.OperatorUser, deleteNodes))
}

func checkSoundInstall(t *testing.T) {
	pool := newPool(t)
	pool.Apply()
	pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)
	run(t, 0, "check").prints("leads.", "has the rights that it needs", "hcloud finds 1 of 1 Ready Nodes, with the cluster's Secret", "0 warnings, 0 failed, 0 skipped")

	// The survey reads each server by its id, and only a delete needs the list.
	pool.Fleet.WatchRoutes("")
	run(t, 0, "check")
	routes := pool.Fleet.Routes()
	pool.Fleet.WatchRoutes(routes[slices.IndexFunc(routes, func(route string) bool { return strings.Contains(route, "per_page") })])
	run(t, 3, "check").prints("hcloud finds 1 of 1", "failed If the machine of "+pool.Name+"-witness were destroyed now, the Node would be kept")
	pool.Fleet.WatchRoutes("")

	kubectl(t, "create", "clusterrole", "auditor", "--verb=get,list", "--resource=nodes,nodecleanups,nodecleanuppolicies")
	kubectl(t, "create", "clusterrolebinding", "auditor", "--clusterrole=auditor", "--user=auditor")
	testbed.Must(t, bed.AwaitAllowed(t.Context(), "auditor", controlplane.Right{Verb: "list", Resource: "nodes"}))
	run(t, 0, "check", "--as=auditor").prints("you may not read the Secret", "The operator reports it Ready", "0 failed, 3 skipped")
}

func heldToRestored(t *testing.T) {
	t.Parallel()
	pool := newPool(t)
	dead := pool.Dead("dead", testbed.Label("team", "storage"))
	pool.Apply(quick, manual)
	dead.AwaitHeld(v1alpha1.HoldAwaitingApproval)
	// As docs/getting-started.md waits for it.
	kubectl(t, "wait", "nc", "--field-selector", "spec.nodeName="+dead.Name, "--for=jsonpath={.status.reason}=AwaitingApproval", "--timeout=1m")

	run(t, 0, "explain", pool.Name+"-witness").prints("is Ready", pool.Name+" (Manual)", "left alone")
	run(t, 0, "explain", dead.Name).prints("held by AwaitingApproval", "Gone (Absent)", "the same check finds the Ready Node "+pool.Name+"-witness", "the first check of the count (not found)", "kubectl node-cleanup approve "+dead.Name)
	run(t, 0, "__complete", "approve", pool.Name+"-").prints(dead.Name + " :4")
	run(t, 3, "restore", dead.Name).prints("is never overwritten")
	run(t, 0, "approve", dead.Name, "--dry-run").prints("approved (dry run)", "hcloud Gone (Absent)")
	if record, err := dead.Record(); err != nil || len(record.Spec.ApprovedHolds) > 0 {
		t.Fatalf("a dry run has approved: %v", err)
	}
	run(t, 0, "approve", "node/"+dead.Name).prints("lifts AwaitingApproval the policy has mode: Manual")
	dead.AwaitDeleted()
	run(t, 0, "explain", dead.Name).prints("was deleted", "node-cleanup deleted it", "kubectl node-cleanup restore "+dead.Name)

	run(t, 0, "restore", dead.Name).prints("node/"+dead.Name+" restored", "Its machine was not found, and has shown no life since")
	node, err := dead.Current()
	testbed.Must(t, err)
	if record, err := dead.Record(); err != nil || record.Status.Phase != v1alpha1.PhaseRestored || node.Labels["team"] != "storage" || node.Spec.Unschedulable {
		t.Errorf("the record is %s, and the Node %+v: %v", record.Status.Phase, node, err)
	}
	run(t, 3, "restore", dead.Name).prints("is never overwritten")
	run(t, 3, "restore", "never-was").prints("restart the kubelet")
	run(t, 1, "explain", "never-was").complains("no Node named never-was")
}

func rememberedMachines(t *testing.T) {
	pool := newPool(t)
	known, off := pool.Live("known", testbed.TalosOnHCloud), pool.Live("off", testbed.TalosOnHCloud)
	pool.Fleet.SetState(off.Machine.Number, doubles.Off)
	pool.Apply(quick)
	known.AwaitIdentified(2)
	run(t, 0, "explain", known.Name).prints(pool.HCloud.ProviderID(known.Machine), "Once hcloud confirms that, it would be deleted")
	run(t, 0, "explain", off.Name).prints("No machine is remembered for it")
	run(t, 0, "check").prints("hcloud cannot remember the machine of "+off.Name, "although the Node is Ready")
}

func approveRefuses(t *testing.T) {
	t.Parallel()
	pool := newPool(t)
	optedOut := pool.Dead("out", testbed.Annotation(v1alpha1.AnnotationOptOutUntil, "\x1b[2Jsoon"))
	lastMaster := pool.Dead("master", testbed.ControlPlane)
	pool.Apply(quick, manual)
	optedOut.AwaitHeld(v1alpha1.HoldOptedOut, v1alpha1.HoldAwaitingApproval)
	lastMaster.AwaitHeld(v1alpha1.HoldControlPlane, v1alpha1.HoldAwaitingApproval)

	run(t, 3, "approve", optedOut.Name, lastMaster.Name, pool.Name+"-witness").prints("OptedOut cannot be approved", "ControlPlane cannot be approved", "it is not held")
	if record, err := optedOut.Record(); err != nil || len(record.Spec.ApprovedHolds) > 0 {
		t.Fatalf("a refusal has approved: %v", err)
	}
	if advice := run(t, 0, "explain", optedOut.Name).stdout; strings.Contains(advice, "node-cleanup approve") {
		t.Error("explain advises an approval that would take effect unseen, when the opt-out ends")
	}
	run(t, 0, "approve", optedOut.Name, "--hold", "AwaitingApproval").prints("lifts AwaitingApproval", "held by OptedOut")
	optedOut.AwaitHeld(v1alpha1.HoldOptedOut)
}

func checkFaults(t *testing.T) {
	t.Parallel()
	blind, lost := newPool(t), newPool(t)
	blind.SetSecret(blind.Name, blind.HCloud.OtherProjectSecret())
	blind.Apply(quick)
	blind.Live("foreign", testbed.ProviderID("aws:///eu-west-1a/i-0123456789abcdef0"))
	blind.Live("stray", testbed.Label("pool", "none"))
	lost.Apply(func(spec *v1alpha1.NodeCleanupPolicySpec) {
		spec.Sources[0].HCloud.Credential = testbed.Credential("missing")
	})
	rival := lost.Policy()
	rival.Name = "rival"
	lost.Create(rival)
	lost.Create(&corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "deleting"}, Reason: "DeletingNode",
		InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: "victim"}})

	// A Node that is younger than the grace window proves nothing.
	time.Sleep(time.Second)
	// A token in the environment must not hide that the operator has none.
	call{env: []string{"HCLOUD_TOKEN=local"}}.run(t, 3, "check").prints(
		"hcloud does not find "+blind.Name+"-witness", "No source owns "+blind.Name+"-foreign", "No policy selects "+blind.Name+"-stray",
		"has no Secret missing", "The policy rival selects", "has deleted victim")
}

func sameAsAPIServer(t *testing.T) {
	t.Parallel()
	for spec, cause := range map[string]string{
		"{nodeSelector: {}, sources: [{lease: {}}], graceWindw: 5m}":   "spec.graceWindw",
		"{nodeSelector: {}, sources: [{lease: {}}], graceWindow: 7d}":  "must be a duration from 1s",
		"{nodeSelector: {}, sources: [{lease: {}}], mode: automatic}":  `Unsupported value: "automatic"`,
		"{nodeSelector: {}, sources: [{lease: {}}, {lease: {}}]}":      "lease can be among the sources only once",
		"{nodeSelector: null, sources: [{lease: {}}], priority: null}": "spec.nodeSelector: Required value",
	} {
		manifest := policyManifest("odd", spec)
		call{stdin: manifest}.run(t, 2, "plan", "-f", "-").complains(cause)
		if output, err := bed.Kubectl(t.Context(), manifest, "create", "--dry-run=server", "-f", "-"); err == nil || !strings.Contains(output, cause) {
			t.Errorf("of %s the API server says: %s", spec, output)
		}
	}
}
