package policy

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Reach is which Nodes a policy governs.
type Reach struct {
	Nodes, NotReady int
	// Identified counts those that have a remembered machine.
	Identified int
	// Uncovered are the Nodes that none of its sources owns.
	Uncovered []*nodes.Node
	// Contested names the Nodes that the Rivals select with the same priority.
	Contested, Rivals []string
}

// Reach counts the Nodes that a policy governs. covers says whether one of its sources owns a Node.
func (s Set) Reach(p *Policy, cluster []*nodes.Node, covers func(*nodes.Node) bool, recall *existence.Recall) Reach {
	var reach Reach
	for _, node := range cluster {
		own, tied := s.owns(p, node)
		if !own {
			continue
		}
		reach.Nodes++
		if !node.IsReady() {
			reach.NotReady++
		}
		if recall.Machine(node) != nil {
			reach.Identified++
		}
		if !covers(node) {
			reach.Uncovered = append(reach.Uncovered, node)
		}
		if len(tied) > 0 {
			reach.Contested = append(reach.Contested, node.Name)
			for _, rival := range tied {
				if rival != p.Name && !slices.Contains(reach.Rivals, rival) {
					reach.Rivals = append(reach.Rivals, rival)
				}
			}
		}
	}
	slices.SortFunc(reach.Uncovered, func(a, b *nodes.Node) int { return strings.Compare(a.Name, b.Name) })
	slices.Sort(reach.Contested)
	slices.Sort(reach.Rivals)
	return reach
}

// Health is all that bears on whether a policy can do its work.
type Health struct {
	Policy *Policy
	Reach  Reach
	// Misconfigured says which Secrets are missing or unreadable.
	Misconfigured []string
	Surveys       []Survey
	Waiting       Waiting
	// NotifyProblem is why its messages do not arrive.
	NotifyProblem string
	// SeesPower is true if one of its sources can tell that a machine is off.
	SeesPower bool
	// MissingToDelete and MissingToRestore are the rights that the operator lacks.
	MissingToDelete, MissingToRestore []string
	// NoSourceFix is about the first of the uncovered Nodes, and MemoryProblem about the operator's stored memory.
	NoSourceFix, MemoryProblem string
	// WatchFailure is why one of the operator's watches is failing, or nil.
	WatchFailure error
	// UnreadableRecords has a message for each of the policy's records that cannot be read.
	UnreadableRecords []string
	// WriteFailures are the operator's writes for this policy that keep failing, the oldest first.
	WriteFailures []v1alpha1.WriteFailure
}

// NoSourceFix says how to cover a Node that no source of its pool owns.
type NoSourceFix func(node *nodes.Node, pool existence.Pool) string

// Health describes a policy as far as its sources and the cluster's Nodes tell.
func (s Set) Health(p *Policy, cluster []*nodes.Node, groups existence.Groups, memory *existence.Memory, noSourceFix NoSourceFix) Health {
	health := Health{Policy: p, Reach: s.Reach(p, cluster, groups.Cover, memory.Recall(cluster))}
	if uncovered := health.Reach.Uncovered; len(uncovered) > 0 {
		health.NoSourceFix = noSourceFix(uncovered[0], s.Pool(p, cluster))
	}
	for _, group := range groups {
		health.SeesPower = health.SeesPower || group.SeesPower || len(group.Problems) > 0
		health.Misconfigured = append(health.Misconfigured, group.Problems...)
		health.Surveys = append(health.Surveys, Survey{Kind: group.Kind, Trust: group.Trust()})
	}
	return health
}

// Survey is what the last survey by one kind of source showed.
type Survey struct {
	Kind string
	existence.Trust
}

// Problem is something to put right. Its message includes the fix.
type Problem struct {
	Reason  v1alpha1.Reason
	Message string
	// Blocks is true if the policy is not Ready on its account.
	Blocks bool
}

