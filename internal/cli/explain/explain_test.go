package explain

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func TestEachStateIsExplained(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	recorded := func(f *facts, status v1alpha1.NodeCleanupStatus) {
		f.history = []v1alpha1.NodeCleanup{{Spec: v1alpha1.NodeCleanupSpec{NodeUID: "uid"}, Status: status}}
	}
	for want, given := range map[string]func(*facts){
		"No policy selects the Node":                     func(f *facts) { f.policies = nil },
		"earliest deletion 2030-01-01T12:09:00Z (in 9m)": func(f *facts) { f.node.Since = now.Add(-time.Minute) },
		"should have a record by now":                    func(*facts) {},
		"The operator is not running":                    func(f *facts) { f.operator.Liveness = kube.Stopped },
		"all (DryRun)":                                   func(f *facts) { f.operator.DryRun = true },
		"in conflict with b": func(f *facts) {
			f.policies = append(f.policies, v1alpha1.NodeCleanupPolicy{ObjectMeta: metav1.ObjectMeta{Name: "b"}})
		},
		"not Ready (SourceBlind): wrong project": func(f *facts) {
			f.policies[0].Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: "False", Reason: "SourceBlind", Message: "wrong project"}}
		},
		"To keep it, run: kubectl annotate node n": func(f *facts) { recorded(f, v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseConfirming}) },
		"earliest deletion none, as the policy is a DryRun": func(f *facts) {
			f.policies[0].Spec.Mode = v1alpha1.ModeDryRun
			recorded(f, v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseConfirming, EarliestDeletion: &metav1.MicroTime{Time: now}})
		},
		"A write keeps failing: denied by freeze.": func(f *facts) {
			recorded(f, v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseWatching, WriteFailure: &v1alpha1.WriteFailure{Message: "denied by freeze"}})
		},
		"no longer a DryRun": func(f *facts) {
			recorded(f, v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseHeld, Holds: []v1alpha1.Hold{v1alpha1.HoldDryRun}})
		},
		"run: kubectl patch ncp all": func(f *facts) {
			f.policies[0].Spec.Mode = v1alpha1.ModeDryRun
			recorded(f, v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseHeld, Holds: []v1alpha1.Hold{v1alpha1.HoldDryRun}})
		},
		"2030-01-01T12:00:00Z (now) someone else deleted it": func(f *facts) {
			f.node = nil
			recorded(f, v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseDeleted, DeletedAt: &metav1.MicroTime{Time: now}, DeletedByOther: true})
		},
	} {
		f := facts{now: now, node: &nodes.Node{Name: "n", UID: "uid", Health: nodes.Silent, Since: now.Add(-time.Hour)}, policies: make([]v1alpha1.NodeCleanupPolicy, 1)}
		f.policies[0].Name, f.policies[0].Spec.Mode = "all", v1alpha1.ModeAutomatic
		given(&f)
		var page terminal.Page
		if f.explain("n").Print(&page); !strings.Contains(strings.Join(strings.Fields(page.String()), " "), want) {
			t.Errorf("%q is missing from:\n%s", want, page.String())
		}
	}
}
