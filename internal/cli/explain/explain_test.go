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
	recorded := func(f *Facts, status v1alpha1.NodeCleanupStatus) {
		f.History = []v1alpha1.NodeCleanup{{Spec: v1alpha1.NodeCleanupSpec{NodeName: "n", NodeUID: "uid"}, Status: status}}
	}
	for want, given := range map[string]func(*Facts){
		"No policy selects the Node":                     func(f *Facts) { f.Policies = nil },
		"earliest deletion 2030-01-01T12:09:00Z (in 9m)": func(f *Facts) { f.Node.Since = now.Add(-time.Minute) },
		"should have a record by now":                    func(*Facts) {},
		"The operator is not running":                    func(f *Facts) { f.Operator.Liveness = kube.Stopped },
		"all (DryRun)":                                   func(f *Facts) { f.Operator.DryRun = true },
		"in conflict with b": func(f *Facts) {
			f.Policies = append(f.Policies, v1alpha1.NodeCleanupPolicy{ObjectMeta: metav1.ObjectMeta{Name: "b"}})
		},
		"not Ready (SourceBlind): wrong project": func(f *Facts) {
			f.Policies[0].Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: "False", Reason: "SourceBlind", Message: "wrong project"}}
		},
		"To keep it, run: kubectl annotate node n": func(f *Facts) { recorded(f, v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseConfirming}) },
		"earliest deletion none, as the policy is a DryRun": func(f *Facts) {
			f.Policies[0].Spec.Mode = v1alpha1.ModeDryRun
			recorded(f, v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseConfirming, EarliestDeletion: &metav1.MicroTime{Time: now}})
		},
		"A write keeps failing: denied by freeze.": func(f *Facts) {
			recorded(f, v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseWatching, WriteFailure: &v1alpha1.WriteFailure{Message: "denied by freeze"}})
		},
		"no longer a DryRun": func(f *Facts) {
			recorded(f, v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseHeld, Holds: []v1alpha1.Hold{v1alpha1.HoldDryRun}})
		},
		"run: kubectl patch ncp all": func(f *Facts) {
			f.Policies[0].Spec.Mode = v1alpha1.ModeDryRun
			recorded(f, v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseHeld, Holds: []v1alpha1.Hold{v1alpha1.HoldDryRun}})
		},
		"2030-01-01T12:00:00Z (now) someone else deleted it": func(f *Facts) {
			f.Node = nil
			recorded(f, v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseDeleted, DeletedAt: &metav1.MicroTime{Time: now}, DeletedByOther: true})
		},
	} {
		f := Facts{Now: now, Node: &nodes.Node{Name: "n", UID: "uid", Health: nodes.Silent, Since: now.Add(-time.Hour)}, Policies: make([]v1alpha1.NodeCleanupPolicy, 1)}
		f.Policies[0].Name, f.Policies[0].Spec.Mode = "all", v1alpha1.ModeAutomatic
		f.Policies[0].Spec.Sources = []v1alpha1.Source{{HCloud: &v1alpha1.HCloudSource{}}}
		given(&f)
		var page terminal.Page
		if f.Explain("n").Print(&page); !strings.Contains(strings.Join(strings.Fields(page.String()), " "), want) {
			t.Errorf("%q is missing from:\n%s", want, page.String())
		}
	}
}
