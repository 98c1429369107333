//go:build kubelet

package kubelet

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
)

func TestNotReadyKubeletThatRenewsItsLeaseKeepsItsNode(t *testing.T) {
	pool := newPool(t)
	m := newMachine(t, pool, "no-cni").boot()
	m.AwaitRenewalAfter(time.Time{})
	pool.Fleet.Remove(m.Machine.Number)
	dead := pool.Dead("dead")
	pool.Apply()

	m.AwaitReason(v1alpha1.ReasonLeaseRenewing)
	accused := time.Now()
	dead.AwaitDeleted()
	// By then a kubelet that had stopped renewing would have lost its Node.
	m.AwaitRenewalAfter(accused.Add(nodes.DefaultLeaseDuration + 10*time.Second))

	m.Await("called gone by a source that it has refuted", func(status v1alpha1.NodeCleanupStatus) bool {
		return status.Reason == v1alpha1.ReasonLeaseRenewing && status.Sources[0].Reason == v1alpha1.ReasonVerdictRefuted
	})
	m.ExpectKept()
	if events := m.Events(string(v1alpha1.PhaseDraining)); len(events) > 0 {
		t.Errorf("a drain began: %s", events[0].Note)
	}
	m.AwaitNode("NotReady by its kubelet's own word", func(node *corev1.Node) bool { return kubeletsim.ReportedStatus(node) == corev1.ConditionFalse })
	m.expectSameKubelet()
}
