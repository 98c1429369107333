package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestOptedOutNodeIsReportedAndKept(t *testing.T) {
	pool := newPool(t)
	optOut := func(name, value string) *testbed.Member {
		return pool.Dead(name, testbed.Annotation(v1alpha1.AnnotationOptOut, value))
	}
	until := func(name, value string) *testbed.Member {
		return pool.Dead(name, testbed.Annotation(v1alpha1.AnnotationOptOutUntil, value))
	}
	empty, unreadable := optOut("empty", ""), until("unreadable", "next friday")
	switchedOff, expired := optOut("off", "FALSE"), until("expired", "2020-01-01")
	ends := time.Now().Add(12 * time.Second).Truncate(time.Second)
	expiring := until("expiring", ends.Format(time.RFC3339))
	pool.Apply()

	switchedOff.AwaitDeleted()
	expired.AwaitDeleted()
	empty.AwaitHeld(v1alpha1.HoldOptedOut)
	testbed.Contains(t, unreadable.AwaitHeld(v1alpha1.HoldOptedOut).Message, `"next friday"`)
	if status := expiring.AwaitDeleted(); status.Drain.StartedAt.Time.Before(ends) {
		t.Errorf("drained at %s, while opted out until %s", status.Drain.StartedAt, ends)
	}

	empty.EditNode(func(node *corev1.Node) { delete(node.Annotations, v1alpha1.AnnotationOptOut) })
	empty.AwaitDeleted()
}

func TestFromDryRunThroughManualToApproval(t *testing.T) {
	pool := newPool(t)
	dead, stopped := pool.Dead("dead"), pool.Dead("stopped", func(_ *corev1.Node, m *doubles.Machine) { m.State = doubles.Off })
	pool.Fleet.Put(stopped.Machine)
	pool.Apply(func(s *spec) { s.Mode = "" })

	dead.AwaitHeld(v1alpha1.HoldDryRun)
	stopped.AwaitReason(v1alpha1.ReasonMachineStopped)
	stopped.AwaitMarks(nodes.Marks{})

	pool.EditPolicy(func(p *v1alpha1.NodeCleanupPolicy) { p.Spec.Mode = v1alpha1.ModeManual })
	message := dead.AwaitHeld(v1alpha1.HoldAwaitingApproval).Message

	// An approval does not outlast a doubt. The opt-out keeps the Node until the doubt has come.
	dead.EditNode(func(node *corev1.Node) {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.AnnotationOptOut, "true")
	})
	dead.AwaitReason(v1alpha1.Reason(v1alpha1.HoldOptedOut))
	dead.Approve(v1alpha1.HoldAwaitingApproval)
	pool.Fleet.SetFault(doubles.ServerError)
	dead.AwaitReason(v1alpha1.ReasonSourceUnknown)
	dead.EditNode(func(node *corev1.Node) { delete(node.Annotations, v1alpha1.AnnotationOptOut) })
	pool.Fleet.SetFault(doubles.None)
	dead.AwaitHeld(v1alpha1.HoldAwaitingApproval)

	_, command, _ := strings.Cut(message, "(to approve: kubectl node-cleanup ")
	command, _, _ = strings.Cut(command, ")")
	testbed.Must(t, exec.CommandContext(t.Context(), bed.Binary, append(strings.Fields(command), "--kubeconfig", bed.Kubeconfig)...).Run())
	dead.AwaitDeleted()
	stopped.ExpectKept()
}

func TestTiedPoliciesKeepTheNodeAndPriorityDecides(t *testing.T) {
	pool := newPool(t)
	contested, plain := pool.Dead("contested", testbed.Label("special", pool.Name)), pool.Dead("plain")
	rival := pool.Policy(func(s *spec) {
		s.NodeSelector.MatchLabels, s.Mode = map[string]v1alpha1.LabelValue{"special": v1alpha1.LabelValue(pool.Name)}, v1alpha1.ModeAutomatic
	})
	rival.Name += "-rival"
	pool.Create(rival)
	pool.Apply()

	plain.AwaitDeleted()
	contested.AwaitHeld(v1alpha1.HoldPolicyConflict)
	_, ready := pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonPolicyConflict)
	testbed.Contains(t, ready.Message, rival.Name, contested.Name)

	pool.EditPolicy(func(p *v1alpha1.NodeCleanupPolicy) { p.Spec.Priority = 1 })
	if status := contested.AwaitDeleted(); status.Policy != pool.Name {
		t.Errorf("deleted by the policy %s", status.Policy)
	}
}

