package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// expectGivenBack checks that a member which had been dedicated and cordoned is so again, in a Node that its kubelet registered.
func expectGivenBack(t *testing.T, rejoined *testbed.Member) {
	t.Helper()
	node := rejoined.AwaitNode("cordoned", func(node *corev1.Node) bool { return node.Spec.Unschedulable })
	// The cordon is the administrator's, so the operator must never undo it.
	rejoined.ExpectKept()
	rejoined.ExpectDedicated()
	if from := node.Annotations[v1alpha1.AnnotationRestoredFrom]; from != "" {
		t.Errorf("the Node was created from the record %s", from)
	}
}

func TestAMachineThatBootsAgainGetsBackWhatItsNodeHad(t *testing.T) {
	pool := newPool(t)
	soon := pool.Live("soon").Dedicate().Cordon()
	late := pool.Live("two-days-later").Dedicate().Cordon()
	chat := pool.StartChat()
	pool.Apply(briefLeaseSource, chat.Notify)
	members := []*testbed.Member{soon, late}
	for _, member := range members {
		member.SwitchOff()
	}
	for _, member := range members {
		member.AwaitDeleted()
	}
	backdate(t, late, twoDays)

	for _, member := range members {
		rejoined := member.Rejoin()
		status := member.AwaitReason(v1alpha1.ReasonRejoined)
		testbed.Contains(t, status.Message, "the label example.com/team", "the taint example.com/gpu", "the cordon")
		expectGivenBack(t, rejoined)
		rejoined.AwaitLeaseHandedBack()
		member.AwaitEvent(string(v1alpha1.ReasonRejoined))
		chat.Await(member, notify.Deleted, notify.WrongDelete)
	}
	awaitCountedWrong(t, pool, v1alpha1.ReasonRejoined, len(members))
}

func TestUnderManualRestoreAMachineThatBootsAgainGetsItBackByCommand(t *testing.T) {
	pool := newPool(t)
	member := pool.Live("weekend").Dedicate().Cordon()
	pool.Apply(briefLeaseSource, manualRestore)
	member.SwitchOff()
	member.AwaitDeleted()

	rejoined := member.Rejoin()
	testbed.Contains(t, member.AwaitReason(v1alpha1.ReasonRejoined).Message, "restore "+member.Name)
	rejoined.AwaitLeaseHandedBack()
	rejoined.ExpectPlain()

	testbed.Must(t, restore(t, member))
	expectGivenBack(t, rejoined)
	testbed.Contains(t, member.AwaitReason(v1alpha1.ReasonRejoined).Message, "It was given back")
}

func TestANewMachineOfTheSameNameGetsNothingButTheLease(t *testing.T) {
	pool := newPool(t)
	old := pool.Live("w1").Dedicate().Cordon()
	pool.Apply()
	old.Destroy()
	old.AwaitDeleted()
	kept := old.AwaitLeaseKept()

	// A kubelet that starts may renew the Lease before its event or its Node is there. Another Node's cleanup draws that moment out.
	newcomer := pool.Draft("w1")
	testbed.Must(t, kubeletsim.New(bed.Clientset, newcomer.Node).RenewLease(t.Context()))
	pool.Dead("dead").AwaitDeleted()
	old.ExpectNoNode()

	newcomer.Boot()
	if lease := newcomer.AwaitLeaseHandedBack(); lease.UID != kept.UID {
		t.Error("the Lease was lost on the way")
	}
	status := old.Await("done waiting", func(s v1alpha1.NodeCleanupStatus) bool { return s.Undo == "" })
	if status.ReturnedAt != nil {
		t.Errorf("the delete counts as wrong: %s", status.Message)
	}
	testbed.Contains(t, fmt.Sprint(restore(t, old)), "is never overwritten")
	newcomer.ExpectPlain()
	if node := newcomer.AwaitReady(); node.Spec.ProviderID != pool.HCloud.ProviderID(newcomer.Machine) {
		t.Errorf("the new Node has the providerID %s", node.Spec.ProviderID)
	}
}
