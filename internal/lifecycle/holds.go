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
	// firm is true if no approval lifts this case of the hold.
	firm bool
}

func because(format string, args ...any) hold { return hold{why: fmt.Sprintf(format, args...)} }

func (h hold) until(ends time.Time) hold { h.ends = ends; return h }

func (h hold) firmly() hold { h.firm = true; return h }

func (h hold) approvable() bool { return h.name.Approvable() && !h.firm }

var holdChecks = map[v1alpha1.Hold]func(*step) hold{
	v1alpha1.HoldOptedOut:          (*step).optedOut,
	v1alpha1.HoldDryRun:            (*step).dryRun,
	v1alpha1.HoldPolicyConflict:    (*step).policyConflict,
	v1alpha1.HoldMissingPermission: (*step).missingPermission,
	v1alpha1.HoldVerdictRefuted:    func(s *step) hold { return s.doubted(v1alpha1.HoldVerdictRefuted) },
	v1alpha1.HoldStaleProviderID:   func(s *step) hold { return s.doubted(v1alpha1.HoldStaleProviderID) },
	v1alpha1.HoldSourceBlind:       func(s *step) hold { return s.doubted(v1alpha1.HoldSourceBlind) },
	v1alpha1.HoldUnwitnessed:       func(s *step) hold { return s.doubted(v1alpha1.HoldUnwitnessed) },
	v1alpha1.HoldMemoryLost:        func(s *step) hold { return s.doubted(v1alpha1.HoldMemoryLost) },
	v1alpha1.HoldMassFailure:       (*step).massFailure,
	v1alpha1.HoldSilenceExpected:   (*step).silenceExpected,
	v1alpha1.HoldControlPlane:      (*step).controlPlane,
	v1alpha1.HoldEtcdMember:        (*step).etcdMember,
	v1alpha1.HoldManagedElsewhere:  (*step).managedElsewhere,
	v1alpha1.HoldStorage:           (*step).storage,
	v1alpha1.HoldDisruptionBudget:  (*step).disruptionBudget,
	v1alpha1.HoldAwaitingApproval:  (*step).awaitingApproval,
	v1alpha1.HoldRateLimited:       (*step).rateLimited,
}

// holds returns all that keeps the Node and has not been approved.
func (s *step) holds() []hold {
	var holds []hold
	for _, name := range v1alpha1.AllHolds() {
		h := holdChecks[name](s)
		if h.name = name; h.why != "" && (!h.approvable() || !slices.Contains(s.approved, name)) {
			holds = append(holds, h)
		}
	}
	return holds
}

// asRecorded stands in for a check whose facts were not gathered this time.
func (s *step) asRecorded(name v1alpha1.Hold) hold {
	for _, detail := range s.Status.HoldDetails {
		if detail.Name == name {
			return hold{why: detail.Why, firm: !detail.Approvable}
		}
	}
	return hold{}
}

func (s *step) presumed() bool { return s.Status.Evidence == v1alpha1.EvidencePresumed }

func (s *step) optedOut() hold {
	optOut, remove := s.Node.OptOut, "to end that, run: kubectl annotate node "+s.Node.Name+" "
	switch {
	case optOut.Always && optOut.Unreadable != "":
		return because("the Node is opted out, and %s; %s%s- %s-", optOut.Unreadable, remove, v1alpha1.AnnotationOptOut, v1alpha1.AnnotationOptOutUntil)
	case optOut.Always:
		return because("the Node is opted out; %s%s-", remove, v1alpha1.AnnotationOptOut)
	case optOut.Unreadable != "":
		return because("%s, so the Node is opted out; %s%s-", optOut.Unreadable, remove, v1alpha1.AnnotationOptOutUntil)
	case optOut.Foreign != "":
		return because("the Node has %s, which is an opt-out; to overrule it, run: kubectl annotate node %s %s=false", optOut.Foreign, s.Node.Name, v1alpha1.AnnotationOptOut)
	case optOut.Active(s.Now):
		return because("the Node is opted out until %s; %s%s-", text.Time(optOut.Until), remove, v1alpha1.AnnotationOptOutUntil).until(optOut.Until)
	}
	return hold{}
}

