//go:build kubelet

package kubelet

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// The tests take turns, since two kubelets would share /var/lib/kubelet/device-plugins.
func newPool(t *testing.T) *testbed.Pool {
	t.Helper()
	bed.Run(t)
	pool := bed.NewPool(t)
	pool.Live("witness")
	return pool
}

func TestRestoredNodeIsReadyAgainWithNoKubeletRestart(t *testing.T) {
	pool := newPool(t)
	m := boot(t, pool, cutOffNode, true)
	m.AwaitReady()
	m.EditNode(func(node *corev1.Node) { node.Labels["team"] = "blue" })
	m.awaitRenewalAfter(t, time.Time{})
	pool.Apply()
	pool.AwaitCondition(v1alpha1.ConditionSourcesTrusted, v1alpha1.ReasonSurveyClean)

	m.cable.cut()
	// Only once the Node is Unknown is it sure that no heartbeat is still on its way, to refute the cloud.
	m.AwaitReason(v1alpha1.ReasonMachineRunning)
	pool.Fleet.Remove(m.Machine.Number)
	m.AwaitDeleted()

	logged := len(m.kubelet.Log())
	m.cable.mend()
	pool.Fleet.Put(m.Machine)
	m.AwaitReason(v1alpha1.ReasonMachineReturned)
	testbed.Contains(t, m.AwaitEvent(string(v1alpha1.ReasonMachineReturned)), "restore "+m.Name)
	testbed.Eventually(t, func() error {
		for line := range strings.Lines(m.kubelet.Log()[logged:]) {
			if strings.Contains(line, "Error updating node status") && strings.Contains(line, "not found") {
				return nil
			}
		}
		return errors.New("the kubelet has not noticed that its Node is gone")
	})
	if _, err := m.Current(); !apierrors.IsNotFound(err) {
		t.Fatalf("a running kubelet should not register again, but reading its Node gives: %v", err)
	}

	// The kubelet has only just tried, and tries every 10 s, so the time that is logged is the worst case.
	began := time.Now()
	if output, err := exec.CommandContext(t.Context(), bed.Binary, "restore", m.Name, "--kubeconfig", bed.Kubeconfig).CombinedOutput(); err != nil {
		t.Fatalf("node-cleanup restore: %v: %s", err, output)
	}
	node := m.AwaitReady()
	t.Logf("Ready %.1f s after the restore began, with the kubelet still process %d", time.Since(began).Seconds(), m.kubelet.PID())

	if node.UID == m.Node.UID || node.Annotations[v1alpha1.AnnotationRestoredFrom] != m.RecordName() ||
		node.Labels["team"] != "blue" || node.Spec.ProviderID != m.Node.Spec.ProviderID {
		t.Errorf("restored as %+v with %+v", node.ObjectMeta, node.Spec)
	}
	m.AwaitPhase(v1alpha1.PhaseRestored)
	m.AwaitNode("open to pods", func(node *corev1.Node) bool { return !node.Spec.Unschedulable && len(node.Spec.Taints) == 0 })
	m.awaitRenewalAfter(t, began)
	m.expectSameKubelet(t)
}

func TestNotReadyKubeletThatRenewsItsLeaseKeepsItsNode(t *testing.T) {
	pool := newPool(t)
	m := boot(t, pool, noCNINode, false)
	m.awaitRenewalAfter(t, time.Time{})
	pool.Fleet.Remove(m.Machine.Number)
	dead := pool.Dead("dead")
	pool.Apply()

	m.AwaitReason(v1alpha1.ReasonLeaseRenewing)
	accused := time.Now()
	dead.AwaitDeleted()
	// By then a kubelet that had stopped renewing would have lost its Node.
	m.awaitRenewalAfter(t, accused.Add(nodes.DefaultLeaseDuration+10*time.Second))

	m.AwaitReason(v1alpha1.ReasonVerdictRefuted)
	m.ExpectKept()
	if events := m.Events(string(v1alpha1.PhaseDraining)); len(events) > 0 {
		t.Errorf("a drain began: %s", events[0].Note)
	}
	m.AwaitNode("NotReady by its kubelet's own word", func(node *corev1.Node) bool { return kubeletsim.ReadyStatus(node) == corev1.ConditionFalse })
	m.expectSameKubelet(t)
}

func (m *machine) awaitRenewalAfter(t *testing.T, after time.Time) {
	t.Helper()
	testbed.Eventually(t, func() error {
		lease, err := bed.Clientset.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(t.Context(), m.Name, metav1.GetOptions{})
		if err == nil && !lease.Spec.RenewTime.After(after) {
			return fmt.Errorf("the Lease of %s was last renewed at %s", m.Name, lease.Spec.RenewTime)
		}
		return err
	})
}
