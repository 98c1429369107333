package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// hold is one reason to keep a confirmed Node. An empty why means that it does not apply.
type hold struct {
	name v1alpha1.Hold
	why  string
	// ends is set if time alone lifts the hold.
	ends time.Time
	// passes is true if the hold ends with another Node's drain, at a time that is not known.
	passes bool
	// firm is true if no approval lifts this case of the hold.
	firm bool
}

func because(format string, args ...any) hold { return hold{why: fmt.Sprintf(format, args...)} }

func (h hold) until(ends time.Time) hold {
	h.ends = ends
	return h
}

func (h hold) firmly() hold {
	h.firm = true
	return h
}

func (h hold) passing() hold {
	h.passes = true
	return h
}

func (h hold) endsAtUnknownTime() bool { return h.passes && h.ends.IsZero() }

func (h hold) endsByItself() bool { return h.passes || !h.ends.IsZero() }

func (h hold) approvable() bool { return h.name.Approvable() && !h.firm }

// isAskedFor says whether a person has set the hold on purpose.
func (h hold) isAskedFor() bool {
	return h.name == v1alpha1.HoldOptedOut || h.name == v1alpha1.HoldDryRun
}

var holdChecks = map[v1alpha1.Hold]func(*facts) hold{
	v1alpha1.HoldOptedOut:          (*facts).optedOut,
	v1alpha1.HoldDryRun:            (*facts).dryRun,
	v1alpha1.HoldPolicyConflict:    (*facts).policyConflict,
	v1alpha1.HoldMissingPermission: (*facts).missingPermission,
	v1alpha1.HoldVerdictRefuted:    doubted(v1alpha1.HoldVerdictRefuted),
	v1alpha1.HoldStaleProviderID:   doubted(v1alpha1.HoldStaleProviderID),
	v1alpha1.HoldSourceBlind:       doubted(v1alpha1.HoldSourceBlind),
	v1alpha1.HoldUnwitnessed:       doubted(v1alpha1.HoldUnwitnessed),
	v1alpha1.HoldMemoryLost:        doubted(v1alpha1.HoldMemoryLost),
	v1alpha1.HoldHostAnswers:       (*facts).hostAnswers,
	v1alpha1.HoldMassFailure:       (*facts).massFailure,
	v1alpha1.HoldSilenceExpected:   (*facts).silenceExpected,
	v1alpha1.HoldControlPlane:      (*facts).controlPlane,
	v1alpha1.HoldEtcdMember:        (*facts).etcdMember,
	v1alpha1.HoldManagedElsewhere:  (*facts).managedElsewhere,
	v1alpha1.HoldStorage:           (*facts).storage,
	v1alpha1.HoldDisruptionBudget:  (*facts).disruptionBudget,
	v1alpha1.HoldAwaitingApproval:  (*facts).awaitingApproval,
	v1alpha1.HoldRateLimited:       (*facts).rateLimited,
}

// holds returns all that keeps the Node and has not been approved.
func (f *facts) holds() []hold {
	var holds []hold
	for _, name := range v1alpha1.AllHolds() {
		h := holdChecks[name](f)
		h.name = name
		if h.why == "" {
			continue
		}
		if !h.approvable() || !f.isApproved(name) {
			holds = append(holds, h)
		}
	}
	return holds
}

// isApproved says whether a person has lifted the hold, as far as that can be lifted.
func (f *facts) isApproved(name v1alpha1.Hold) bool {
	return slices.Contains(f.approved, name) || f.isRetired()
}

// asRecorded stands in for a check whose facts were not gathered this time.
func (f *facts) asRecorded(name v1alpha1.Hold) hold {
	for _, detail := range f.Status.HoldDetails {
		if detail.Name == name {
			return hold{why: detail.Why, firm: !detail.Approvable}
		}
	}
	return hold{}
}

// asExpected stands in for the Node's pods, which a forecast reads only once.
func (f *facts) asExpected(name v1alpha1.Hold) hold {
	if f.isForecast && slices.Contains(f.Status.ExpectedHolds, name) {
		return because("the Node's pods called for it")
	}
	return f.asRecorded(name)
}

