package intervene

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

type caseEdit func(*retirementCase)

// newCase is a worker that has been silent for an hour under an Automatic policy, and has a record with no verdict.
func newCase(edits ...caseEdit) *retirementCase {
	silence := noon.Add(-time.Hour)
	r := &retirementCase{Snapshot: lifecycle.Snapshot{
		Now:          noon,
		Node:         &nodes.Node{Name: "w", UID: "w", BootID: "boot-1", Health: nodes.Silent, Since: silence, Transition: silence},
		Record:       &v1alpha1.NodeCleanup{},
		Access:       &lifecycle.Access{},
		Workload:     &lifecycle.Workload{},
		ClusterState: &lifecycle.ClusterState{},
		Deletions:    &lifecycle.Deletions{},
	}}
	inMode(v1alpha1.ModeAutomatic)(r)
	for _, edit := range edits {
		edit(r)
	}
	return r
}

func inMode(mode v1alpha1.Mode) caseEdit {
	return func(r *retirementCase) {
		r.Policy = policy.Resolve(&v1alpha1.NodeCleanupPolicy{Spec: v1alpha1.NodeCleanupPolicySpec{Mode: mode}}, false)
	}
}

func lastSaid(outcome existence.Outcome, doubts ...v1alpha1.Doubt) caseEdit {
	return func(r *retirementCase) {
		verdict := v1alpha1.SourceVerdict{Source: "cloud", Message: "it says so", Doubts: doubts}
		outcome.WriteTo(&verdict)
		r.Record.Status.Sources = []v1alpha1.SourceVerdict{verdict}
		r.Record.Status.Evidence = verdict.Evidence
	}
}

func heldBy(hold v1alpha1.HoldDetail) caseEdit {
	return func(r *retirementCase) { r.Record.Status.HoldDetails = []v1alpha1.HoldDetail{hold} }
}

func withVolume(r *retirementCase) { r.Workload.Attachments = []string{"data"} }

func retiredBefore(r *retirementCase) {
	r.Record.Spec.Retirement = lifecycle.NewRetirement(r.Node, "ada", "", noon)
}

var hostAnswers = v1alpha1.Doubt{Reason: v1alpha1.ReasonHostAnswers, Message: "it accepts. Approve only if you are sure"}

func printed(change Change) string {
	var page terminal.Page
	(&Report{Changes: []Change{change}}).Print(&page)
	return strings.Join(strings.Fields(page.String()), " ")
}

func TestWhatIsNotRetired(t *testing.T) {
	for want, given := range map[string]caseEdit{
		"refused: it is Ready":                  func(r *retirementCase) { r.Node.Health = nodes.Ready },
		"refused: it is deleted already":        func(r *retirementCase) { r.Node.Terminating = true },
		"refused: its kubelet renews its Lease": func(r *retirementCase) { r.leaseRenews = true },
		`refused: an agent on its machine reported the condition "KernelDeadlock" at 2030-01-01T12:00:00Z`: func(r *retirementCase) {
			r.Node.SignOfLife = &nodes.SignOfLife{Condition: "KernelDeadlock", Stamp: noon}
		},
		"refused: an agent on its machine still reports": func(r *retirementCase) { r.Record.Status.Reason = v1alpha1.ReasonAgentReporting },
		"refused: it cannot be read": func(r *retirementCase) {
			r.Record.Status = v1alpha1.NodeCleanupStatus{Reason: v1alpha1.ReasonUnreadable, Message: "it cannot be read"}
		},
		"refused: no policy selects it":                  func(r *retirementCase) { r.Policy = nil },
		"refused: cloud still saw its machine":           lastSaid(existence.Running),
		"at the last check: it says so":                  lastSaid(existence.Exists),
		"no retirement lifts OptedOut":                   func(r *retirementCase) { r.Node.OptOut.Until = noon.Add(time.Hour) },
		"no retirement lifts DryRun":                     inMode(v1alpha1.ModeDryRun),
		"no retirement lifts PolicyConflict":             func(r *retirementCase) { r.Rivals = []string{"rival"} },
		"no retirement lifts MissingPermission":          func(r *retirementCase) { r.Access.Missing = []string{"delete nodes"} },
		"held by ControlPlane no other control-plane":    func(r *retirementCase) { r.Node.ControlPlane = true },
		"held by EtcdMember etcd would lose its quorum.": heldBy(v1alpha1.HoldDetail{Name: v1alpha1.HoldEtcdMember, Why: "etcd would lose its quorum."}),
		"unchanged: ada retired the Node":                retiredBefore,
	} {
		change := newCase(given).judge()
		if got := printed(change); change.Result == Retired || !strings.Contains(got, want) {
			t.Errorf("%q is missing from: %s", want, got)
		}
	}
}