func TestNodesThatOthersOwnAreHeld(t *testing.T) {
	pool := newPool(t)
	karpenter := pool.Dead("karpenter", testbed.Label("karpenter.sh/nodepool", "default"))
	clusterAPI := pool.Dead("capi", testbed.Annotation("cluster.x-k8s.io/machine", "md-0-abc"))
	etcd := pool.Dead("etcd", testbed.Label("node-role.kubernetes.io/etcd", "true"))
	plain := pool.Dead("plain")
	pool.Apply()

	plain.AwaitDeleted()
	karpenter.AwaitHeld(v1alpha1.HoldManagedElsewhere)
	clusterAPI.AwaitHeld(v1alpha1.HoldManagedElsewhere)
	etcd.AwaitHeld(v1alpha1.HoldControlPlane)

	karpenter.Approve(v1alpha1.HoldManagedElsewhere)
	karpenter.AwaitDeleted()
	clusterAPI.ExpectKept()
	pool.EditPolicy(func(p *v1alpha1.NodeCleanupPolicy) { p.Spec.ManagedNodes = v1alpha1.Delete })
	clusterAPI.AwaitDeleted()
	etcd.ExpectKept()
}

func TestMassFailureKeepsEvenTheLastNodesBack(t *testing.T) {
	pool := newEmptyPool(t)
	var all []*testbed.Member
	for i := range 20 {
		all = append(all, pool.Live(fmt.Sprint("w", i)))
	}
	cutOff, longDead := all[:12], pool.Dead("long-dead")
	pool.Apply(func(s *spec) { s.Limits.MassFailurePercent = nil })
	longDead.AwaitDeleted()

	for _, member := range cutOff {
		member.Kubelet.Silence()
	}
	for _, member := range cutOff {
		member.AwaitReason(v1alpha1.ReasonMachineRunning)
	}
	for _, member := range cutOff {
		pool.Fleet.Remove(member.Machine.Number)
	}
	for _, member := range cutOff {
		member.AwaitHeld(v1alpha1.HoldMassFailure)
	}

	comeBack := func(members []*testbed.Member) {
		for _, member := range members {
			pool.Fleet.Put(member.Machine)
			member.Kubelet.Resume()
		}
		for _, member := range members {
			member.AwaitNoRecord()
			member.ExpectKept()
		}
	}
	comeBack(cutOff[:10])
	for _, last := range cutOff[10:] {
		last.Await("past the mass failure's end", func(s v1alpha1.NodeCleanupStatus) bool { return s.MassFailure != nil && s.MassFailure.EndedAt != nil })
	}
	alsoDead := pool.Dead("also-dead")
	alsoDead.AwaitDeleted()
	for _, last := range cutOff[10:] {
		last.AwaitHeld(v1alpha1.HoldMassFailure)
	}
	comeBack(cutOff[10:])
}

func TestPresumedNodeWithStorageOrABudgetIsHeldUntouched(t *testing.T) {
	pool := newEmptyPool(t)
	withVolume := pool.Live("volume", testbed.ProviderID(""))
	withVolume.StatefulPod()
	withVolume.Kubelet.Silence()
	guarded, plain := pool.Dead("guarded"), pool.Dead("plain")
	pod, other := guarded.Pod("guarded"), guarded.Pod("other")
	budget := guarded.Guard("budget", pod)
	pool.Apply(func(s *spec) { s.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{SilentFor: "2s"}}} })

	plain.AwaitDeleted()
	testbed.Contains(t, guarded.AwaitHeld(v1alpha1.HoldDisruptionBudget).Message, budget.Name)
	if guarded.Evicted(other) {
		t.Error("the trial of the evictions evicted a pod")
	}
	withVolume.AwaitHeld(v1alpha1.HoldStorage)

	withVolume.Approve(v1alpha1.HoldStorage)
	status := withVolume.AwaitDeleted()
	if status.Drain.VolumesReleasedAt != nil || withVolume.Attachment() == nil {
		t.Errorf("a volume was forced off a machine that is only presumed gone: %+v", status.Drain)
	}
	testbed.Contains(t, status.Message, "Left behind: the attached volume of the claim default/")
}