func (f *facts) optedOut() hold {
	optOut := f.Node.OptOut
	remove := "to end that, run: kubectl annotate node " + f.Node.Name + " "
	switch {
	case optOut.Always && optOut.Unreadable != "":
		return because("the Node is opted out, and %s; %s%s- %s-", optOut.Unreadable, remove, v1alpha1.AnnotationOptOut, v1alpha1.AnnotationOptOutUntil)
	case optOut.Always:
		return because("the Node is opted out; %s%s-", remove, v1alpha1.AnnotationOptOut)
	case optOut.Unreadable != "":
		return because("%s, so the Node is opted out; %s%s-", optOut.Unreadable, remove, v1alpha1.AnnotationOptOutUntil)
	case optOut.Foreign:
		return because("the Node has %s, which is an opt-out; to overrule it, run: kubectl annotate node %s %s=false",
			f.Node.Markers.OptOut(), f.Node.Name, v1alpha1.AnnotationOptOut)
	case optOut.Active(f.Now):
		return because("the Node is opted out until %s; %s%s-", text.Time(optOut.Until), remove, v1alpha1.AnnotationOptOutUntil).until(optOut.Until)
	}
	return hold{}
}

func (f *facts) dryRun() hold { return hold{why: f.Policy.DryRunFix} }

func (f *facts) policyConflict() hold {
	if len(f.Rivals) == 0 {
		return hold{}
	}
	return because("the policies %s and %s select the Node with the same priority; raise one, or narrow a selector",
		f.Policy.Name, strings.Join(f.Rivals, ", "))
}

func (f *facts) missingPermission() hold {
	switch {
	case f.Access == nil:
		return f.asRecorded(v1alpha1.HoldMissingPermission)
	case len(f.Access.Missing) > 0:
		return because("the operator's role may not %s; apply its RBAC again", strings.Join(f.Access.Missing, ", "))
	case f.presumed() && len(f.Access.MissingToKeepLeases) > 0:
		return because("the machine is only presumed gone, and a wrong delete would go unseen, as the operator's role may not %s; apply its RBAC again",
			strings.Join(f.Access.MissingToKeepLeases, ", "))
	}
	return hold{}
}

// holdsForDoubts has no entry for SurveyPending, which only delays a Node.
var holdsForDoubts = map[v1alpha1.Reason]v1alpha1.Hold{
	v1alpha1.ReasonSourceBlind:     v1alpha1.HoldSourceBlind,
	v1alpha1.ReasonVerdictRefuted:  v1alpha1.HoldVerdictRefuted,
	v1alpha1.ReasonStaleProviderID: v1alpha1.HoldStaleProviderID,
	v1alpha1.ReasonMemoryLost:      v1alpha1.HoldMemoryLost,
	v1alpha1.ReasonHostAnswers:     v1alpha1.HoldHostAnswers,
	v1alpha1.ReasonUnwitnessed:     v1alpha1.HoldUnwitnessed,
}

// holdFor returns the hold that a doubt brings under this policy, if any.
func (f *facts) holdFor(doubt v1alpha1.Doubt) v1alpha1.Hold {
	name := holdsForDoubts[doubt.Reason]
	if name == v1alpha1.HoldUnwitnessed && f.Policy.Spec.Witnesses == v1alpha1.WitnessesOptional {
		return ""
	}
	return name
}

// doubted returns the check for a hold that a doubt about the verdict brings.
func doubted(name v1alpha1.Hold) func(*facts) hold {
	return func(f *facts) hold {
		for _, doubt := range existence.Doubts(f.Status.Sources) {
			if f.holdFor(doubt) == name {
				return hold{why: doubt.Message}
			}
		}
		return hold{}
	}
}

func (f *facts) hostAnswers() hold {
	h := doubted(v1alpha1.HoldHostAnswers)(f)
	if advice := reinstallAdvice(f.Node); h.why != "" && advice != "" {
		h.why = text.Sentence(h.why) + advice
	}
	return h
}

