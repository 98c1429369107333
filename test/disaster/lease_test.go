package disaster

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// expectHandedBack checks that the member's present Node has the very Lease that was there before.
func expectHandedBack(t *testing.T, member *testbed.Member, before *coordinationv1.Lease) {
	t.Helper()
	if lease := member.AwaitLeaseHandedBack(); lease.UID != before.UID {
		t.Errorf("the Lease of %s was lost, and its kubelet has made another", member.Name)
	}
}

func TestKilledAfterEachWriteOfAWrongDeleteAndItsUndoingItLosesNoLeaseAndLeavesNoneBehind(t *testing.T) {
	pool := newPool(t)
	ranOn := pool.Live("ran-on").Dedicate()
	rebooted := pool.Live("rebooted").Dedicate()
	// A third Node of the same policy would make a mass failure.
	other := pool.NewPool(t)
	removed := other.Live("removed-by-another").Dedicate()
	pool.Apply(slowWindow)
	other.Apply(func(s *spec) { s.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{}}} })
	ranOnLease := ranOn.AwaitLeaseHandedBack()
	rebootedLease := rebooted.AwaitLeaseHandedBack()
	members := []*testbed.Member{ranOn, rebooted, removed}
	for _, member := range members {
		member.Destroy()
	}
	for _, member := range members {
		member.AwaitNode("NotReady", func(node *corev1.Node) bool { return !nodes.From(node).IsReady() })
	}
	operator := startPhoenix(t, pool.Bed)

	ranOn.AwaitDeleted()
	rebooted.AwaitDeleted()
	ranOn.Kubelet.Resume()
	rebooted.Rejoin()
	ranOn.AwaitPhase(v1alpha1.PhaseRestored)
	rebooted.AwaitReason(v1alpha1.ReasonRejoined)
	expectHandedBack(t, ranOn, ranOnLease)
	expectHandedBack(t, rebooted, rebootedLease)

	// A delete that the operator did not see happen may be a person's, and is undone only on command.
	removed.AwaitReason(v1alpha1.ReasonAwaitingTimeout)
	operator.liveUntilRecorded(t, removed, v1alpha1.PhaseDeleted)
	testbed.Must(t, pool.Client.Delete(t.Context(), removed.Node))
	removed.AwaitLeaseKept()
	removed.Kubelet.Resume()
	removed.AwaitPhase(v1alpha1.PhaseRestored)
	removed.AwaitLeaseHandedBack()

	for _, member := range members {
		member.AwaitReady()
		member.ExpectDedicated()
	}
	operator.expect(t, 2, http.MethodPost, "/nodes")
	operator.expect(t, 2, http.MethodPatch, "/leases/"+ranOn.Name)    // Keeping it, and handing it back.
	operator.expect(t, 2, http.MethodPatch, "/leases/"+rebooted.Name) // The same.
	operator.expect(t, 2, http.MethodPatch, "/nodes/"+rebooted.Name)  // The cordon, and giving back.
}

