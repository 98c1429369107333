package rights

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// ExpectNoRestores checks an install that withholds only the right to create Nodes.
func ExpectNoRestores(t *testing.T, bed *testbed.Bed) {
	testbed.Must(t, bed.AwaitDenied(t.Context(), controlplane.OperatorUser, controlplane.RightToRestore))
	operator := Of(t, bed.Cluster, controlplane.Namespace, "node-cleanup", controlplane.RightToKeepLeases)
	expectForbidden(t, "creating a Node", operator.CreateNode(t))

	bed.Run(t)
	pool := bed.NewPool(t)
	pool.Live("witness")
	presumed := pool.Dead("presumed")
	pool.Apply(byLeaseAlone)
	presumed.AwaitDeleted()
	awaitReady(t, pool, metav1.ConditionFalse, "create nodes")
}

// ExpectNoKeptLeases checks an install that withholds only the rights to keep Leases.
func ExpectNoKeptLeases(t *testing.T, bed *testbed.Bed) {
	testbed.Must(t, bed.AwaitDenied(t.Context(), controlplane.OperatorUser, controlplane.RightToKeepLeases))
	operator := Of(t, bed.Cluster, controlplane.Namespace, "node-cleanup", controlplane.RightToRestore)
	expectForbidden(t, "creating a Node's Lease", operator.CreateLease(t, corev1.NamespaceNodeLease, "worker"))
	expectForbidden(t, "patching a Node's Lease", operator.PatchLease(t, corev1.NamespaceNodeLease, "worker"))
	expectForbidden(t, "deleting a Node's Lease", operator.DeleteLease(t, corev1.NamespaceNodeLease, "worker"))

	bed.Run(t, "--leader-elect")
	cloud := bed.NewPool(t)
	cloud.Live("witness")
	absent := cloud.Dead("absent")
	cloud.Apply()
	metal := bed.NewPool(t)
	metal.Live("witness")
	presumed := metal.Dead("presumed")
	metal.Apply(byLeaseAlone, func(spec *v1alpha1.NodeCleanupPolicySpec) { spec.Restore = v1alpha1.RestoreManual })

	if evidence := absent.AwaitDeleted().Evidence; evidence != v1alpha1.EvidenceAbsent {
		t.Errorf("the Node was deleted on %s evidence", evidence)
	}
	testbed.Contains(t, presumed.AwaitHeld(v1alpha1.HoldMissingPermission).Message, "patch leases")
	awaitReady(t, cloud, metav1.ConditionFalse, "patch leases in kube-node-lease")
	awaitReady(t, metal, metav1.ConditionTrue, "patch leases in kube-node-lease")
}

func byLeaseAlone(spec *v1alpha1.NodeCleanupPolicySpec) {
	spec.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{SilentFor: "1s"}}}
}

// awaitReady waits until the Ready condition of the pool's policy has that status, and names the missing right.
func awaitReady(t *testing.T, pool *testbed.Pool, status metav1.ConditionStatus, right string) {
	t.Helper()
	reason := v1alpha1.ReasonMissingPermission
	if status == metav1.ConditionTrue {
		reason = v1alpha1.ReasonReady
	}
	testbed.Eventually(t, func() error {
		_, ready := pool.AwaitCondition(v1alpha1.ConditionReady, reason)
		if ready.Status != status || !strings.Contains(ready.Message, right) {
			return fmt.Errorf("want Ready to be %s and to name %q, got %+v", status, right, ready)
		}
		return nil
	})
}
