package policy

import (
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
		if record.Status.WaitingSince != nil || record.Status.Reason == v1alpha1.ReasonUnreadable {
			notable = append(notable, *record)
		}
		if record.Status.Policy == h.Policy.Name {
			countRecord(&status, record)
		}
	}
	h.Waiting = WaitingAmong(notable, h.Policy.Name)
	h.UnreadableRecords = UnreadableAmong(notable, h.Policy.Name)
	if len(h.Waiting.Nodes) > 0 {
		status.Waiting = fmt.Sprintf("%d since %s", len(h.Waiting.Nodes), text.Time(h.Waiting.Since))
	}

	if h.Policy.Spec.Notify == nil {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionNotifying)
	}
	for _, condition := range h.Conditions() {
		condition.ObservedGeneration = h.Policy.Generation
		condition.LastTransitionTime = metav1.NewTime(now).Rfc3339Copy()
		previous := meta.FindStatusCondition(before.Conditions, condition.Type)
		if repeatsSurveyFailure(previous, condition) {
			condition.Message = previous.Message
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	return status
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
