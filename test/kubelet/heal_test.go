//go:build kubelet

package kubelet

import (
	"context"
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/shield"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

type spec = v1alpha1.NodeCleanupPolicySpec

func TestAWrongDeleteUnderLeaseHealsItself(t *testing.T) {
	pool := newPool(t)
	m := bootDedicated(t, pool, "under-lease")
	pool.Apply(func(s *spec) { s.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{SilentFor: "1s"}}} })

	m.cable.cut()
	m.AwaitDeleted()
	m.goOnAndExpectHealed()
}

func TestAWrongDeleteHealsItselfWhileTheCloudGoesOnDenyingTheMachine(t *testing.T) {
	pool := newPool(t)
	m := bootDedicated(t, pool, "denied")
	pool.Apply()
	pool.AwaitCondition(v1alpha1.ConditionSourcesTrusted, v1alpha1.ReasonSurveyClean)

	m.cable.cut()
	// Only once the Node is Unknown is it sure that no heartbeat is still on its way, to refute the cloud.
	m.AwaitReason(v1alpha1.ReasonMachineRunning)
	pool.Fleet.Remove(m.Machine.Number)
	m.AwaitDeleted()
	m.goOnAndExpectHealed()
}

func TestTheCloudControllersWrongDeleteHealsItselfWhileThatControllerRuns(t *testing.T) {
	pool := newPool(t)
	m := bootDedicated(t, pool, "deleted-upstream")
	pool.Apply(func(s *spec) { s.NotReadyFor = "1h" })
	shield.RunPeer(t, pool, shield.As(t, bed, "node-controller"))

	m.cable.cut()
	pool.Fleet.Remove(m.Machine.Number)
	m.AwaitReason(v1alpha1.ReasonNodeRemoved)
	created := m.goOnAndExpectHealed()

	// The Node began with the stand-in, and goOnAndExpectHealed has seen the kubelet's word take its place.
	standIn := kubeletsim.ReadyCondition(created)
	if standIn.Status != corev1.ConditionTrue || standIn.Reason != "LeaseRenewing" {
		t.Fatalf("the Node was created with the condition %+v", standIn)
	}
	expectOnlyTheStandInSavesANode(t, pool, standIn)
}

// expectOnlyTheStandInSavesANode shows the cloud controller two Nodes that the cloud denies, and that differ only in the stand-in.
func expectOnlyTheStandInSavesANode(t *testing.T, pool *testbed.Pool, standIn corev1.NodeCondition) {
	t.Helper()
	with := pool.Draft("with-stand-in", func(node *corev1.Node, _ *doubles.Machine) { node.Status.Conditions = []corev1.NodeCondition{standIn} })
	pool.Create(with.Node)
	// The second delete comes in a later round than the first, so the controller has been through all Nodes by then.
	for _, name := range []string{"without-stand-in", "next-round"} {
		without := pool.Draft(name)
		pool.Create(without.Node)
		without.AwaitNoNode()
	}
	with.ExpectKept()
}

// bootDedicated returns a Ready machine whose Node an administrator has labelled and tainted.
func bootDedicated(t *testing.T, pool *testbed.Pool, name string) *machine {
	t.Helper()
	m := newMachine(t, pool, name).withCNI().boot()
	m.AwaitReady()
	m.Dedicate()
	m.AwaitRenewalAfter(time.Time{})
	return m
}

// goOnAndExpectHealed mends the cable of a kubelet whose Node is deleted, and does nothing else. It returns the Node as the operator created it.
func (m *machine) goOnAndExpectHealed() (created *corev1.Node) {
	t := m.t
	t.Helper()
	record, err := m.Record()
	testbed.Must(t, err)
	m.AwaitLease("left to the record by the garbage collector", func(lease *coordinationv1.Lease) bool { return testbed.IsOnlyOwner(record.UID, lease) })
	m.ExpectNoNode()
	awaitCreation := m.watchForNode()

	mended := time.Now()
	m.cable.mend()
	created = awaitCreation()
	createdAfter := time.Since(mended)
	node := m.AwaitReady()
	t.Logf("%s had a Node %.1f s after its cable was mended, and was Ready by its kubelet's word after %.1f s",
		m.Name, createdAfter.Seconds(), time.Since(mended).Seconds())

	if node.UID != created.UID {
		t.Error("the Node was deleted again before its kubelet reported")
	}
	if node.Annotations[v1alpha1.AnnotationRestoredFrom] != m.RecordName() || node.Spec.ProviderID != m.Node.Spec.ProviderID {
		t.Errorf("restored as %+v with %+v", node.ObjectMeta, node.Spec)
	}
	m.ExpectDedicated()
	m.AwaitPhase(v1alpha1.PhaseRestored)
	m.AwaitNode("open to the pods that tolerate its own taint", isOpen)
	m.AwaitLeaseHandedBack()
	m.AwaitRenewalAfter(time.Now())
	m.expectSameKubelet()
	return created
}

func isOpen(node *corev1.Node) bool {
	hasRoom := !node.Status.Allocatable.Pods().IsZero()
	hasOtherTaint := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint != testbed.DedicatedTaint })
	return hasRoom && !hasOtherTaint && !node.Spec.Unschedulable
}

// watchForNode returns what waits for the first state of the next Node of the machine's name. A poll could miss that state.
func (m *machine) watchForNode() (awaitCreation func() *corev1.Node) {
	t := m.t
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	changes, err := bed.Clientset.CoreV1().Nodes().Watch(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: m.Name}))
	testbed.Must(t, err)
	return func() *corev1.Node {
		t.Helper()
		defer changes.Stop()
		change := <-changes.ResultChan()
		if change.Type != watch.Added {
			record, _ := m.Record()
			t.Fatalf("no Node was created. The watch gave %+v, and the record says: %s", change, record.Status.Message)
		}
		return change.Object.(*corev1.Node)
	}
}
