package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

type spec = v1alpha1.NodeCleanupPolicySpec

func TestDestroyedMachineLosesItsNodeAndStoppedOneKeepsIt(t *testing.T) {
	pool := newPool(t)
	destroyed, stopped := pool.Live("destroyed", testbed.Label("team", "blue")), pool.Live("stopped")
	pool.Apply()
	pool.AwaitCondition(v1alpha1.ConditionSourcesTrusted, v1alpha1.ReasonSurveyClean)

	destroyed.Destroy()
	stopped.Kubelet.Silence()
	pool.Fleet.SetState(stopped.Machine.Number, doubles.Off)

	status := destroyed.AwaitDeleted()
	if status.Confirmed != "3/3" || status.Reason != v1alpha1.ReasonMachineAbsent || status.LastGoneAt.Sub(status.FirstGoneAt.Time) < 3*time.Second {
		t.Errorf("deleted with %+v", status)
	}
	manifest, err := nodes.ParseManifest(status.Manifest.Raw)
	if err != nil || manifest.Labels["team"] != "blue" || manifest.Spec.Unschedulable {
		t.Errorf("the record should hold the Node from before the cordon: %s, %v", status.Manifest.Raw, err)
	}
	destroyed.AwaitEvent("Deleted")

	stopped.AwaitReason(v1alpha1.ReasonMachineStopped)
	stopped.AwaitMarks(nodes.Marks{Shutdown: true})
	table, err := bed.Kubectl(t.Context(), "", "get", "nc", "--field-selector", "spec.nodeName="+stopped.Name)
	testbed.Must(t, err)
	testbed.Contains(t, table, "CONFIRMED", "Watching", "0/3", "MachineStopped")

	pool.Fleet.SetState(stopped.Machine.Number, doubles.Running)
	stopped.Kubelet.Resume()
	stopped.AwaitNoRecord()
	stopped.AwaitMarks(nodes.Marks{})
}

func TestRenewingLeaseOverrulesTheCloudWhateverTheKubeletsClock(t *testing.T) {
	pool := newPool(t)
	var alive []*testbed.Member
	for name, skew := range map[string]time.Duration{"right": 0, "behind": -48 * time.Hour, "ahead": 48 * time.Hour} {
		member := pool.Draft(name).Boot(func(k *kubeletsim.Kubelet) { k.Ready, k.Skew = corev1.ConditionFalse, skew })
		pool.Fleet.Remove(member.Machine.Number)
		alive = append(alive, member)
	}
	dead := pool.Dead("dead")
	pool.Apply()

	dead.AwaitDeleted()
	for _, member := range alive {
		member.Await("called gone by a source that it has refuted", func(status v1alpha1.NodeCleanupStatus) bool {
			return status.Reason == v1alpha1.ReasonLeaseRenewing && status.Sources[0].Reason == v1alpha1.ReasonVerdictRefuted
		})
		member.ExpectKept()
	}
}

func TestNewNodeOfTheSameNameStartsAtZero(t *testing.T) {
	pool := newPool(t)
	first := pool.Dead("w1")
	pool.Apply()
	first.Await("at N-1", func(s v1alpha1.NodeCleanupStatus) bool { return s.Confirmations == 2 })
	testbed.Must(t, bed.Client.Delete(t.Context(), first.Node))
	registered := time.Now()
	second := pool.Dead("w1")

	if status := first.AwaitPhase(v1alpha1.PhaseDeleted); !status.DeletedByOther {
		t.Errorf("the first Node was deleted by hand, but its record says: %s", status.Message)
	}
	if status := second.AwaitDeleted(); status.FirstGoneAt.Time.Before(registered) || status.DeletedAt.Sub(registered) < 8*time.Second {
		t.Errorf("registered at %s, first verdict at %s, deleted at %s", registered, status.FirstGoneAt, status.DeletedAt)
	}
}

func TestNodeThatNeverReportedIsCleanedUp(t *testing.T) {
	pool := newPool(t)
	mute := pool.Draft("mute")
	pool.Create(mute.Node)
	pool.Apply()
	mute.AwaitDeleted()
}

func TestAnothersFinalizerIsReportedAndLeftInPlace(t *testing.T) {
	pool := newPool(t)
	dead := pool.Dead("dead", func(node *corev1.Node, _ *doubles.Machine) { node.Finalizers = []string{"example.com/tidy"} })
	pool.Apply()

	testbed.Contains(t, dead.AwaitReason(v1alpha1.ReasonFinalizerPending).Message, "example.com/tidy")
	dead.EditNode(func(node *corev1.Node) {
		if node.DeletionTimestamp == nil || len(node.Finalizers) != 1 {
			t.Errorf("want one finalizer on a deleted Node, got %+v", node.ObjectMeta)
		}
		node.Finalizers = nil
	})
	dead.AwaitReason(v1alpha1.ReasonMachineAbsent)
	dead.AwaitDeleted()
}

func TestRecordExpires(t *testing.T) {
	pool := newPool(t)
	old, recent := pool.Dead("old"), pool.Dead("recent")
	pool.Apply()
	old.AwaitDeleted()
	recent.AwaitDeleted()

	backdate(t, old, 2*time.Hour)
	pool.EditPolicy(func(p *v1alpha1.NodeCleanupPolicy) { p.Spec.KeepRecordsFor = "1h" })

	old.AwaitNoRecord()
	old.AwaitNoLease()
	recent.AwaitDeleted()
	recent.AwaitLeaseKept()
}

func TestLeaseSourceIsATimeOut(t *testing.T) {
	pool := newEmptyPool(t)
	longSilent := pool.Dead("long", testbed.ProviderID(""))
	justSilent := pool.Draft("just", testbed.ProviderID("")).AbandonAt(time.Now().Add(-time.Minute))
	pool.Apply(leaseSource)

	if status := longSilent.AwaitDeleted(); status.Evidence != v1alpha1.EvidencePresumed || status.Sources[0].Witness == "" {
		t.Errorf("deleted with %+v", status.Sources)
	}
	justSilent.AwaitReason(v1alpha1.ReasonAwaitingTimeout)
	justSilent.ExpectKept()
}

func leaseSource(s *spec) { s.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{}}} }
