package intervene

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// retirementCase is all that bears on the retirement of one Node. Its methods here make no call.
type retirementCase struct {
	lifecycle.Snapshot
	leaseRenews bool
	// hasSuccessor is true if a Ready Node seems to run on the Node's machine.
	hasSuccessor bool
}

// judge says what a retirement would do, or why there must be none.
func (r *retirementCase) judge() Change {
	name := r.Node.Name
	if why := r.objection(); why != "" {
		return refusal(name, why)
	}
	if firm := r.firmHolds(); len(firm) > 0 {
		message := "no retirement lifts " + text.Join(v1alpha1.HoldNames(firm))
		return Change{Node: name, Result: Refused, Message: message, Remaining: firm}
	}
	if standing := lifecycle.StandingRetirement(r.Record, r.Node); standing != nil {
		return Change{Node: name, Result: Unchanged, Message: lifecycle.DescribeRetirement(standing)}
	}
	return Change{Node: name, Result: Retired, Lifted: r.liftedHolds(), Effects: r.effects()}
}

// status is empty for a Node that has no record.
func (r *retirementCase) status() *v1alpha1.NodeCleanupStatus {
	if r.Record == nil {
		return &v1alpha1.NodeCleanupStatus{}
	}
	return &r.Record.Status
}

// objection says why the Node cannot be retired whatever its holds, or is empty.
func (r *retirementCase) objection() string {
	switch {
	case r.Node.IsReady():
		return "it is Ready, so its machine runs"
	case r.Node.Terminating:
		return "it is deleted already, and only a finalizer holds it"
	case r.leaseRenews:
		return "its kubelet renews its Lease, so its machine runs"
	case r.Node.ShowsLife(r.Now):
		return r.describeAgent()
	case r.status().Reason == v1alpha1.ReasonAgentReporting:
		// Only the operator has seen a heartbeat advance that a wrong clock has stamped.
		return "an agent on its machine still reports one of its conditions, so the machine runs"
	case r.status().Reason == v1alpha1.ReasonUnreadable:
		return r.status().Message
	case r.Policy == nil:
		return "no policy selects it, so the operator would never delete it"
	}
	return r.sighting()
}

func (r *retirementCase) describeAgent() string {
	last := r.Node.LastSignOfLife(r.Now)
	condition := text.Clip(string(r.Node.SignOfLife.Condition), 64)
	return fmt.Sprintf("an agent on its machine reported the condition %q at %s, after the kubelet fell silent", condition, text.Time(last))
}

// sighting quotes a source that saw the machine run when it was last asked, or is empty.
func (r *retirementCase) sighting() string {
	for _, verdict := range r.status().Sources {
		outcome := existence.OutcomeOf(verdict)
		// The command's own look at the Lease is newer than the record's.
		if outcome.IsAlive() && outcome != existence.Renewing {
			return fmt.Sprintf("%s still saw its machine at the last check: %s", verdict.Source, verdict.Message)
		}
	}
	return ""
}

// followFromSettings are the holds that the Node and the policies show better than the record, which may lag behind them.
var followFromSettings = []v1alpha1.Hold{v1alpha1.HoldOptedOut, v1alpha1.HoldDryRun, v1alpha1.HoldPolicyConflict}

// holdsOn returns the holds that the Node would have on that evidence, and those that only its record knows of.
func (r *retirementCase) holdsOn(evidence v1alpha1.Evidence) []v1alpha1.HoldDetail {
	byName := map[v1alpha1.Hold]v1alpha1.HoldDetail{}
	for _, hold := range lifecycle.HoldsIfGone(r.Snapshot, evidence) {
		byName[hold.Name] = hold
	}
	for _, hold := range holdsOf(r.Record) {
		_, known := byName[hold.Name]
		if slices.Contains(followFromSettings, hold.Name) || (known && hold.Approvable) {
			continue
		}
		byName[hold.Name] = hold
	}

	var holds []v1alpha1.HoldDetail
	for _, name := range v1alpha1.AllHolds() {
		if hold, applies := byName[name]; applies {
			holds = append(holds, hold)
		}
	}
	return holds
}

// firmHolds would keep the Node although it is retired. A retirement stands for absence.
func (r *retirementCase) firmHolds() []v1alpha1.HoldDetail {
	return slices.DeleteFunc(r.holdsOn(v1alpha1.EvidenceAbsent), func(hold v1alpha1.HoldDetail) bool { return hold.Approvable })
}

// liftedHolds would keep the Node if it were not retired. With no verdict yet, the most that could come is a presumption.
func (r *retirementCase) liftedHolds() []v1alpha1.HoldDetail {
	holds := r.holdsOn(cmp.Or(r.status().Evidence, v1alpha1.EvidencePresumed))
	for i := range holds {
		// What follows the first sentence is advice on an approval, which does less than a retirement.
		cause, _, _ := strings.Cut(holds[i].Why, ". ")
		holds[i].Why = text.Sentence(cause)
	}
	return holds
}

// effects are what cannot be undone, besides the delete.
func (r *retirementCase) effects() []string {
	effects := []string{r.effectOnVolumes()}
	if r.Policy.Spec.EtcdMemberRemoval != nil && r.Node.ControlPlane && r.Node.Talos {
		effects = append(effects, "Its etcd member will be removed.")
	}
	if r.mayLoseLocalClaims() {
		const format = "Its StatefulSets' local claims in %s may be deleted, so that their replicas start again empty."
		effects = append(effects, fmt.Sprintf(format, text.Join(r.Policy.Spec.DeleteLocalClaims.StorageClasses)))
	}
	return effects
}

// mayLoseLocalClaims is also true if the user may not see the volumes.
func (r *retirementCase) mayLoseLocalClaims() bool {
	if r.Policy.Spec.DeleteLocalClaims == nil || r.isSuperseded() {
		return false
	}
	return r.Workload == nil || len(r.Workload.LocalVolumes) > 0
}

func (r *retirementCase) isSuperseded() bool {
	return r.hasSuccessor || existence.AnySuperseded(r.status().Sources)
}

func (r *retirementCase) effectOnVolumes() string {
	if r.Policy.Spec.Drain.Volumes != v1alpha1.VolumesRelease {
		return "Its volumes will not be detached by force, as the policy has drain.volumes: Leave."
	}
	if r.isSuperseded() {
		return "Its volumes will not be detached by force while its machine runs another Node."
	}
	const risk = " will be detached by force, which corrupts data if the machine still runs."
	if r.Workload == nil || len(r.Workload.Attachments) == 0 {
		return "Any volumes that it has" + risk
	}
	return "Its volumes (" + text.List(r.Workload.Attachments, 3) + ")" + risk
}
