// Package explain says why a Node is still here, or why it went. It goes by the operator's record, and asks no source.
package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// facts are all that the cluster knows of a name.
type facts struct {
	now time.Time
	// node is nil if there is none.
	node     *nodes.Node
	history  []v1alpha1.NodeCleanup
	policies []v1alpha1.NodeCleanupPolicy
	operator kube.Operator
	events   []corev1.Event
	// The rest is read for a Ready Node only. memory is nil if the user may not read it.
	cluster  []*nodes.Node
	memory   *existence.Memory
	workload *lifecycle.Workload
}

// Node explains the Node that has that name, or else the last one that had it.
func Node(ctx context.Context, c *kube.Client, name string) (report *Report, err error) {
	f := facts{now: time.Now()}
	if f.history, err = c.History(ctx, name); errors.Is(err, kube.ErrNotInstalled) {
		return nil, fmt.Errorf("%w; to see what it would do, run: kubectl node-cleanup plan", err)
	} else if err != nil {
		return nil, err
	}
	if f.node, err = c.ReadNode(ctx, name); err != nil {
		return nil, err
	}
	if f.node == nil && len(f.history) == 0 {
		return nil, fmt.Errorf("there is no Node named %s, and no record of one; to list the records, run: kubectl get nc", name)
	}
	if f.policies, err = c.ListPolicies(ctx); err != nil {
		return nil, err
	}
	if f.operator, err = c.Operator(ctx); err != nil {
		return nil, err
	}
	if f.events, err = c.NodeEvents(ctx, "involvedObject.name", name); err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("listing the events: %w", err)
	}
	if f.node != nil && f.node.IsReady() {
		if err := f.readAboutReadyNode(ctx, c); err != nil {
			return nil, err
		}
	}
	return f.explain(name), nil
}

func (f facts) explain(name string) *Report {
	r := &Report{Node: name, At: f.now.UTC().Truncate(time.Second), Timeline: timeline(f)}
	if warning := f.operator.Warning(); warning != "" {
		r.Warnings = append(r.Warnings, warning)
	}
	policies := f.operator.Resolve(f.policies)
	var governing *policy.Policy
	var record *v1alpha1.NodeCleanup
	if f.node == nil {
		newest := slices.MaxFunc(f.history, func(a, b v1alpha1.NodeCleanup) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		record, r.State = &newest, Deleted
		governing = policies.Named(record.Status.Policy)
	} else {
		record, r.State = kube.RecordOf(f.node, f.history), NotReady
		governing, r.Rivals = policies.Governing(f.node)
		if r.OptedOut = f.node.OptOut.Active(f.now); f.node.IsReady() {
			record, r.State = nil, Ready
		}
	}
	if governing != nil {
		r.Policy, r.Mode = governing.Name, governing.Mode
		r.Warnings = append(r.Warnings, f.policyTrouble(governing)...)
	}
	if record == nil {
		f.withoutRecord(r, governing)
	} else {
		f.fromRecord(r, record)
	}
	for _, message := range policy.UnreadableAmong(f.history, "") {
		if message != r.Message {
			r.Warnings = append(r.Warnings, message)
		}
	}
	return r
}

func (f facts) policyTrouble(p *policy.Policy) []string {
	if p.Unreadable != "" {
		return []string{p.UnreadableMessage()}
	}
	name := p.Name
	for _, object := range f.policies {
		if ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady); object.Name == name && ready != nil && ready.Status != "True" {
			return []string{fmt.Sprintf("The policy %s is not Ready (%s): %s", name, ready.Reason, ready.Message)}
		}
	}
	return nil
}

func (f facts) withoutRecord(r *Report, p *policy.Policy) {
	decision := lifecycle.Decide(lifecycle.Snapshot{Now: f.now, Node: f.node, Policy: p, ClusterState: &lifecycle.ClusterState{}, Deletions: &lifecycle.Deletions{}})
	var first *v1alpha1.FastTrack
	if p != nil {
		first = cmp.Or(p.Spec.FastTrack, &v1alpha1.FastTrack{NotReadyFor: p.Spec.NotReadyFor, GraceWindow: p.Spec.GraceWindow})
	}
	switch {
	case p == nil:
		r.Message = "No policy selects the Node, so it is never deleted."
		r.Next = []Step{{"To see what a policy would do", "kubectl node-cleanup plan -f policy.yaml"}}
	case f.node.IsReady():
		r.Message = fmt.Sprintf("A Ready Node is left alone. Its sources are asked once it has been NotReady for %s.", first.NotReadyFor)
		f.ifItDied(r, p)
	case decision.Status == nil:
		r.Message = fmt.Sprintf("Its sources are first asked at %s, when it has been NotReady for %s.", text.Time(decision.WakeAt), first.NotReadyFor)
		if p.Mode == v1alpha1.ModeAutomatic && !r.OptedOut && len(r.Rivals) == 0 {
			r.EarliestDeletion = decision.WakeAt.Add(first.GraceWindow.Value()).UTC()
		}
	default:
		r.Message = "The Node should have a record by now, and has none. The operator may be down."
		r.Next = []Step{{"To find out", "kubectl node-cleanup check"}}
	}
}