func (f *facts) massFailure() hold {
	failure := f.itsMassFailure()
	if failure == nil || f.Status.Evidence == v1alpha1.EvidenceTerminated {
		return hold{}
	}
	if f.presumed() && failure.EndedAt == nil {
		const format = "%s, and a silence proves little then. The hold ends %s after enough of them are back, replaced or removed"
		return because(format, f.describeMassFailure(), f.Policy.Spec.Limits.SettleFor)
	}

	settlesFrom := f.Node.Since
	if f.presumed() {
		settlesFrom = failure.EndedAt.Time
	}
	// A source may lose sight of a machine late in the failure, and must then miss it for just as long.
	if slices.ContainsFunc(f.Status.Sources, func(v v1alpha1.SourceVerdict) bool { return v.FoundWith != "" }) {
		settlesFrom = latest(settlesFrom, timeOf(cmp.Or(f.Status.GoneSince, f.Status.FirstGoneAt)))
	}
	ends := settlesFrom.Add(f.Policy.SettleFor)
	if !f.Now.Before(ends) {
		return hold{}
	}
	return because("%s, and they get %s to come back", f.describeMassFailure(), f.Policy.Spec.Limits.SettleFor).until(ends)
}

func (f *facts) describeMassFailure() string {
	if stillDown := len(f.ClusterState.failures); stillDown > 1 {
		return fmt.Sprintf("%d Nodes that failed together are down", stillDown)
	}
	return "many Nodes failed together"
}

func (f *facts) silenceExpected() hold {
	marker := f.Node.Markers.SilenceExpected()
	if !f.presumed() || marker == "" {
		return hold{}
	}
	return because("the machine is only presumed gone, and the Node has %s, so its silence may be meant", marker)
}

func (f *facts) managedElsewhere() hold {
	managers, destroys := f.Node.Markers.Managers()
	switch {
	case managers == "":
		return hold{}
	case f.Policy.Spec.ManagedNodes != v1alpha1.Delete && f.failsOver():
		return because("%s looks after the Node too, and the policy has managedNodes: Keep, so its pods are not failed over", managers)
	case f.Policy.Spec.ManagedNodes != v1alpha1.Delete:
		return because("deleting the Node can make %s %s, and the policy has managedNodes: Keep", managers, destroys)
	case f.presumed():
		return because("deleting the Node can make %s %s, and the machine is only presumed gone", managers, destroys)
	case f.hasBootedAgain():
		return because("deleting the Node can make %s %s, and the machine runs another Node now", managers, destroys)
	}
	return hold{}
}

func (f *facts) disruptionBudget() hold {
	if !f.presumed() {
		return hold{}
	}
	for _, evictions := range []*Evictions{f.Evicted, f.Refusals} {
		if evictions != nil && len(evictions.Refused) > 0 {
			return because("the machine is only presumed gone, and %s", text.List(evictions.Refused, 3))
		}
	}
	if f.Workload == nil {
		return f.asRecorded(v1alpha1.HoldDisruptionBudget)
	}
	return hold{}
}

func (f *facts) awaitingApproval() hold {
	if f.Policy.Mode != v1alpha1.ModeManual {
		return hold{}
	}
	return because("the policy has mode: Manual")
}

// rateLimited does not apply to a drain or a failover under way, which has its place.
func (f *facts) rateLimited() hold {
	if f.in(v1alpha1.PhaseDraining) || f.in(v1alpha1.PhaseFailedOver) {
		return hold{}
	}
	if f.failsOver() && f.Status.FailedOverAt != nil {
		// The Node's pods have moved already, in this same outage.
		return hold{}
	}
	return f.limitUsedUp()
}

func (f *facts) limitUsedUp() hold {
	limit := int(*f.Policy.Spec.Limits.DeletionsPerHour)
	full, frees := f.Deletions.exhausted(f.Policy.Name, f.Node.UID, limit, f.Now)
	if !full {
		return hold{}
	}
	if limit == 0 {
		return because("the policy has deletionsPerHour: 0")
	}
	return because("the policy has reached its limit of %s an hour (deletionsPerHour)", text.Count(limit, "Node")).until(frees).passing()
}

// HoldsIfGone returns what would hold a Node, if its machine were found gone on that evidence.
func HoldsIfGone(snapshot Snapshot, evidence v1alpha1.Evidence) []v1alpha1.HoldDetail {
	f := factsOf(snapshot)
	// The verdicts bring their doubts along. The record's own count and holds are left out.
	f.Status = &v1alpha1.NodeCleanupStatus{
		Evidence:    evidence,
		Sources:     f.Status.Sources,
		HadStorage:  f.Status.HadStorage,
		MassFailure: f.ClusterState.massFailure(f.Node.UID, f.Status.MassFailure, f.Now),
	}
	return detailsOf(f.holds())
}
