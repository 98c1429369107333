package policy

import (
	"cmp"
	"fmt"
	"iter"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Status returns a policy's next status.
func (h Health) Status(before v1alpha1.NodeCleanupPolicyStatus, records iter.Seq[*v1alpha1.NodeCleanup], now time.Time) v1alpha1.NodeCleanupPolicyStatus {
	covered := h.Reach.Nodes - len(h.Reach.Uncovered)
	status := v1alpha1.NodeCleanupPolicyStatus{
		ObservedGeneration: h.Policy.Generation,
		Conditions:         before.DeepCopy().Conditions,
		Mode:               h.Policy.Mode,
		Nodes:              int32(h.Reach.Nodes),
		Identified:         int32(h.Reach.Identified),
		NotReady:           int32(h.Reach.NotReady),
		Covered:            fmt.Sprintf("%d/%d", covered, h.Reach.Nodes),
	}

	// A cluster may have thousands of records, so only the few that may call for a person are copied.
	var notable []v1alpha1.NodeCleanup
	for record := range records {
		if mayCallForAPerson(&record.Status) {
			notable = append(notable, *record)
		}
		if record.Status.Policy == h.Policy.Name {
			countRecord(&status, record)
		}
	}
	h.Waiting = WaitingAmong(notable, h.Policy.Name)
	h.UnreadableRecords = UnreadableAmong(notable, h.Policy.Name)
	h.Unanswered = UnansweredAmong(notable, h.Policy.Name)
	h.PausedSince = cmp.Or(PausedSince(before), now)
	if len(h.Waiting.Nodes) > 0 {
		status.Waiting = fmt.Sprintf("%d since %s", len(h.Waiting.Nodes), text.Time(h.Waiting.Since))
	}

	if h.Policy.Spec.Notify != nil {
		status.NotifiedUntil = before.NotifiedUntil
	}
	h.setConditions(&status.Conditions, before.Conditions, now)
	return status
}

func mayCallForAPerson(status *v1alpha1.NodeCleanupStatus) bool {
	return status.WaitingSince != nil || status.Reason == v1alpha1.ReasonUnreadable || status.Reason == v1alpha1.ReasonSourceUnknown
}

func (h Health) setConditions(conditions *[]metav1.Condition, before []metav1.Condition, now time.Time) {
	if h.Policy.Spec.Notify == nil {
		meta.RemoveStatusCondition(conditions, v1alpha1.ConditionNotifying)
	}
	if !h.Policy.Paused {
		meta.RemoveStatusCondition(conditions, v1alpha1.ConditionPaused)
	}
	for _, condition := range h.Conditions(before) {
		condition.ObservedGeneration = h.Policy.Generation
		condition.LastTransitionTime = metav1.NewTime(now).Rfc3339Copy()
		previous := meta.FindStatusCondition(before, condition.Type)
		if repeatsSurveyFailure(previous, condition) {
			condition.Message = previous.Message
		}
		if isAnotherFailure(previous, condition) {
			meta.RemoveStatusCondition(conditions, condition.Type)
		}
		meta.SetStatusCondition(conditions, condition)
	}
}

// isAnotherFailure says whether SourcesAnswering gets a new date. One Node that no source can tell about must not hide a later outage of the source.
func isAnotherFailure(previous *metav1.Condition, current metav1.Condition) bool {
	if previous == nil || current.Type != v1alpha1.ConditionSourcesAnswering {
		return false
	}
	return previous.Reason == string(v1alpha1.ReasonSourceUnknown) && current.Reason == string(v1alpha1.ReasonSurveyFailed)
}

// countRecord adds one of the policy's records to the counts in its status.
func countRecord(status *v1alpha1.NodeCleanupPolicyStatus, record *v1alpha1.NodeCleanup) {
	switch {
	case record.Status.Phase == v1alpha1.PhaseHeld:
		status.Held++
	case record.Status.Phase == v1alpha1.PhaseFailedOver:
		status.FailedOver++
	case record.Status.DeletedAt != nil && !record.Status.DeletedByOther:
		status.Deleted++
	}
}

// repeatsSurveyFailure says whether a condition reports the same failed survey as before.
// A provider's error often holds a new request id each time, which is not worth a write.
func repeatsSurveyFailure(previous *metav1.Condition, current metav1.Condition) bool {
	if previous == nil || previous.Reason != string(v1alpha1.ReasonSurveyFailed) {
		return false
	}
	return text.SameGist(previous.Message, current.Message)
}