// Problems lists what is wrong, the gravest first.
func (h Health) Problems() []Problem {
	problems := h.readingProblems()
	add := func(applies, blocks bool, reason v1alpha1.Reason, format string, args ...any) {
		if applies {
			problems = append(problems, Problem{reason, text.Sentence(fmt.Sprintf(format, args...)), blocks})
		}
	}
	p, reach := h.Policy, h.Reach
	add(p.SelectorErr != nil, true, v1alpha1.ReasonInvalidSelector, "nodeSelector: %v", p.SelectorErr)
	add(len(h.Misconfigured) > 0, true, v1alpha1.ReasonSourceMisconfigured, "%s", strings.Join(h.Misconfigured, "; "))
	add(len(h.MissingToDelete) > 0, true, v1alpha1.ReasonMissingPermission,
		"The operator's role may not %s, so no Node is cordoned; apply its RBAC again", strings.Join(h.MissingToDelete, ", "))
	add(len(h.MissingToRestore) > 0 && p.Spec.Restore == v1alpha1.RestoreAutomatic, true, v1alpha1.ReasonMissingPermission,
		"restore: Automatic needs the right to %s; add the kustomize component config/components/restore, or set the chart value restore.enabled", strings.Join(h.MissingToRestore, ", "))
	if failures := h.WriteFailures; len(failures) > 0 {
		add(true, true, failures[0].Write.Reason(), "%d of the operator's writes or reads keep failing; the first, since %s: %s",
			len(failures), text.Time(failures[0].Since.Time), failures[0].Message)
	}
	problems = append(problems, h.surveyProblems()...)
	add(len(reach.Contested) > 0, true, v1alpha1.ReasonPolicyConflict,
		"The policy %s selects %s with the same priority, so no Node of theirs is deleted; raise one priority, or narrow a selector", text.List(reach.Rivals, 3), text.List(reach.Contested, 3))
	if len(reach.Uncovered) > 0 {
		names := make([]string, len(reach.Uncovered))
		for i, node := range reach.Uncovered {
			names[i] = node.Name
		}
		add(true, len(names) == reach.Nodes, v1alpha1.ReasonNoSource, "No source owns %s. %s", text.List(names, 3), h.NoSourceFix)
	}
	add(len(h.Waiting.Nodes) > 0, false, v1alpha1.ReasonNodesWaiting, "Held Nodes have waited for a person since %s: %s. To see why, and what an approval would lift, run: %s",
		text.Time(h.Waiting.Since), text.List(h.Waiting.Nodes, 3), ReviewCommand(p.Name))
	add(h.NotifyProblem != "", false, v1alpha1.ReasonNotifyFailed, "%s", h.NotifyProblem)
	add(p.Spec.StoppedMachines == v1alpha1.Failover && !h.SeesPower, false, v1alpha1.ReasonFailoverUnsupported,
		"stoppedMachines: Failover does nothing, as none of the policy's sources can tell that a machine is off; add its cloud's or hypervisor's source")
	add(h.MemoryProblem != "", false, v1alpha1.ReasonMemoryLost, "%s", h.MemoryProblem)
	return problems
}

// readingProblems are about what the operator cannot see of the cluster.
func (h Health) readingProblems() []Problem {
	var problems []Problem
	if h.WatchFailure != nil {
		message := "No Node is cordoned, drained, tainted, deleted or restored while " + text.Sentence(h.WatchFailure.Error())
		problems = append(problems, Problem{Reason: v1alpha1.ReasonWatchFailing, Message: message, Blocks: true})
	}
	if h.Policy.Unreadable != "" {
		problems = append(problems, Problem{Reason: v1alpha1.ReasonUnreadable, Message: h.Policy.UnreadableMessage(), Blocks: true})
	}
	if len(h.UnreadableRecords) > 0 {
		message := h.UnreadableRecords[0]
		if len(h.UnreadableRecords) > 1 {
			message = fmt.Sprintf("%d records cannot be read. %s", len(h.UnreadableRecords), message)
		}
		problems = append(problems, Problem{Reason: v1alpha1.ReasonUnreadable, Message: message, Blocks: true})
	}
	return problems
}

func (h Health) surveyProblems() []Problem {
	var blind, failed, stale []Problem
	for _, survey := range h.Surveys {
		if len(survey.Blind) > 0 {
			blind = append(blind, Problem{v1alpha1.ReasonSourceBlind, survey.BlindMessage(survey.Kind) + ".", true})
		}
		if survey.Failure != "" {
			failed = append(failed, Problem{v1alpha1.ReasonSurveyFailed, text.Sentence(survey.Kind + " could not look up " + survey.Failure), true})
		}
		for _, node := range survey.Stale[:min(len(survey.Stale), 3)] {
			stale = append(stale, Problem{v1alpha1.ReasonStaleProviderID, StaleMessage(node), false})
		}
	}
	return slices.Concat(blind, failed, stale)
}

// StaleMessage says how to mend a providerID that is out of date.
func StaleMessage(node existence.StaleNode) string {
	return fmt.Sprintf("The providerID of %s names a machine that was replaced; run: %s", node.Name, existence.AnnotateCommand(node.Name, node.NewID))
}

