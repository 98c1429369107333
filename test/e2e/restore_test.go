package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/shield"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func manualRestore(s *spec) { s.Restore = v1alpha1.RestoreManual }

// restore runs that command as the administrator. Its output is in the error.
func restore(t *testing.T, member *testbed.Member) error {
	output, err := exec.CommandContext(t.Context(), bed.Binary, "restore", member.Name, "--kubeconfig", bed.Kubeconfig).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// expectHealed waits until a member that had been dedicated has its Node again, whole, and that Node its Lease.
func expectHealed(t *testing.T, member *testbed.Member) {
	t.Helper()
	member.AwaitPhase(v1alpha1.PhaseRestored)
	node := member.AwaitReady()
	if node.UID == member.Node.UID || node.Spec.Unschedulable || node.Spec.ProviderID != member.Node.Spec.ProviderID {
		t.Errorf("restored as %+v", node)
	}
	member.ExpectDedicated()
	member.AwaitLeaseHandedBack()
}

// awaitCountedWrong waits until the pool's policy has counted that many wrong deletes of that kind.
func awaitCountedWrong(t *testing.T, pool *testbed.Pool, reason v1alpha1.Reason, count int) {
	t.Helper()
	testbed.AwaitMetric(t, metricsAddress, fmt.Sprintf("node_cleanup_machines_returned_total{policy=%q,reason=%q} %d", pool.Name, reason, count))
}

func TestAWrongDeleteHealsItselfIsToldOnceAndIsNotRepeated(t *testing.T) {
	pool := newPool(t)
	denied := pool.Live("denied").Dedicate()
	chat := pool.StartChat()
	pool.Apply(chat.Notify)
	denied.Destroy()
	denied.AwaitDeleted()
	denied.AwaitLeaseKept()

	denied.Kubelet.Resume()
	expectHealed(t, denied)
	testbed.Contains(t, denied.AwaitEvent(string(v1alpha1.ReasonMachineReturned)), "its kubelet runs and renews its Lease")
	denied.AwaitEvent(string(v1alpha1.ReasonRestored))
	chat.Await(denied, notify.Deleted, notify.WrongDelete, notify.Restored)
	awaitCountedWrong(t, pool, v1alpha1.ReasonMachineReturned, 1)

	// The cloud still denies the machine, and the kubelet falls silent again.
	restored := denied.Successor()
	denied.Kubelet.Silence()
	restored.Await("held on a refuted verdict", func(s v1alpha1.NodeCleanupStatus) bool { return slices.Contains(s.Holds, v1alpha1.HoldVerdictRefuted) })
	restored.ExpectKept()
	chat.Await(denied, notify.Deleted, notify.WrongDelete, notify.Restored, notify.Held)
}

func TestAWrongDeleteUnderLeaseHealsItself(t *testing.T) {
	pool := newEmptyPool(t)
	cutOff := pool.Live("cut-off", testbed.ProviderID("")).Dedicate()
	pool.Apply(briefLeaseSource)
	cutOff.Kubelet.Silence()
	cutOff.AwaitDeleted()

	cutOff.Kubelet.Resume()
	expectHealed(t, cutOff)
}

func briefLeaseSource(s *spec) {
	s.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{SilentFor: "1s"}}}
}

func TestTheCloudControllersWrongDeleteHealsItselfWhileThatControllerRuns(t *testing.T) {
	pool := newPool(t)
	denied := pool.Live("denied").Dedicate()
	chat := pool.StartChat()
	pool.Apply(chat.Notify, func(s *spec) { s.NotReadyFor = "1h" })
	pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)
	shield.RunPeer(t, pool, bed.Clientset)
	denied.Destroy()
	denied.AwaitReason(v1alpha1.ReasonNodeRemoved)
	denied.AwaitLeaseKept()

	denied.Kubelet.Resume()
	expectHealed(t, denied)
	testbed.Contains(t, denied.AwaitEvent(string(v1alpha1.ReasonDeletedByOther)), "Someone else deleted the Node")
	chat.Await(denied, notify.DeletedByOther, notify.WrongDelete, notify.Restored)
	awaitCountedWrong(t, pool, v1alpha1.ReasonDeletedByOther, 1)
}