func (s *step) dryRun() hold { return hold{why: s.Policy.DryRunFix} }

func (s *step) policyConflict() hold {
	if len(s.Rivals) == 0 {
		return hold{}
	}
	return because("the policies %s and %s select the Node with the same priority; raise one, or narrow a selector", s.Policy.Name, strings.Join(s.Rivals, ", "))
}

func (s *step) missingPermission() hold {
	switch {
	case s.Access == nil:
		return s.asRecorded(v1alpha1.HoldMissingPermission)
	case len(s.Access.Missing) > 0:
		return because("the operator's role may not %s; apply its RBAC again", strings.Join(s.Access.Missing, ", "))
	}
	return hold{}
}

// holdFor returns the hold that a doubt brings under this policy, if any.
func (s *step) holdFor(doubt v1alpha1.Doubt) v1alpha1.Hold {
	switch {
	case doubt.Reason == v1alpha1.ReasonSourceBlind:
		return v1alpha1.HoldSourceBlind
	case doubt.Reason == v1alpha1.ReasonVerdictRefuted:
		return v1alpha1.HoldVerdictRefuted
	case doubt.Reason == v1alpha1.ReasonStaleProviderID:
		return v1alpha1.HoldStaleProviderID
	case doubt.Reason == v1alpha1.ReasonMemoryLost:
		return v1alpha1.HoldMemoryLost
	case doubt.Reason == v1alpha1.ReasonUnwitnessed && s.Policy.Spec.Witnesses != v1alpha1.WitnessesOptional:
		return v1alpha1.HoldUnwitnessed
	}
	return ""
}

func (s *step) doubted(name v1alpha1.Hold) hold {
	for _, doubt := range existence.Doubts(s.Status.Sources) {
		if s.holdFor(doubt) == name {
			return hold{why: doubt.Message}
		}
	}
	return hold{}
}

func (s *step) massFailure() hold {
	failure, ends := s.Status.MassFailure, s.Node.Since.Add(s.Policy.SettleFor)
	switch {
	case failure == nil || s.Status.Evidence == v1alpha1.EvidenceTerminated:
		return hold{}
	case s.presumed() && failure.EndedAt == nil:
		return because("many Nodes failed together, and are held until %s after enough of them are back or removed", s.Policy.Spec.Limits.SettleFor)
	case s.presumed():
		ends = failure.EndedAt.Add(s.Policy.SettleFor)
	}
	// A source may lose sight of a machine late in the failure, and must then miss it for just as long.
	if slices.ContainsFunc(s.Status.Sources, func(v v1alpha1.SourceVerdict) bool { return v.FoundWith != "" }) {
		ends = latest(ends, timeOf(cmp.Or(s.Status.GoneSince, s.Status.FirstGoneAt)).Add(s.Policy.SettleFor))
	}
	if !s.Now.Before(ends) {
		return hold{}
	}
	return because("many Nodes failed together, and are held until %s", text.Time(ends)).until(ends)
}

func (s *step) silenceExpected() hold {
	if !s.presumed() || s.Node.SilenceExpected == "" {
		return hold{}
	}
	return because("the machine is only presumed gone, and the Node has %s, so its silence may be meant", s.Node.SilenceExpected)
}

// unlabelledControlPlane looks for other signs of the role, since a label is easily lost.
func (s *step) unlabelledControlPlane() hold {
	const uncounted = "and without the role label the others cannot be counted, nor its etcd member removed"
	if slices.ContainsFunc(s.Status.Sources, func(v v1alpha1.SourceVerdict) bool { return v.ControlPlane }) {
		return because("Talos knew its machine as a control plane, " + uncounted)
	}
	if s.Workload == nil {
		return s.asRecorded(v1alpha1.HoldControlPlane)
	}
	if len(s.Workload.ControlPlanePods) > 0 {
		return because("the Node is a control plane, as it has %s, "+uncounted, text.List(s.Workload.ControlPlanePods, 3))
	}
	return hold{}
}

