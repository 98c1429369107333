package policy

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// UnansweredAmong tells of the policy's NotReady Nodes for which a source has failed. It is empty if there are none.
func UnansweredAmong(records []v1alpha1.NodeCleanup, policyName string) string {
	unanswered := slices.DeleteFunc(slices.Clone(records), func(record v1alpha1.NodeCleanup) bool {
		return record.Status.Policy != policyName || record.Status.Reason != v1alpha1.ReasonSourceUnknown
	})
	if len(unanswered) == 0 {
		return ""
	}
	slices.SortFunc(unanswered, func(a, b v1alpha1.NodeCleanup) int { return strings.Compare(a.Name, b.Name) })
	names := make([]string, len(unanswered))
	for i, record := range unanswered {
		names[i] = record.Spec.NodeName
	}
	cause := unanswered[0].Status.Message
	if len(names) > 1 {
		cause = "For " + names[0] + ", " + cause
	}
	return "A source cannot tell what has become of " + text.List(names, maxNamed) + ". " + cause
}

// answeringCondition keeps the previous one until each source has been surveyed, so that a restart does not end a failure.
func (h Health) answeringCondition(problems []Problem, previous *metav1.Condition) metav1.Condition {
	failures := []v1alpha1.Reason{v1alpha1.ReasonSourceMisconfigured, v1alpha1.ReasonSurveyFailed, v1alpha1.ReasonSourceUnknown}
	for _, problem := range problems {
		if slices.Contains(failures, problem.Reason) {
			return newCondition(v1alpha1.ConditionSourcesAnswering, metav1.ConditionFalse, problem.Reason, text.Clip(problem.Message, maxMessageLength))
		}
	}
	if previous != nil && slices.ContainsFunc(h.Surveys, func(survey Survey) bool { return !survey.Surveyed }) {
		return *previous
	}
	return newCondition(v1alpha1.ConditionSourcesAnswering, metav1.ConditionTrue, v1alpha1.ReasonSourcesAnswering, "No source has failed when it was last asked.")
}
