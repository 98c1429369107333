// Package explain says why a Node is still here, or why it went. The package goes by the operator's record, and asks no source.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Node explains the Node that has that name, or else the last one that had it.
func Node(ctx context.Context, c *kube.Client, name string) (*Report, error) {
	f := facts{now: time.Now()}
	if err := f.read(ctx, c, name); err != nil {
		return nil, err
	}
	return f.explain(name), nil
}

func (f facts) explain(name string) *Report {
	r := &Report{Node: name, At: f.now.UTC().Truncate(time.Second), State: f.state(), Timeline: timeline(f)}
	if warning := f.operator.Warning(); warning != "" {
		r.Warnings = append(r.Warnings, warning)
	}

	record := f.record()
	policies := f.operator.Resolve(f.policies)
	var governing *policy.Policy
	if r.State == Deleted {
		governing = policies.Named(record.Status.Policy)
	} else {
		governing, r.Rivals = policies.Governing(f.node)
		r.OptedOut = f.node.OptOut.Active(f.now)
	}
	if governing != nil {
		r.Policy = governing.Name
		r.Mode = governing.Mode
		if warning := f.policyWarning(governing); warning != "" {
			r.Warnings = append(r.Warnings, warning)
		}
	}

	if record == nil {
		f.withoutRecord(r, governing)
	} else {
		f.fromRecord(r, record)
	}
	f.addLeftovers(r, governing)
	for _, message := range policy.UnreadableAmong(f.history, "") {
		if message != r.Message {
			r.Warnings = append(r.Warnings, message)
		}
	}
	return r
}

func (f facts) state() State {
	switch {
	case f.node == nil:
		return Deleted
	case f.node.IsReady():
		return Ready
	default:
		return NotReady
	}
}

// record returns the record to explain: a NotReady Node's own, if any, or the newest one of a name that no Node has.
func (f facts) record() *v1alpha1.NodeCleanup {
	switch f.state() {
	case Deleted:
		newest := slices.MaxFunc(f.history, func(a, b v1alpha1.NodeCleanup) int {
			return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
		})
		return &newest
	case NotReady:
		return kube.RecordOf(f.node, f.history)
	default:
		return nil
	}
}

// policyWarning says what keeps the policy from its work, or is empty.
func (f facts) policyWarning(p *policy.Policy) string {
	if p.Unreadable != "" {
		return p.UnreadableMessage()
	}
	object := f.policyObject(p.Name)
	if object == nil {
		return ""
	}
	ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.Status == metav1.ConditionTrue {
		return ""
	}
	return fmt.Sprintf("The policy %s is not Ready (%s): %s", p.Name, ready.Reason, ready.Message)
}

// withoutRecord explains a Node that exists, and about which the operator has recorded nothing.
func (f facts) withoutRecord(r *Report, p *policy.Policy) {
	if p == nil {
		r.Message = "No policy selects the Node, so it is never deleted."
		r.Next = []Step{{Purpose: "To see what a policy would do", Command: "kubectl node-cleanup plan -f policy.yaml"}}
		return
	}
	// With a fast track, the first check comes by the fast track's times.
	first := p.Spec.FastTrack
	if first == nil {
		first = &v1alpha1.FastTrack{NotReadyFor: p.Spec.NotReadyFor, GraceWindow: p.Spec.GraceWindow}
	}
	if f.node.IsReady() {
		r.Message = fmt.Sprintf("A Ready Node is left alone. Its sources are asked once it has been NotReady for %s.", first.NotReadyFor)
		f.explainIfDestroyed(r, p)
		return
	}

	decision := lifecycle.Decide(lifecycle.Snapshot{
		Now:          f.now,
		Node:         f.node,
		Policy:       p,
		ClusterState: &lifecycle.ClusterState{},
		Deletions:    &lifecycle.Deletions{},
	})
	if decision.Status != nil {
		r.Message = "The Node should have a record by now, and has none. The operator may be down."
		r.Next = []Step{{Purpose: "To find out", Command: "kubectl node-cleanup check"}}
		return
	}
	r.Message = fmt.Sprintf("Its sources are first asked at %s, when it has been NotReady for %s.", text.Time(decision.WakeAt), first.NotReadyFor)
	if p.Mode == v1alpha1.ModeAutomatic && !r.OptedOut && len(r.Rivals) == 0 {
		r.EarliestDeletion = decision.WakeAt.Add(first.GraceWindow.Value()).UTC()
	}
}

// fromRecord explains a Node by its record.
func (f facts) fromRecord(r *Report, record *v1alpha1.NodeCleanup) {
	status := &record.Status
	r.Record = record.Name
	r.Policy = cmp.Or(r.Policy, status.Policy)
	r.Phase = status.Phase
	r.Reason = status.Reason
	r.Message = status.Message
	if status.Message == "" {
		// The retire command has created the record.
		r.Message = "The operator has yet to look at the record."
	}
	r.Confirmed = status.Confirmed
	r.Sources = status.Sources
	r.Holds = status.HoldDetails
	r.Approved = record.Spec.ApprovedHolds
	r.Retirement = f.retirement(record)
	r.LeftBehind = status.LeftBehind

	// While the verdicts are counted, the record gives these times even under a DryRun, where they never come.
	if r.Mode != v1alpha1.ModeDryRun {
		r.EarliestFailover = wholeSeconds(status.EarliestFailover)
		r.EarliestDeletion = wholeSeconds(status.EarliestDeletion)
	}

	if warning := failureWarning(status); warning != "" {
		r.Warnings = append(r.Warnings, warning)
	}
	// The mode is empty if no policy governs the Node any more.
	policyActs := r.Mode != "" && r.Mode != v1alpha1.ModeDryRun
	if policyActs && slices.Contains(status.Holds, v1alpha1.HoldDryRun) {
		r.Warnings = append(r.Warnings, "The policy is no longer a DryRun. The record follows once the sources have been asked again.")
	}
	r.Next = f.nextSteps(r, record)
}

// retirement returns the retirement that counts for the Node, or on which it was deleted.
func (f facts) retirement(record *v1alpha1.NodeCleanup) *v1alpha1.Retirement {
	if f.node == nil {
		return lifecycle.WeighedRetirement(record)
	}
	return lifecycle.StandingRetirement(record, f.node)
}

// wholeSeconds returns the time in UTC, or zero for nil.
func wholeSeconds(at *metav1.MicroTime) time.Time {
	if at == nil {
		return time.Time{}
	}
	return at.UTC().Truncate(time.Second)
}

// failureWarning reports a request that keeps failing, unless the record's own message is about that already.
func failureWarning(status *v1alpha1.NodeCleanupStatus) string {
	failure := status.WriteFailure
	if failure == nil || status.Reason == failure.Write.Reason() {
		return ""
	}
	what := "A write"
	if failure.Write == v1alpha1.WriteRead {
		what = "A read"
	}
	return what + " keeps failing: " + text.Sentence(failure.Message)
}