func TestWhatARetirementLiftsAndBringsAbout(t *testing.T) {
	const byForce = "Any volumes that it has will be detached by force"
	for name, test := range map[string]struct {
		given []caseEdit
		lifts string
		says  string
	}{
		"with no record":             {[]caseEdit{func(r *retirementCase) { r.Record = nil }}, "[]", byForce},
		"a machine that is off":      {[]caseEdit{lastSaid(existence.Stopped)}, "[]", byForce},
		"a Lease that has stopped":   {[]caseEdit{lastSaid(existence.Renewing)}, "[]", byForce},
		"a pause that has ended":     {[]caseEdit{heldBy(v1alpha1.HoldDetail{Name: v1alpha1.HoldDryRun})}, "[]", byForce},
		"holds that are yet to come": {[]caseEdit{withVolume, inMode(v1alpha1.ModeManual)}, "[Storage AwaitingApproval]", "Its volumes (data) will be detached by force"},
		"none on hard evidence":      {[]caseEdit{withVolume, lastSaid(existence.Absent)}, "[]", "Its volumes (data)"},
		"a doubt during the count":   {[]caseEdit{lastSaid(existence.Presumed, hostAnswers)}, "[HostAnswers]", "lifts HostAnswers it accepts. then"},
		"a budget":                   {[]caseEdit{func(r *retirementCase) { r.Refusals = &lifecycle.Evictions{Refused: []string{"db"}} }}, "[DisruptionBudget]", byForce},
		"a hold of the record's":     {[]caseEdit{heldBy(v1alpha1.HoldDetail{Name: v1alpha1.HoldRateLimited, Approvable: true})}, "[RateLimited]", byForce},
		"after an earlier outage's":  {[]caseEdit{retiredBefore, func(r *retirementCase) { r.Node.Transition = noon }}, "[]", byForce},
		"under volumes: Leave":       {[]caseEdit{func(r *retirementCase) { r.Policy.Spec.Drain.Volumes = v1alpha1.VolumesLeave }}, "[]", "will not be detached by force"},
		"with a successor":           {[]caseEdit{func(r *retirementCase) { r.hasSuccessor = true }}, "[]", "not be detached by force while its machine runs another Node"},
		"with one that a cloud sees": {[]caseEdit{lastSaid(existence.Reassigned)}, "[]", "not be detached by force while its machine runs another Node"},
		"under deleteLocalClaims": {[]caseEdit{func(r *retirementCase) {
			r.Policy.Spec.DeleteLocalClaims = &v1alpha1.DeleteLocalClaims{StorageClasses: []string{"local-path"}}
			r.Workload.LocalVolumes = []string{"data"}
		}}, "[Storage]", "local claims in local-path may be deleted"},
		"a Talos control plane": {[]caseEdit{func(r *retirementCase) {
			r.Node.ControlPlane = true
			r.Node.Talos = true
			r.Policy.Spec.EtcdMemberRemoval = &v1alpha1.EtcdMemberRemoval{}
			r.ClusterState, _ = r.ClusterState.Next(noon, []*nodes.Node{{Health: nodes.Ready, ControlPlane: true}}, nil, r.Deletions)
		}}, "[ControlPlane]", "Its etcd member will be removed"},
	} {
		change := newCase(test.given...).judge()
		got := printed(change)
		if change.Result != Retired || fmt.Sprint(v1alpha1.HoldNames(change.Lifted)) != test.lifts || !strings.Contains(got, test.says) {
			t.Errorf("%s: got %s", name, got)
		}
		if strings.Contains(got, "n approval") {
			t.Errorf("%s: advice on an approval is in: %s", name, got)
		}
	}
}

func TestARetirementDoesNoMoreThanWasShown(t *testing.T) {
	const anotherOutage = "no longer the Node, or the outage, that was shown"
	for name, test := range map[string]struct {
		meanwhile caseEdit
		want      string
	}{
		"the count has begun":  {lastSaid(existence.Presumed), "node/w retired"},
		"it is another Node":   {func(r *retirementCase) { r.Node.UID = "other" }, anotherOutage},
		"it has booted":        {func(r *retirementCase) { r.Node.BootID = "boot-2" }, anotherOutage},
		"it has failed anew":   {func(r *retirementCase) { r.Node.Transition = noon }, anotherOutage},
		"its host has spoken":  {lastSaid(existence.Presumed, hostAnswers), "come to be held by HostAnswers"},
		"its Lease is renewed": {func(r *retirementCase) { r.leaseRenews = true }, "refused: its kubelet renews"},
	} {
		change, err := newCase(test.meanwhile).confirm(newCase())
		if err != nil {
			change = failure("w", err)
		}
		if got := printed(change); !strings.Contains(got, test.want) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
