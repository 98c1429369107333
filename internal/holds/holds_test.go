package holds

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// The message comes from the state machine itself, so a change in its layout shows here.
func TestHoldsAreReadFromTheStateMachinesOwnMessage(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	ago := func(d time.Duration) *metav1.MicroTime { return &metav1.MicroTime{Time: now.Add(-d)} }
	p := policy.Resolve(&v1alpha1.NodeCleanupPolicy{Spec: v1alpha1.NodeCleanupPolicySpec{Mode: v1alpha1.ModeManual}}, false)
	node := &nodes.Node{Name: "n", Health: nodes.Silent, Since: ago(time.Hour).Time, ControlPlane: true, OptOut: nodes.OptOut{Always: true}}
	misleading := `gone. OptedOut: no. To approve, run: "ControlPlane"`
	decision := lifecycle.Decide(lifecycle.Snapshot{
		Now: now, Node: node, Policy: p, Census: &lifecycle.Census{}, Ledger: &lifecycle.Ledger{}, Lease: &nodes.Lease{}, Access: &lifecycle.Access{},
		Record: &v1alpha1.NodeCleanup{Status: v1alpha1.NodeCleanupStatus{
			Phase: v1alpha1.PhaseConfirming, Confirmations: 3, Basis: lifecycle.BasisOf(node, p.SourcesDigest),
			NotReadySince: ago(time.Hour), FirstGoneAt: ago(6 * time.Minute), LastGoneAt: ago(time.Minute),
		}},
		Answer: &existence.Answer{At: now, Done: now, Sources: []v1alpha1.SourceVerdict{{Verdict: v1alpha1.VerdictGone, Evidence: v1alpha1.EvidenceAbsent, Message: misleading}}},
	})
	want := []Hold{
		{v1alpha1.HoldOptedOut, "the Node is opted out; to end that, run: kubectl annotate node n nodecleanup.dev/opt-out-", false},
		{v1alpha1.HoldControlPlane, "no other control-plane Node is Ready; this lifts when one is.", false},
		{v1alpha1.HoldAwaitingApproval, "the policy has mode: Manual.", true},
	}
	if difference := cmp.Diff(want, Of(decision.Status)); difference != "" {
		t.Error(difference)
	}
}