func (s *step) controlPlane() hold {
	if !s.Node.ControlPlane {
		return s.unlabelledControlPlane()
	}
	switch leaving := s.Deletions.controlPlaneLeaving(s.Node.UID); {
	case s.ClusterState.readyControlPlanes == 0:
		return because("no other control-plane Node is Ready; this lifts when one is").firmly()
	case leaving != "":
		return because("control-plane Nodes go one at a time, and %s is going", leaving).firmly()
	case s.Policy.Spec.ControlPlane != v1alpha1.Delete:
		return because("it is a control-plane Node, and the policy has controlPlane: Keep")
	case s.presumed():
		return because("it is a control-plane Node, and its machine is only presumed gone")
	}
	return hold{}
}

func (s *step) removesEtcdMember() bool {
	return s.Policy.Spec.EtcdMemberRemoval != nil && s.Node.ControlPlane && s.Node.Talos && !s.failsOver()
}

func (s *step) etcdMember() hold {
	// A machine that is only off, or that runs under a new name, still has its etcd data.
	reason := existence.Decisive(s.Status.Sources).Reason
	destroyed := reason == v1alpha1.ReasonMachineTerminated || reason == v1alpha1.ReasonMachineAbsent
	switch {
	case !s.removesEtcdMember():
	case s.Etcd == nil:
		return s.asRecorded(v1alpha1.HoldEtcdMember)
	case s.Etcd.Blocked != "":
		return hold{why: s.Etcd.Blocked}.firmly()
	case s.Etcd.ID != "" && !destroyed:
		return because("removing the etcd member %s needs approval, as the machine is not known to be destroyed", s.Etcd.ID)
	}
	return hold{}
}

func (s *step) managedElsewhere() hold {
	switch {
	case s.Node.Manager == "":
	case s.Policy.Spec.ManagedNodes != v1alpha1.Delete:
		return because("deleting the Node can make %s %s, and the policy has managedNodes: Keep", s.Node.Manager, s.Node.Destroys)
	case s.presumed():
		return because("deleting the Node can make %s %s, and the machine is only presumed gone", s.Node.Manager, s.Node.Destroys)
	}
	return hold{}
}

func (s *step) disruptionBudget() hold {
	if !s.presumed() {
		return hold{}
	}
	for _, evictions := range []*Evictions{s.Evicted, s.Refusals} {
		if evictions != nil && len(evictions.Refused) > 0 {
			return because("the machine is only presumed gone, and %s", text.List(evictions.Refused, 3))
		}
	}
	if s.Workload == nil {
		return s.asRecorded(v1alpha1.HoldDisruptionBudget)
	}
	return hold{}
}

func (s *step) awaitingApproval() hold {
	if s.Policy.Mode != v1alpha1.ModeManual {
		return hold{}
	}
	return because("the policy has mode: Manual")
}

// rateLimited does not apply to a drain or a failover under way, which has its place.
func (s *step) rateLimited() hold {
	if s.in(v1alpha1.PhaseDraining) || s.in(v1alpha1.PhaseFailedOver) {
		return hold{}
	}
	if s.failsOver() && s.Status.FailedOverAt != nil {
		// The Node's pods have moved already, in this same outage.
		return hold{}
	}
	return s.limitUsedUp()
}

func (s *step) limitUsedUp() hold {
	limit := int(*s.Policy.Spec.Limits.DeletionsPerHour)
	full, frees := s.Deletions.exhausted(s.Policy.Name, s.Node.UID, limit, s.Now)
	if !full {
		return hold{}
	}
	return because("the policy has used up its %d deletions an hour", limit).until(frees)
}

// HoldsIfGone returns what would hold a Ready Node by itself, if its machine were found gone on that evidence.
func HoldsIfGone(snapshot Snapshot, evidence v1alpha1.Evidence) []v1alpha1.HoldDetail {
	s := &step{Snapshot: snapshot}
	s.Status = &v1alpha1.NodeCleanupStatus{Evidence: evidence}
	s.setHolds(s.holds())
	return s.Status.HoldDetails
}