func (f facts) fromRecord(r *Report, record *v1alpha1.NodeCleanup) {
	status := &record.Status
	r.Record, r.Policy = record.Name, cmp.Or(r.Policy, status.Policy)
	r.Phase, r.Reason, r.Message, r.Confirmed = status.Phase, status.Reason, status.Message, status.Confirmed
	r.Sources, r.Holds, r.Approved, r.LeftBehind = status.Sources, status.HoldDetails, record.Spec.ApprovedHolds, status.LeftBehind
	if failure := status.WriteFailure; failure != nil && status.Reason != failure.Write.Reason() {
		what := "A write"
		if failure.Write == v1alpha1.WriteRead {
			what = "A read"
		}
		r.Warnings = append(r.Warnings, what+" keeps failing: "+text.Sentence(failure.Message))
	}
	// While it counts, the record gives a time even under a DryRun.
	mayGo := r.Mode != v1alpha1.ModeDryRun
	if status.EarliestFailover != nil && mayGo {
		r.EarliestFailover = status.EarliestFailover.UTC().Truncate(time.Second)
	}
	if status.EarliestDeletion != nil && mayGo {
		r.EarliestDeletion = status.EarliestDeletion.UTC().Truncate(time.Second)
	}

	if mayGo && r.Mode != "" && slices.Contains(status.Holds, v1alpha1.HoldDryRun) {
		r.Warnings = append(r.Warnings, "The policy is no longer a DryRun. The record follows once the sources have been asked again.")
	}

	next := func(purpose, format string, args ...any) {
		r.Next = append(r.Next, Step{purpose, fmt.Sprintf(format, args...)})
	}
	approvable := slices.DeleteFunc(slices.Clone(r.Holds), func(hold v1alpha1.HoldDetail) bool { return !hold.Approvable })
	for _, object := range f.policies {
		if object.Name == r.Policy && object.Spec.Mode == v1alpha1.ModeDryRun && slices.Contains(status.Holds, v1alpha1.HoldDryRun) {
			r.Next = append(r.Next, leaveDryRun(object))
		}
	}
	switch {
	case f.node == nil:
		if _, err := lifecycle.NodeToRestore(record, f.history, f.now, false); err == nil && status.DeletedAt != nil && status.Evidence != v1alpha1.EvidenceTerminated {
			next("If its machine still runs", "kubectl node-cleanup restore %s", r.Node)
		}
	case len(approvable) > 0 && len(approvable) == len(r.Holds):
		next("To approve it", "kubectl node-cleanup approve %s", r.Node)
	case status.Phase == v1alpha1.PhaseFailedOver:
		next("To take the taint off while the machine is off", "kubectl annotate node %s --overwrite %s=true", r.Node, v1alpha1.AnnotationOptOut)
	case mayGo && !r.OptedOut && (status.Phase == v1alpha1.PhaseConfirming || status.Phase == v1alpha1.PhaseDraining):
		next("To keep it", "kubectl annotate node %s --overwrite %s=true", r.Node, v1alpha1.AnnotationOptOut)
	}
}

// leaveDryRun goes through Helm for a policy from the chart, since a patch would make the next upgrade conflict.
func leaveDryRun(object v1alpha1.NodeCleanupPolicy) Step {
	release, namespace := object.Annotations["meta.helm.sh/release-name"], object.Annotations["meta.helm.sh/release-namespace"]
	if release == "" {
		return Step{"To let the policy delete Nodes, set its mode where you manage it, or", fmt.Sprintf(`kubectl patch ncp %s --type merge -p '{"spec":{"mode":"Automatic"}}'`, object.Name)}
	}
	value := "policies." + strings.ReplaceAll(object.Name, ".", `\.`) + ".mode=Automatic"
	return Step{"To let the policy delete Nodes, set its mode in the chart's values, or from the checkout",
		fmt.Sprintf("helm upgrade %s charts/node-cleanup -n %s --reuse-values --set %s", text.ShellWord(release), text.ShellWord(namespace), text.ShellWord(value))}
}
