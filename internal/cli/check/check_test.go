package check

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/credentials"
	"nodecleanup.dev/node-cleanup/internal/cli/probe"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

func results(look func(noter)) string {
	var all []Result
	look(func(result Result, _ string, _ ...any) { all = append(all, result) })
	return fmt.Sprint(all)
}

func TestWhatIsSeenHereIsSetBesideTheOperatorsReport(t *testing.T) {
	ready, failing := &metav1.Condition{Status: "True", Reason: "Ready"}, &metav1.Condition{Status: "False", Reason: "SurveyFailed"}
	for _, test := range []struct {
		name, operatorOnly string
		trust              existence.Trust
		reported           *metav1.Condition
		want               string
	}{
		{"both are content", "", existence.Trust{Asked: 2, Found: 2}, ready, "[ok ok ok]"},
		{"only this machine fails", "", existence.Trust{Asked: 2, Failure: "timeout"}, ready, "[ok warning ok]"},
		{"only the operator fails", "", existence.Trust{Asked: 2, Found: 2}, failing, "[ok ok failed]"},
		{"both fail, which is said once", "", existence.Trust{Asked: 2, Failure: "401"}, failing, "[ok failed]"},
		{"only the operator has the identity", "a pod's identity", existence.Trust{}, failing, "[ok skipped failed]"},
		{"nothing is found, and nothing proven", "", existence.Trust{Asked: 2}, nil, "[ok warning warning]"},
	} {
		pool := &probe.Pool{Policy: policy.Resolve(&v1alpha1.NodeCleanupPolicy{}, false), Bindings: []credentials.Binding{{OperatorOnly: test.operatorOnly}}}
		health := policy.Health{Policy: pool.Policy, Reach: policy.Reach{Nodes: 2}, Surveys: []policy.Survey{{Kind: "aws", Trust: test.trust}}}
		if got := results(func(note noter) { judge(note, pool, health, test.reported) }); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestOtherControllersShowUnlessAShieldRefusesThem(t *testing.T) {
	records := []v1alpha1.NodeCleanup{
		{Status: v1alpha1.NodeCleanupStatus{Reason: v1alpha1.ReasonMachineAbsent}},
		{Status: v1alpha1.NodeCleanupStatus{Reason: v1alpha1.ReasonNodeRemoved, DeletedByOther: true, Policy: "pool", NotReadySince: &metav1.MicroTime{}}},
	}
	for shield, want := range map[string]string{kube.ShieldOptedOut: "[warning warning ok]", kube.ShieldCloudControllers: "[warning ok]"} {
		others := kube.Others{Leases: []string{"cloud-controller-manager"}, Shields: []string{shield}}
		if got := results(func(note noter) { signsOfOthers(note, records, others) }); got != want {
			t.Errorf("with %s: got %s", shield, got)
		}
	}
}

func TestOnlyAKubeletWithNoNodeFailsTheCheck(t *testing.T) {
	now := time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)
	ago := func(age time.Duration) *metav1.MicroTime { return &metav1.MicroTime{Time: now.Add(-age)} }
	for name, test := range map[string]struct {
		status v1alpha1.NodeCleanupStatus
		want   string
	}{
		"after our delete":              {v1alpha1.NodeCleanupStatus{Reason: v1alpha1.ReasonMachineReturned}, "[failed]"},
		"after someone else's":          {v1alpha1.NodeCleanupStatus{Reason: v1alpha1.ReasonDeletedByOther}, "[failed]"},
		"restored today":                {v1alpha1.NodeCleanupStatus{Reason: v1alpha1.ReasonRestored, ReturnedAt: ago(time.Hour)}, "[warning]"},
		"rejoined today":                {v1alpha1.NodeCleanupStatus{Reason: v1alpha1.ReasonRejoined, ReturnedAt: ago(time.Hour)}, "[warning]"},
		"restored long ago":             {v1alpha1.NodeCleanupStatus{Reason: v1alpha1.ReasonRestored, ReturnedAt: ago(25 * time.Hour)}, "[]"},
		"a machine whose agent is gone": {v1alpha1.NodeCleanupStatus{Reason: v1alpha1.ReasonMachineRunning, DeletedByOther: true}, "[]"},
	} {
		test.status.DeletedAt = ago(30 * time.Hour)
		if got := results(func(note noter) { noteWrongDeletes(note, []v1alpha1.NodeCleanup{{Status: test.status}}, now) }); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
