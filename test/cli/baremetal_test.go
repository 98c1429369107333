package cli

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/intervene"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func onLease(silentFor v1alpha1.Duration) func(*v1alpha1.NodeCleanupPolicySpec) {
	return func(spec *v1alpha1.NodeCleanupPolicySpec) {
		spec.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{SilentFor: silentFor}}}
	}
}

// countConnections counts those that a listener has had, none of which it has accepted yet.
func countConnections(t *testing.T, listener net.Listener) (count int) {
	t.Helper()
	for {
		testbed.Must(t, listener.(*net.TCPListener).SetDeadline(time.Now().Add(time.Second)))
		connection, err := listener.Accept()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return count
		}
		testbed.Must(t, err)
		testbed.Must(t, connection.Close())
		count++
	}
}

// planOnBareMetal runs while no operator does, so that every connection is plan's, and a retirement stays in its record.
func planOnBareMetal(t *testing.T) {
	pool := newPool(t)
	t.Cleanup(func() { testbed.Must(t, bed.Client.DeleteAllOf(context.Background(), &v1alpha1.NodeCleanup{})) })
	silentFor := func(name string, span time.Duration, edits ...testbed.Edit) *testbed.Member {
		return pool.Draft(name, edits...).AbandonAt(time.Now().Add(-span))
	}
	overduePort, overdueHost := testbed.KubeletPort(t)
	waitingPort, waitingHost := testbed.KubeletPort(t)
	overdue := silentFor("overdue", 30*time.Hour, overduePort)
	waiting := silentFor("waiting", time.Hour, waitingPort)
	reinstalled := silentFor("reinstalled", 2*time.Hour)
	successor := pool.Live("successor", testbed.OnMachineOf(reinstalled))
	retired := silentFor("retired", 3*time.Hour)
	pool.Apply(onLease("24h"))
	run(t, 0, "retire", retired.Name, "--reason", "scrapped", "--yes").prints("The operator is not running")
	run(t, 0, "explain", retired.Name).prints("has yet to look at the record", `retired the Node, because "scrapped"`)

	plan := decode[planned](run(t, 0, "plan", "-o", "json").prints("dialled from this machine, and not from the operator's network"))
	plan.expect(t, overdue.Name, "Held", "HostAnswers")
	plan.expect(t, waiting.Name, "Held", "HostAnswers")
	for _, member := range []*testbed.Member{reinstalled, retired} {
		if after := plan.expect(t, member.Name, "Deleted"); after > time.Minute {
			t.Errorf("the delete of %s is %s away, as if it waited for the time-out", member.Name, after)
		}
	}
	for _, host := range []net.Listener{overdueHost, waitingHost} {
		if count := countConnections(t, host); count != 1 {
			t.Errorf("%s was dialled %d times", host.Addr(), count)
		}
	}

	pool.EditPolicy(func(p *v1alpha1.NodeCleanupPolicy) { p.Spec.Probe = v1alpha1.ProbeDisabled })
	output := run(t, 0, "plan").prints(
		"cluster Gone (Absent): the newer Node "+successor.Name+" has its systemUUID", "but the machine runs another Node now",
		"retire Gone (Absent):", `retired the Node, because "scrapped"`, "4 deleted, 0 held")
	if strings.Contains(output.stdout, "dialled") || countConnections(t, overdueHost) > 0 {
		t.Error("a host was dialled under probe: Disabled")
	}
}

func expectNotRetired(t *testing.T, member *testbed.Member) {
	t.Helper()
	if record, _ := member.Record(); record.Spec.Retirement != nil {
		t.Fatalf("%s was retired", member.Name)
	}
}

