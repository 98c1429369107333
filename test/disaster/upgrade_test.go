package disaster

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestAnUpgradeInTheMiddleOfADrainGoesOnWhereTheLastReleaseStopped(t *testing.T) {
	pool := newEmptyPool(t)
	pool.SetSecret("pool10", pool.HCloud.Secret())
	off := doubles.NewMachine(12)
	off.State = doubles.Off
	pool.Fleet.Put(off, doubles.NewMachine(16))
	pool.Live("witness-of-old", testbed.Label("pool", "pool10"), testbed.ProviderID("hcloud://900"), func(_ *corev1.Node, m *doubles.Machine) { m.Number = 900 })
	node := replay(t, pool, "testdata/f89a4f4.yaml")
	draining := node["pool10-draining"]
	confirming := node["pool10-confirming"]
	refuted := node["pool10-refuted"]
	budget := draining.Guard("budget", draining.Pod("guarded"))
	var before v1alpha1.NodeCleanupList
	testbed.Must(t, pool.Client.List(t.Context(), &before))

	pool.Run(t)
	confirming.AwaitDeleted()
	draining.AwaitPhase(v1alpha1.PhaseDraining)
	testbed.Must(t, pool.Client.Delete(t.Context(), budget))
	draining.AwaitDeleted()

	phases := map[v1alpha1.Phase]bool{}
	for _, stored := range before.Items {
		var current v1alpha1.NodeCleanup
		testbed.Must(t, pool.Client.Get(t.Context(), client.ObjectKeyFromObject(&stored), &current))
		was, is := stored.Status, current.Status
		phases[was.Phase] = true
		if stored.Spec.NodeName == refuted.Name {
			// That release only watched a Node with a refuted verdict. This one counts, and then holds it.
			continue
		}
		if !is.FirstGoneAt.Equal(was.FirstGoneAt) || was.Drain != nil && !is.Drain.StartedAt.Equal(&was.Drain.StartedAt) {
			t.Errorf("%s started again: %+v", stored.Name, is)
		}
		if goesOn := was.Phase == v1alpha1.PhaseConfirming || was.Phase == v1alpha1.PhaseDraining; !goesOn && is.Phase != was.Phase {
			t.Errorf("%s was %s, and is %s: %s", stored.Name, was.Phase, is.Phase, is.Message)
		}
	}
	if len(phases) != 6 {
		t.Errorf("the file has only the phases %v", phases)
	}
	node["pool10-watching"].AwaitMarks(nodes.Marks{Shutdown: true})
	shortenWindow(pool, "pool10")
	refuted.AwaitHeld(v1alpha1.HoldVerdictRefuted)
}

// shortenWindow keeps the counts that begin after an upgrade brief. The stored window is long so that the stored counts outlast a slow start.
func shortenWindow(pool *testbed.Pool, policyName string) {
	policy := &v1alpha1.NodeCleanupPolicy{ObjectMeta: metav1.ObjectMeta{Name: policyName}}
	testbed.Update(pool, policy, func(p *v1alpha1.NodeCleanupPolicy) { p.Spec.GraceWindow = "3s" })
}

// startLastRelease returns a cluster that is as release 0574fda left it, and its Nodes by name. No operator runs yet.
func startLastRelease(t *testing.T) (*testbed.Pool, map[string]*testbed.Member) {
	pool := newEmptyPool(t)
	pool.Name = "workers"
	pool.SetSecret(pool.Name, pool.HCloud.Secret())

	members := replay(t, pool, "testdata/0574fda.yaml")
	for _, name := range []string{"workers-witness", "workers-witness-by-address", "workers-restored"} {
		members[name].Boot()
	}
	for name, state := range map[string]doubles.State{"workers-stopped": doubles.Halted, "workers-failed-over": doubles.Off, "workers-remembered": doubles.Running} {
		machine := members[name].Machine
		machine.State = state
		pool.Fleet.Put(machine)
	}
	return pool, members
}

func TestAnUpgradeCarriesOnFromEveryPhaseThatTheLastReleaseStored(t *testing.T) {
	pool, members := startLastRelease(t)
	var (
		stopped    = members["workers-stopped"]
		remembered = members["workers-remembered"]
		refuted    = members["workers-refuted"]
		confirming = members["workers-confirming"]
		held       = members["workers-held"]
		draining   = members["workers-draining"]
		returning  = members["workers-returning"]
		failedOver = members["workers-failed-over"]
	)
	budget := draining.Guard("budget", draining.Pod("guarded"))
	returning.Guard("budget", returning.Pod("guarded"))
	var stored v1alpha1.NodeCleanupList
	testbed.Must(t, pool.Client.List(t.Context(), &stored))
	expectEveryPhase(t, stored.Items)

	// Counts, holds, drains and the failover go on, and none starts again.
	started := time.Now()
	pool.Run(t)
	confirming.AwaitDeleted()
	for _, member := range []*testbed.Member{held, draining, returning, failedOver} {
		member.Await("checked by this release", func(s v1alpha1.NodeCleanupStatus) bool {
			return s.LastGoneAt != nil && s.LastGoneAt.After(started)
		})
	}
	for _, record := range stored.Items {
		if record.Spec.NodeName != refuted.Name {
			expectCarriedOn(t, pool, record)
		}
	}
	held.AwaitHeld(v1alpha1.HoldControlPlane)
	stopped.AwaitMarks(nodes.Marks{Shutdown: true})
	failedOver.AwaitMarks(nodes.Marks{OutOfService: true, Shutdown: true})
	returning.AwaitMarks(nodes.Marks{Cordon: true})
	pool.AwaitCondition(v1alpha1.ConditionMemoryIntact, v1alpha1.ReasonMemoryIntact)
	testbed.Must(t, pool.Client.Delete(t.Context(), budget))
	draining.AwaitDeleted()

	// The Nodes that return lose the last release's marks.
	stopped.Boot()
	failedOver.SwitchOn()
	returning.Boot()
	for _, member := range []*testbed.Member{stopped, failedOver, returning} {
		member.AwaitNoRecord()
		member.AwaitNode("free of the cordon and the taints", isUnmarked)
	}

	shortenWindow(pool, pool.Name)

	// This Node has no id of its own, and has not been Ready since the upgrade. Without the stored machine, its evidence would be Presumed.
	pool.Fleet.Remove(remembered.Machine.Number)
	if status := remembered.AwaitDeleted(); status.Evidence != v1alpha1.EvidenceAbsent {
		t.Errorf("the remembered machine did not count: %s", status.Message)
	}

	// The stored record has no hold, so this one can only come from the ConfigMap.
	refuted.AwaitHeld(v1alpha1.HoldVerdictRefuted)

	expectRestoredWhole(t, members["workers-deleted"])
	expectManualRestoreKeptAndPointedOut(t, pool)
}

