package explain

import (
	"fmt"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// nextSteps returns the commands that the user may want next.
func (f Facts) nextSteps(r *Report, record *v1alpha1.NodeCleanup) []Step {
	var steps []Step
	if slices.Contains(record.Status.Holds, v1alpha1.HoldDryRun) {
		object := f.policyObject(r.Policy)
		if object != nil && object.Spec.Mode == v1alpha1.ModeDryRun {
			steps = append(steps, leaveDryRun(object))
		}
	}

	if f.Node == nil {
		if f.isWorthRestoring(record) {
			steps = append(steps, Step{Purpose: "If its machine still runs", Command: "kubectl node-cleanup restore " + r.Node})
		}
		return steps
	}
	optOut := fmt.Sprintf("kubectl annotate node %s --overwrite %s=true", r.Node, v1alpha1.AnnotationOptOut)
	if lifecycle.CanBeApproved(r.Holds) {
		steps = append(steps, Step{Purpose: "To approve it", Command: "kubectl node-cleanup approve " + r.Node})
	}
	switch {
	case r.Phase == v1alpha1.PhaseFailedOver:
		steps = append(steps, Step{Purpose: "To take the taint off while the machine is off", Command: optOut})
	case r.isHeadingForRemoval():
		steps = append(steps, Step{Purpose: "To keep it", Command: optOut})
	}
	if f.retiringWouldHelp(r) {
		steps = append(steps, Step{Purpose: "If its machine is gone for good", Command: "kubectl node-cleanup retire " + r.Node})
	}
	return steps
}

// retiringWouldHelp says whether the Node waits for what only a person may know, and the retire command would take it.
func (f Facts) retiringWouldHelp(r *Report) bool {
	policyActs := r.Mode != "" && r.Mode != v1alpha1.ModeDryRun && len(r.Rivals) == 0
	if !policyActs || r.OptedOut || r.Retirement != nil {
		return false
	}
	if !f.Node.IsSilent() || f.Node.ShowsLife(f.Now) {
		return false
	}
	switch r.Phase {
	case v1alpha1.PhaseWatching:
		return slices.Contains(waitsThatARetirementEnds, r.Reason)
	case v1alpha1.PhaseFailedOver:
		return r.Reason == v1alpha1.ReasonMachinePoweredOff
	case v1alpha1.PhaseHeld:
		// On a presumption, an approval would leave the volumes attached.
		holdsStorage := slices.Contains(v1alpha1.HoldNames(r.Holds), v1alpha1.HoldStorage)
		return holdsStorage && lifecycle.CanBeApproved(r.Holds) && existence.Decisive(r.Sources).Outcome == existence.Presumed
	default:
		return false
	}
}

// waitsThatARetirementEnds are the reasons that keep a Node although nothing shows that its machine runs.
var waitsThatARetirementEnds = []v1alpha1.Reason{
	v1alpha1.ReasonAwaitingTimeout,
	v1alpha1.ReasonNoSource,
	v1alpha1.ReasonSourceUnknown,
	v1alpha1.ReasonMachineStopped,
}

// isWorthRestoring says whether a deleted Node's machine may still run, and the restore command would take the record.
func (f Facts) isWorthRestoring(record *v1alpha1.NodeCleanup) bool {
	if record.Status.DeletedAt == nil || record.Status.Evidence == v1alpha1.EvidenceTerminated {
		return false
	}
	_, err := lifecycle.Restoration{Record: record, History: f.History, Now: f.Now}.Node()
	return err == nil
}

func (r *Report) isHeadingForRemoval() bool {
	if r.Forecast == nil || r.Mode == v1alpha1.ModeDryRun || r.OptedOut {
		return false
	}
	return !r.Forecast.At.IsZero() || r.Phase == v1alpha1.PhaseConfirming
}

// leaveDryRun goes through Helm for a policy from the chart, since a patch would make the next upgrade conflict.
func leaveDryRun(object *v1alpha1.NodeCleanupPolicy) Step {
	release := object.Annotations["meta.helm.sh/release-name"]
	if release == "" {
		return Step{
			Purpose: "To let the policy delete Nodes, set its mode where you manage it, or",
			Command: fmt.Sprintf(`kubectl patch ncp %s --type merge -p '{"spec":{"mode":"Automatic"}}'`, object.Name),
		}
	}
	namespace := object.Annotations["meta.helm.sh/release-namespace"]
	// Helm reads a bare dot in --set as a step into a map.
	value := "policies." + strings.ReplaceAll(object.Name, ".", `\.`) + ".mode=Automatic"
	return Step{
		Purpose: "To let the policy delete Nodes, set its mode in the chart's values, or from the checkout",
		Command: fmt.Sprintf("helm upgrade %s charts/node-cleanup -n %s --reuse-values --set %s",
			text.ShellWord(release), text.ShellWord(namespace), text.ShellWord(value)),
	}
}