func retireAsksFirst(t *testing.T) {
	t.Parallel()
	pool := newPool(t)
	scrapped, alive := pool.Dead("scrapped"), pool.Live("alive")
	scrapped.Guard("budget", scrapped.Pod("app"))
	pool.Apply(onLease("8760h"), manual, func(spec *v1alpha1.NodeCleanupPolicySpec) { spec.Drain.Timeout = "1s" })
	scrapped.AwaitReason(v1alpha1.ReasonAwaitingTimeout)
	run(t, 0, "explain", scrapped.Name).prints("If its machine is gone for good, run: kubectl node-cleanup retire " + scrapped.Name)

	run(t, 2, "retire", scrapped.Name).complains("pass --yes")
	run(t, 1, "retire", "no-such-node", "--yes").prints("there is no Node named no-such-node")
	run(t, 0, "retire", scrapped.Name, "--dry-run").prints("retired (dry run)", "lifts DisruptionBudget", "lifts AwaitingApproval", "detached by force")
	onTerminal(t, "n\n").run(t, 3, "retire", scrapped.Name).complains("lifts AwaitingApproval", "detached by force", "gone for good?", "nothing was retired")
	expectNotRetired(t, scrapped)

	// One refusal sets the exit code, and does not stop the others.
	answered := onTerminal(t, "y\n").run(t, 3, "retire", "node/"+scrapped.Name, alive.Name, scrapped.Name, "--reason", "rack 4 is scrapped", "-o", "json")
	changes := decode[intervene.Report](answered).Changes
	if len(changes) != 2 || changes[0].Result != intervene.Refused || changes[1].Result != intervene.Retired {
		t.Errorf("got %+v", changes)
	}
	scrapped.AwaitDeleted()
	alive.ExpectKept()
	user := strings.TrimSpace(kubectl(t, "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"))
	run(t, 0, "explain", scrapped.Name).prints("retired " + user + ` retired the Node, because "rack 4 is scrapped"`)
}

func retireNeedsFewRights(t *testing.T) {
	t.Parallel()
	pool := newPool(t)
	scrapped := pool.Draft("scrapped").AbandonAt(time.Now())
	pool.Apply(onLease("8760h"), func(spec *v1alpha1.NodeCleanupPolicySpec) { spec.NotReadyFor = "1h" })
	grant := func(role, verbs, resources string, last controlplane.Right) {
		kubectl(t, "create", "clusterrole", role, "--verb="+verbs, "--resource="+resources)
		kubectl(t, "create", "clusterrolebinding", role, "--clusterrole="+role, "--user=ada")
		testbed.Must(t, bed.AwaitAllowed(t.Context(), "ada", last))
	}

	grant("ada-reads", "get,list", "nodes,leases.coordination.k8s.io,nodecleanups,nodecleanuppolicies", controlplane.Right{Verb: "list", Resource: "nodes"})
	run(t, 1, "retire", scrapped.Name, "--dry-run", "--as=ada").prints("failed", `cannot create resource "nodecleanups"`)

	grant("ada-writes", "create,patch", "nodecleanups", controlplane.Right{Verb: "create", Group: v1alpha1.GroupVersion.Group, Resource: "nodecleanups"})
	run(t, 0, "retire", scrapped.Name, "--dry-run", "--as=ada")
	expectNotRetired(t, scrapped)
	run(t, 0, "retire", scrapped.Name, "--yes", "--as=ada").prints("You may not list all pods")
	testbed.Contains(t, scrapped.AwaitDeleted().Message, "ada retired the Node")
}

func retireBindsToWhatWasShown(t *testing.T) {
	t.Parallel()
	pool := newPool(t)
	failedAgain, replaced := pool.Dead("failed-again"), pool.Dead("replaced")
	pool.Apply(onLease("8760h"))
	c, err := kube.Connect(bed.Config)
	testbed.Must(t, err)
	proposal, err := intervene.ProposeRetirement(t.Context(), c, []string{failedAgain.Name, replaced.Name})
	testbed.Must(t, err)

	// While the question is on the screen, one Node comes back and fails again, and another Node takes the other's name.
	node, err := failedAgain.Current()
	testbed.Must(t, err)
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.Now()}}
	testbed.Must(t, bed.Client.Status().Update(t.Context(), node))
	testbed.Must(t, bed.Client.Delete(t.Context(), replaced.Node))
	namesake := pool.Dead("replaced")

	report, err := proposal.Retire(t.Context(), c, "", false)
	testbed.Must(t, err)
	for i, member := range []*testbed.Member{failedAgain, namesake} {
		testbed.Contains(t, report.Changes[i].Message, "no longer the Node, or the outage, that was shown")
		expectNotRetired(t, member)
	}
}
