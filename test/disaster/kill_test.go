package disaster

import (
	"context"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles/talosdouble"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// slowWindow leaves time for many restarts between two checks.
func slowWindow(s *spec) { s.Confirmations, s.GraceWindow, s.Drain.Timeout = 2, "12s", "1h" }

func TestKilledAfterEachKindOfWriteItResumesAndDoesNothingTwice(t *testing.T) {
	pool := newPool(t)
	// A Node that returns while the cloud denies it makes its source blind, so it has a pool of its own.
	other := pool.NewPool(t)
	other.Live("witness")
	destroyed, returning := pool.Live("destroyed"), other.Live("returning")
	destroyed.StatefulPod()
	returning.Guard("budget", returning.Pod("app"))
	for _, member := range []*testbed.Member{destroyed, returning} {
		member.Apply(slowWindow, func(s *spec) { s.Mode = v1alpha1.ModeManual })
		member.Destroy()
		member.AwaitNode("NotReady", func(node *corev1.Node) bool { return !nodes.From(node).IsReady() })
	}
	operator := startPhoenix(t, pool.Bed)

	for _, member := range []*testbed.Member{destroyed, returning} {
		member.AwaitHeld(v1alpha1.HoldAwaitingApproval)
		member.Approve(v1alpha1.HoldAwaitingApproval)
	}
	returning.AwaitMarks(nodes.Marks{Cordon: true})
	returning.Kubelet.Resume()
	returning.AwaitNoRecord()
	returning.AwaitMarks(nodes.Marks{})

	destroyed.AwaitDeleted()
	if destroyed.Attachment() != nil {
		t.Error("the volume was not released")
	}
	pool.Fleet.Put(destroyed.Machine)
	destroyed.Kubelet.Resume()
	destroyed.AwaitPhase(v1alpha1.PhaseRestored)
	destroyed.AwaitReady()

	// The verdict that the other Node refuted is remembered, many restarts later.
	returning.Kubelet.Silence()
	returning.AwaitReason(v1alpha1.ReasonVerdictRefuted)
	returning.ExpectKept()

	operator.expect(t, 2, http.MethodPatch, "/nodes/"+destroyed.Name) // The cordon, and the taint.
	operator.expect(t, 1, http.MethodPost, destroyed.Name+"-db-0/eviction")
	operator.expect(t, 1, http.MethodDelete, "/nodes/"+destroyed.Name)
	operator.expect(t, 1, http.MethodPost, "/nodes")
	operator.expect(t, 2, http.MethodPatch, "/nodes/"+returning.Name) // The cordon, and its undoing.
	operator.expect(t, 0, http.MethodDelete, "/nodes/"+returning.Name)
	operator.expect(t, 1, http.MethodPost, "/configmaps")
	if operator.repeats(kube.MemoryName) {
		t.Error("the memory was written with nothing new in it")
	}
}

// TestControlPlanesGoOneAtATimeWithTheirEtcdMembers has a real three-member etcd behind the Talos double.
// One member is destroyed. Another hands over: it leaves etcd, runs on for a while, and is destroyed later.
func TestControlPlanesGoOneAtATimeWithTheirEtcdMembers(t *testing.T) {
	pool := newPool(t)
	talos, _ := pool.StartTalos()
	var planes []*testbed.Member
	for _, name := range []string{"new", "old", "destroyed"} {
		member := pool.Live(name, testbed.Talos, testbed.ControlPlane)
		talos.Add(member.AsTalos())
		planes = append(planes, member)
	}
	successor, old, destroyed := planes[0], planes[1], planes[2]
	etcd, err := talos.StartEtcd(t.Context(), pool.Bin+"/etcd")
	testbed.Must(t, err)
	before, err := etcd.Members(t.Context())
	testbed.Must(t, err)
	pool.SetSecret("talos-admin", map[string][]byte{"config": talos.Talosconfig(talosdouble.Admin)})
	pool.Apply(slowWindow, func(s *spec) {
		s.ControlPlane, s.EtcdMemberRemoval = v1alpha1.Delete, &v1alpha1.EtcdMemberRemoval{SecretRef: v1alpha1.SecretRef{Name: "talos-admin"}}
	})

	operator, killedBefore := startPhoenix(t, pool.Bed), false
	etcd.OnRemoval(func(ctx context.Context) {
		if !killedBefore {
			killedBefore = true
			operator.kill()
			<-ctx.Done()
		}
	}, func(context.Context) { operator.kill() })

	// The cloud says gone while the member still answers.
	destroyed.Destroy()
	destroyed.AwaitHeld(v1alpha1.HoldEtcdMember)
	destroyed.Approve(v1alpha1.HoldEtcdMember)
	etcd.Kill(destroyed.Name)
	talos.Remove(destroyed.Name)
	if status := destroyed.AwaitDeleted(); status.Drain.EtcdMember != before[destroyed.Name] {
		t.Errorf("recorded the member %q, want %q", status.Drain.EtcdMember, before[destroyed.Name])
	}

	testbed.Eventually(t, func() error { return etcd.Leave(t.Context(), old.Name) })
	old.Kubelet.Silence()
	old.AwaitReason(v1alpha1.ReasonMachineRunning)
	old.ExpectKept()
	old.Destroy()
	talos.Remove(old.Name)
	old.AwaitDeleted()

	after, err := etcd.Members(t.Context())
	if err != nil || len(after) != 1 || after[successor.Name] != before[successor.Name] || etcd.Removals() != 1 || !killedBefore {
		t.Errorf("after %d removals the members are %v (%v)", etcd.Removals(), after, err)
	}
	for _, member := range []*testbed.Member{old, destroyed} {
		operator.expect(t, 1, http.MethodPatch, "/nodes/"+member.Name)
		operator.expect(t, 1, http.MethodDelete, "/nodes/"+member.Name)
	}
	successor.AwaitNode("untouched", func(node *corev1.Node) bool { return !node.Spec.Unschedulable })
}