// Conditions returns the conditions, without their times.
func (h Health) Conditions() []metav1.Condition {
	problems := h.Problems()
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: string(v1alpha1.ReasonReady), Message: "Nothing stands in the policy's way."}
	var messages []string
	for _, problem := range problems {
		if problem.Blocks && ready.Status == metav1.ConditionTrue {
			ready.Status, ready.Reason = metav1.ConditionFalse, string(problem.Reason)
		}
		messages = append(messages, problem.Message)
	}
	if len(messages) > 0 {
		ready.Message = text.Clip(strings.Join(messages, " "), 4096)
	}
	trusted := h.trusted(problems)
	if ready.Status == metav1.ConditionTrue && trusted.Reason == string(v1alpha1.ReasonSurveyPending) {
		ready.Status, ready.Reason, ready.Message = trusted.Status, trusted.Reason, trusted.Message
	}
	memory := metav1.Condition{Type: v1alpha1.ConditionMemoryIntact, Status: metav1.ConditionTrue, Reason: string(v1alpha1.ReasonMemoryIntact), Message: "Nothing is wrong with the stored memory."}
	if h.MemoryProblem != "" {
		memory.Status, memory.Reason, memory.Message = metav1.ConditionFalse, string(v1alpha1.ReasonMemoryLost), h.MemoryProblem
	}
	if h.Policy.Spec.Notify == nil {
		return []metav1.Condition{ready, trusted, memory}
	}
	notifying := metav1.Condition{Type: v1alpha1.ConditionNotifying, Status: metav1.ConditionTrue, Reason: string(v1alpha1.ReasonNotifying), Message: "No message is overdue."}
	if h.NotifyProblem != "" {
		notifying.Status, notifying.Reason, notifying.Message = metav1.ConditionFalse, string(v1alpha1.ReasonNotifyFailed), text.Sentence(h.NotifyProblem)
	}
	return []metav1.Condition{ready, trusted, memory, notifying}
}

func (h Health) trusted(problems []Problem) metav1.Condition {
	condition := func(status metav1.ConditionStatus, reason v1alpha1.Reason, message string) metav1.Condition {
		return metav1.Condition{Type: v1alpha1.ConditionSourcesTrusted, Status: status, Reason: string(reason), Message: text.Clip(message, 4096)}
	}
	for _, problem := range problems {
		switch problem.Reason {
		case v1alpha1.ReasonSourceBlind:
			return condition(metav1.ConditionFalse, problem.Reason, problem.Message)
		case v1alpha1.ReasonSourceMisconfigured, v1alpha1.ReasonSurveyFailed:
			return condition(metav1.ConditionUnknown, problem.Reason, problem.Message)
		}
	}
	witnessed := false
	for _, survey := range h.Surveys {
		switch {
		case !survey.Surveyed:
			return condition(metav1.ConditionUnknown, v1alpha1.ReasonSurveyPending, "The first survey by "+survey.Kind+" is under way.")
		case len(survey.Pending) > 0:
			return condition(metav1.ConditionUnknown, v1alpha1.ReasonSurveyPending, survey.PendingMessage(survey.Kind)+".")
		}
		witnessed = witnessed || survey.Found > 0 || survey.NeedsNoSurvey
	}
	if !witnessed {
		return condition(metav1.ConditionUnknown, v1alpha1.ReasonUnwitnessed, "The last survey found no Ready Node of the policy to prove that its sources can see.")
	}
	return condition(metav1.ConditionTrue, v1alpha1.ReasonSurveyClean, "No source has been shown to miss a live Node.")
}

// Status returns a policy's next status.
func (h Health) Status(before v1alpha1.NodeCleanupPolicyStatus, records iter.Seq[*v1alpha1.NodeCleanup], now time.Time) v1alpha1.NodeCleanupPolicyStatus {
	p, reach := h.Policy, h.Reach
	status := v1alpha1.NodeCleanupPolicyStatus{
		ObservedGeneration: p.Generation, Conditions: before.DeepCopy().Conditions, Mode: p.Mode,
		Nodes: int32(reach.Nodes), Identified: int32(reach.Identified), NotReady: int32(reach.NotReady), Covered: fmt.Sprintf("%d/%d", reach.Nodes-len(reach.Uncovered), reach.Nodes),
	}
	// These are the few records that may call for a person.
	var notable []v1alpha1.NodeCleanup
	for record := range records {
		r := &record.Status
		if r.WaitingSince != nil || r.Reason == v1alpha1.ReasonUnreadable {
			notable = append(notable, *record)
		}
		switch {
		case r.Policy != p.Name:
		case r.Phase == v1alpha1.PhaseHeld:
			status.Held++
		case r.Phase == v1alpha1.PhaseFailedOver:
			status.FailedOver++
		case r.DeletedAt != nil && !r.DeletedByOther:
			status.Deleted++
		}
	}
	if h.Waiting = WaitingAmong(notable, p.Name); len(h.Waiting.Nodes) > 0 {
		status.Waiting = fmt.Sprintf("%d since %s", len(h.Waiting.Nodes), text.Time(h.Waiting.Since))
	}
	h.UnreadableRecords = UnreadableAmong(notable, p.Name)
	if p.Spec.Notify == nil {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionNotifying)
	}
	for _, condition := range h.Conditions() {
		condition.ObservedGeneration, condition.LastTransitionTime = p.Generation, metav1.NewTime(now).Rfc3339Copy()
		last := meta.FindStatusCondition(before.Conditions, condition.Type)
		if last != nil && last.Reason == string(v1alpha1.ReasonSurveyFailed) && text.SameGist(last.Message, condition.Message) {
			condition.Message = last.Message
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	return status
}