// expectManualRestoreKeptAndPointedOut is about the default of the last release, which the API server wrote into each policy.
func expectManualRestoreKeptAndPointedOut(t *testing.T, pool *testbed.Pool) {
	t.Helper()
	var policy v1alpha1.NodeCleanupPolicy
	testbed.Must(t, pool.Client.Get(t.Context(), client.ObjectKey{Name: pool.Name}, &policy))
	if policy.Spec.Restore != v1alpha1.RestoreManual {
		t.Errorf("the stored policy now has restore: %s", policy.Spec.Restore)
	}
	testbed.Contains(t, command(t, pool.Bed, "check"), "It has restore: Manual", "kubectl patch ncp "+pool.Name+" --type merge")
}

// isUnmarked spells out the stored names, so that it still sees a mark that the code no longer knows as its own.
func isUnmarked(node *corev1.Node) bool {
	_, annotated := node.Annotations["nodecleanup.dev/cordoned"]
	tainted := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Value == "node-cleanup" })
	return !node.Spec.Unschedulable && !annotated && !tainted
}

func expectEveryPhase(t *testing.T, records []v1alpha1.NodeCleanup) {
	t.Helper()
	for _, phase := range []v1alpha1.Phase{"Watching", "Confirming", "Held", "Draining", "FailedOver", "Deleted", "Restored"} {
		if !slices.ContainsFunc(records, func(record v1alpha1.NodeCleanup) bool { return record.Status.Phase == phase }) {
			t.Errorf("no stored record is %s", phase)
		}
	}
}

// progress is what a record must keep through an upgrade.
type progress struct {
	Phase                 v1alpha1.Phase
	Approved              []v1alpha1.Hold
	FirstGoneAt           *metav1.MicroTime
	WaitingSince          *metav1.MicroTime
	DrainStartedAt        metav1.MicroTime
	FailoverStartedAt     metav1.MicroTime
	DeletedAt, RestoredAt *metav1.MicroTime
}

func progressOf(record v1alpha1.NodeCleanup) progress {
	status := record.Status
	p := progress{
		Phase: status.Phase, Approved: record.Spec.ApprovedHolds, FirstGoneAt: status.FirstGoneAt,
		WaitingSince: status.WaitingSince, DeletedAt: status.DeletedAt, RestoredAt: status.RestoredAt,
	}
	if status.Drain != nil {
		p.DrainStartedAt = status.Drain.StartedAt
	}
	if status.Failover != nil {
		p.FailoverStartedAt = status.Failover.StartedAt
	}
	return p
}

func expectCarriedOn(t *testing.T, pool *testbed.Pool, stored v1alpha1.NodeCleanup) {
	t.Helper()
	var current v1alpha1.NodeCleanup
	testbed.Must(t, pool.Client.Get(t.Context(), client.ObjectKeyFromObject(&stored), &current))
	want, got := progressOf(stored), progressOf(current)
	if want.Phase == v1alpha1.PhaseConfirming {
		// That count has run out since, and the Node is deleted.
		want.Phase = v1alpha1.PhaseDeleted
		want.DrainStartedAt = got.DrainStartedAt
		want.DeletedAt = got.DeletedAt
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-stored +now) says %q:\n%s", stored.Name, current.Status.Message, diff)
	}
}

func expectRestoredWhole(t *testing.T, deleted *testbed.Member) {
	t.Helper()
	mustRun(t, deleted.Pool, "restore", deleted.Name)
	deleted.AwaitPhase(v1alpha1.PhaseRestored)
	node, err := deleted.Current()
	testbed.Must(t, err)

	wantLabels := map[string]string{corev1.LabelHostname: deleted.Name, "pool": "workers", "team": "blue"}
	if diff := cmp.Diff(wantLabels, node.Labels); diff != "" {
		t.Errorf("the restored Node's labels (-stored +restored):\n%s", diff)
	}
	if node.Annotations["example.com/rack"] != "r7" || node.Spec.PodCIDR != "10.244.7.0/24" {
		t.Errorf("restored with the annotations %v and the pod CIDR %q", node.Annotations, node.Spec.PodCIDR)
	}
	hasOwnTaint := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == "example.com/gpu" })
	if !hasOwnTaint || !isUnmarked(node) {
		t.Errorf("restored as %+v", node.Spec)
	}
}
