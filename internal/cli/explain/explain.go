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
	f := Facts{Now: time.Now()}
	if err := f.read(ctx, c, name); err != nil {
		return nil, err
	}
	return f.Explain(name), nil
}

// Explain sums the facts up.
func (f Facts) Explain(name string) *Report {
	r := &Report{Node: name, At: f.Now.UTC().Truncate(time.Second), State: f.state(), Timeline: timeline(f)}
	if warning := f.Operator.Warning(); warning != "" {
		r.Warnings = append(r.Warnings, warning)
	}

	record := f.record()
	policies := f.Operator.Resolve(f.Policies)
	var governing *policy.Policy
	if r.State == Deleted {
		governing = policies.Named(record.Status.Policy)
	} else {
		governing, r.Rivals = policies.Governing(f.Node)
		r.OptedOut = f.Node.OptOut.Active(f.Now)
	}
	if governing != nil {
		r.Policy = governing.Name
		r.Mode = governing.Mode
		r.Paused = governing.Paused
		if warning := f.policyWarning(governing); warning != "" {
			r.Warnings = append(r.Warnings, warning)
		}
	}

	if r.State == NotReady {
		f.addForecast(r, policies)
	}
	if record == nil {
		f.withoutRecord(r, governing)
	} else {
		f.fromRecord(r, record)
	}
	if f.Node != nil && f.Node.OptOut.Unreadable != "" && record == nil {
		r.Warnings = append(r.Warnings, "The Node is opted out for good, as "+text.Sentence(f.Node.OptOut.Unreadable))
	}
	f.addLeftovers(r, governing)
	for _, message := range policy.UnreadableAmong(f.History, "") {
		if message != r.Message {
			r.Warnings = append(r.Warnings, message)
		}
	}
	return r
}

func (f Facts) state() State {
	switch {
	case f.Node == nil:
		return Deleted
	case f.Node.IsReady():
		return Ready
	default:
		return NotReady
	}
}

// record returns the record to explain: a NotReady Node's own, if any, or the newest one of a name that no Node has.
func (f Facts) record() *v1alpha1.NodeCleanup {
	switch f.state() {
	case Deleted:
		newest := slices.MaxFunc(f.History, func(a, b v1alpha1.NodeCleanup) int {
			return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
		})
		return &newest
	case NotReady:
		return kube.RecordOf(f.Node, f.History)
	default:
		return nil
	}
}

// policyWarning says what keeps the policy from its work, or is empty.
func (f Facts) policyWarning(p *policy.Policy) string {
	if p.Unreadable != "" {
		return p.UnreadableMessage()
	}
	object := f.policyObject(p.Name)
	if object == nil {
		return ""
	}
	if p.Paused {
		return policy.DescribePause(p.Name, policy.PausedSince(object.Status))
	}
	ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.Status == metav1.ConditionTrue {
		return ""
	}
	return fmt.Sprintf("The policy %s is not Ready (%s): %s", p.Name, ready.Reason, ready.Message)
}

// withoutRecord explains a Node that exists, and about which the operator has recorded nothing.
func (f Facts) withoutRecord(r *Report, p *policy.Policy) {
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
	if f.Node.IsReady() {
		r.Message = fmt.Sprintf("A Ready Node is left alone. Its sources are asked once it has been NotReady for %s.", first.NotReadyFor)
		f.explainIfDestroyed(r, p)
		return
	}

	decision := lifecycle.Decide(lifecycle.Snapshot{
		Now:          f.Now,
		Node:         f.Node,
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
	r.Next = f.nextSteps(r, &v1alpha1.NodeCleanup{})
}

// fromRecord explains a Node by its record.
func (f Facts) fromRecord(r *Report, record *v1alpha1.NodeCleanup) {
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
func (f Facts) retirement(record *v1alpha1.NodeCleanup) *v1alpha1.Retirement {
	if f.Node == nil {
		return lifecycle.WeighedRetirement(record)
	}
	return lifecycle.StandingRetirement(record, f.Node)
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