func TestMachinesThatReturnWhileTheOperatorIsDownKeepTheirLeases(t *testing.T) {
	pool := newPool(t)
	ranOn := pool.Live("ran-on").Dedicate()
	rebooted := pool.Live("rebooted").Dedicate()
	// This one is back between the keeping of its Lease and the delete. It makes its source blind, so it has a pool of its own.
	other := pool.NewPool(t)
	other.Live("witness")
	spared := other.Live("spared")
	deny(t, other, "nodes", "DELETE", fmt.Sprintf("request.name == %q", spared.Name))
	pool.Apply()
	other.Apply()
	operator := pool.Run(t)
	members := []*testbed.Member{ranOn, rebooted, spared}
	for _, member := range members {
		member.Destroy()
	}
	ranOn.AwaitDeleted()
	rebooted.AwaitDeleted()
	var leases []*coordinationv1.Lease
	for _, member := range members {
		leases = append(leases, member.AwaitLeaseKept())
	}
	operator.Kill()

	down := time.Now()
	ranOn.Kubelet.Resume()
	rebooted.Rejoin()
	spared.Kubelet.Resume()
	ranOn.AwaitRenewalAfter(down)
	spared.AwaitReady()
	requests := newWatchBreaker(t, pool.Bed)
	pool.RunAs(t, requests.Config, "--leader-elect")

	ranOn.AwaitPhase(v1alpha1.PhaseRestored)
	rebooted.AwaitReason(v1alpha1.ReasonRejoined)
	spared.AwaitNoRecord()
	spared.ExpectKept()
	for i, member := range members {
		member.AwaitReady()
		expectHandedBack(t, member, leases[i])
	}
	ranOn.ExpectDedicated()
	rebooted.ExpectDedicated()

	// The heartbeats of Ready Nodes must never reach the operator.
	const keptOnly = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases " + v1alpha1.LabelKeptFor
	if watches := requests.watchesOf("leases"); !slices.Equal(watches, []string{keptOnly}) {
		t.Errorf("the operator has watched %q", watches)
	}
}

func TestAPrunedRecordTakesItsLeaseAlongUnlessANodeHasThatName(t *testing.T) {
	pool := newPool(t)
	gone := pool.Dead("gone")
	replaced := pool.Dead("replaced")
	pool.Apply()
	operator := pool.Run(t)
	model := gone.AwaitDeleted()
	replaced.AwaitDeleted()
	gone.AwaitLeaseKept()
	kept := replaced.AwaitLeaseKept()
	operator.Kill()

	// The newcomer's kubelet renews a Lease that only the old Node's record owns.
	newcomer := pool.Live("replaced")
	newest := pool.Draft("newest")
	newest.Node.UID = uuid.NewUUID()
	storeDeleted(t, newest, model, 0)
	pool.Run(t, "--max-records=1")

	replaced.AwaitNoRecord()
	gone.AwaitNoRecord()
	gone.AwaitNoLease()
	expectHandedBack(t, newcomer, kept)
	newest.AwaitLeaseKept()
}

func TestWithoutTheRightsForItAWrongDeleteIsNotRiskedOrNotUndone(t *testing.T) {
	pool := newPool(t)
	testbed.Must(t, pool.WithdrawKeptLeases(t.Context()))
	absent := pool.Live("absent").Dedicate()
	underLease := pool.NewPool(t)
	presumed := underLease.Dead("presumed")
	pool.Apply()
	underLease.Apply(func(s *spec) { s.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{}}} })
	pool.Run(t)
	absent.Destroy()

	absent.AwaitDeleted()
	absent.AwaitNoLease()
	testbed.Contains(t, presumed.AwaitHeld(v1alpha1.HoldMissingPermission).Message, "only presumed gone", "patch leases")
	_, ready := underLease.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonMissingPermission)
	for _, said := range []string{ready.Message, command(t, pool.Bed, "check")} {
		testbed.Contains(t, said, "a wrong delete goes unseen", "patch leases", "in kube-node-lease")
	}

	// With the rights for Leases back, the Lease that was lost is made anew.
	_, err := pool.Install(t.Context())
	testbed.Must(t, err)
	testbed.Must(t, pool.WithdrawRestores(t.Context()))
	presumed.AwaitDeleted()
	absent.AwaitLeaseKept()
	absent.Kubelet.Resume()
	absent.Await("refused for want of the right", func(s v1alpha1.NodeCleanupStatus) bool {
		return s.Reason == v1alpha1.ReasonMachineReturned && strings.Contains(s.Message, "creating Nodes is not allowed")
	})
	testbed.Contains(t, command(t, pool.Bed, "check"), "restore: Automatic needs the right to create nodes")

	testbed.Must(t, pool.AllowRestores(t.Context()))
	absent.AwaitReady()
	absent.ExpectDedicated()
}