func TestAKubeletThatGoesOnTwoDaysLaterGetsItsNode(t *testing.T) {
	pool := newPool(t)
	away := pool.Live("away").Dedicate()
	pool.Apply()
	away.Destroy()
	away.AwaitDeleted()
	backdate(t, away, twoDays)

	away.Kubelet.Resume()
	expectHealed(t, away)
	if status := away.AwaitPhase(v1alpha1.PhaseRestored); len(status.Sources) == 0 || status.Manifest == nil {
		t.Errorf("the record has lost its evidence or its manifest: %+v", status)
	}
}

// twoDays is long enough for the operator to hold only an outline of a record.
const twoDays = 48 * time.Hour

// backdate moves the time of the member's deletion that far into the past.
func backdate(t *testing.T, member *testbed.Member, ago time.Duration) {
	t.Helper()
	testbed.Must(t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, err := member.Record()
		if err != nil {
			return err
		}
		record.Status.DeletedAt = &metav1.MicroTime{Time: time.Now().Add(-ago)}
		return bed.Client.Status().Update(t.Context(), record)
	}))
}

func TestANodeThatAPersonDrainedAndDeletedStaysDeletedAlthoughItsKubeletRuns(t *testing.T) {
	pool := newPool(t)
	ready := pool.Live("ready")
	silent := pool.Live("silent")
	pool.Apply()
	silent.Kubelet.Silence()
	silent.AwaitReason(v1alpha1.ReasonMachineRunning)

	retired := []*testbed.Member{ready, silent}
	for _, member := range retired {
		_, err := bed.Kubectl(t.Context(), "", "drain", member.Name)
		testbed.Must(t, err)
		testbed.Must(t, bed.Client.Delete(t.Context(), member.Node))
	}
	silent.AwaitReason(v1alpha1.ReasonNodeRemoved)
	silent.Kubelet.Resume()

	// Another Node's cleanup marks the time, in which the kubelets beat many times.
	pool.Dead("dead").AwaitDeleted()
	for _, member := range retired {
		member.AwaitNoLease()
		member.ExpectNoNode()
		if events := member.Events(string(v1alpha1.ReasonDeletedByOther)); len(events) > 0 {
			t.Errorf("there was an alarm: %s", events[0].Note)
		}
	}
}

func TestAReadyNodeThatWasDeletedByMistakeIsRestoredOnCommand(t *testing.T) {
	pool := newPool(t)
	member := pool.Live("mistake").Dedicate()
	pool.Apply()
	member.AwaitIdentified(2)
	testbed.Must(t, bed.Client.Delete(t.Context(), member.Node))
	testbed.Contains(t, member.AwaitReason(v1alpha1.ReasonNodeRemoved).Message, "while it was Ready", "restore "+member.Name)
	testbed.Must(t, restore(t, member))
	expectHealed(t, member)
}

func TestUnderManualRestoreAWrongDeleteIsReportedAndUndoneByCommand(t *testing.T) {
	const podCIDR = "10.244.7.0/24"
	pool := newPool(t)
	withCIDR := func(node *corev1.Node, _ *doubles.Machine) { node.Spec.PodCIDR = podCIDR }
	hidden := pool.Live("hidden", withCIDR).Dedicate()
	pool.Apply(manualRestore)
	hidden.Destroy()
	hidden.AwaitDeleted()

	pool.Fleet.Put(hidden.Machine)
	hidden.Kubelet.Resume()
	testbed.Contains(t, hidden.AwaitReason(v1alpha1.ReasonMachineReturned).Message, "restore "+hidden.Name)
	hidden.AwaitEvent(string(v1alpha1.ReasonMachineReturned))

	squatter := pool.Live("squatter", withCIDR)
	testbed.Contains(t, fmt.Sprint(restore(t, hidden)), squatter.Name, podCIDR, "reboot")
	testbed.Must(t, bed.Client.Delete(t.Context(), squatter.Node))

	testbed.Must(t, restore(t, hidden))
	expectHealed(t, hidden)
	if node := hidden.AwaitReady(); node.Spec.PodCIDR != podCIDR {
		t.Errorf("restored as %+v", node.Spec)
	}
	testbed.Contains(t, fmt.Sprint(restore(t, hidden)), "exists")
}
