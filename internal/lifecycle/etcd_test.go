package lifecycle

import (
	"slices"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

func TestEtcdMemberIsRemovedOnlyBeyondDoubtAndBeforeTheDelete(t *testing.T) {
	const member, planes = v1alpha1.HoldEtcdMember, v1alpha1.HoldControlPlane
	absent, presumed := existence.Gone(v1alpha1.EvidenceAbsent, ""), existence.Gone(v1alpha1.EvidencePresumed, "")
	poweredOff := existence.Finding{Verdict: v1alpha1.VerdictGone, Evidence: v1alpha1.EvidenceAbsent, Reason: v1alpha1.ReasonMachinePoweredOff}
	for name, test := range map[string]struct {
		finding  existence.Finding
		etcd     EtcdMember
		recorded string
		approved []v1alpha1.Hold
		probing  time.Duration
		action   Action
		holds    []v1alpha1.Hold
	}{
		"absent":                    {finding: absent, etcd: EtcdMember{ID: "a"}, action: ActionRemoveEtcdMember},
		"after a slow probe":        {finding: absent, etcd: EtcdMember{ID: "a"}, probing: 45 * time.Second, action: ActionRemoveEtcdMember},
		"already left":              {finding: absent, recorded: "a", action: ActionDelete},
		"left, on an old answer":    {finding: absent, recorded: "a", probing: 45 * time.Second},
		"another than was recorded": {finding: absent, etcd: EtcdMember{ID: "b"}, recorded: "a"},
		"it answers":                {finding: absent, etcd: EtcdMember{ID: "a", Blocked: "it answers"}, approved: []v1alpha1.Hold{member}, holds: []v1alpha1.Hold{member}},
		"only powered off":          {finding: poweredOff, etcd: EtcdMember{ID: "a"}, holds: []v1alpha1.Hold{member}},
		"presumed":                  {finding: presumed, etcd: EtcdMember{ID: "a"}, approved: []v1alpha1.Hold{planes}, holds: []v1alpha1.Hold{member}},
		"presumed and approved":     {finding: presumed, etcd: EtcdMember{ID: "a"}, approved: []v1alpha1.Hold{planes, member}, action: ActionRemoveEtcdMember},
	} {
		t.Run(name, func(t *testing.T) {
			now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
			p := policy.Resolve(&v1alpha1.NodeCleanupPolicy{Spec: v1alpha1.NodeCleanupPolicySpec{
				Mode: v1alpha1.ModeAutomatic, ControlPlane: v1alpha1.Delete, EtcdMemberRemoval: &v1alpha1.EtcdMemberRemoval{},
			}}, false)
			node := &nodes.Node{Name: "cp", Health: nodes.Silent, Since: now.Add(-time.Hour), ControlPlane: true, Talos: true, Cordoned: true}
			verdicts := []v1alpha1.SourceVerdict{{Verdict: test.finding.Verdict, Evidence: test.finding.Evidence, Reason: test.finding.Reason}}
			record := &v1alpha1.NodeCleanup{Spec: v1alpha1.NodeCleanupSpec{ApprovedHolds: test.approved}, Status: v1alpha1.NodeCleanupStatus{
				Phase: v1alpha1.PhaseDraining, Confirmations: 3, Basis: BasisOf(node, p.SourcesDigest), Sources: verdicts,
				NotReadySince: stamp(node.Since), FirstGoneAt: stamp(now.Add(-5 * time.Minute)), LastGoneAt: stamp(now),
				Drain: &v1alpha1.DrainStatus{EvictedAt: stamp(now), EtcdMember: test.recorded},
			}}
			decision := Decide(Snapshot{
				Now: now.Add(test.probing), Node: node, Policy: p, Record: record, Census: &Census{readyControlPlanes: 2}, Ledger: &Ledger{},
				Answer: &existence.Answer{At: now, Done: now, Direct: true, Sources: verdicts}, Lease: &nodes.Lease{}, Workload: &Workload{}, Etcd: &test.etcd,
			})
			if decision.Action != test.action || !slices.Equal(decision.Status.Holds, test.holds) {
				t.Errorf("got action %d and %v: %s", decision.Action, decision.Status.Holds, decision.Status.Message)
			}
			if decision.Action == ActionRemoveEtcdMember && decision.Status.Drain.EtcdMember != test.etcd.ID {
				t.Error("the member is not recorded before its removal")
			}
		})
	}
}
