package policy

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// maxMessageLength bounds a condition's message, in bytes.
const maxMessageLength = 4096

func newCondition(conditionType string, status metav1.ConditionStatus, reason v1alpha1.Reason, message string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: status, Reason: string(reason), Message: message}
}

// Conditions returns the conditions that follow on those, without their times.
func (h Health) Conditions(before []metav1.Condition) []metav1.Condition {
	problems := h.Problems()
	trusted := h.trustedCondition(problems)
	answering := h.answeringCondition(problems, meta.FindStatusCondition(before, v1alpha1.ConditionSourcesAnswering))
	conditions := []metav1.Condition{readyCondition(problems, trusted), trusted, answering, h.memoryCondition()}
	if h.Policy.Paused {
		paused := DescribePause(h.Policy.Name, h.PausedSince)
		conditions = append(conditions, newCondition(v1alpha1.ConditionPaused, metav1.ConditionTrue, v1alpha1.ReasonPaused, paused))
	}
	if h.Policy.Spec.Notify != nil {
		conditions = append(conditions, h.notifyingCondition())
	}
	return conditions
}

// readyCondition takes its reason from the gravest problem that blocks, and its message from all problems.
func readyCondition(problems []Problem, trusted metav1.Condition) metav1.Condition {
	message := readyMessage(problems)
	for _, problem := range problems {
		if problem.Blocks {
			return newCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, problem.Reason, message)
		}
	}
	// A survey that is under way may yet show that a source is blind.
	if trusted.Reason == string(v1alpha1.ReasonSurveyPending) {
		return newCondition(v1alpha1.ConditionReady, trusted.Status, v1alpha1.ReasonSurveyPending, trusted.Message)
	}
	return newCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonReady, message)
}

func readyMessage(problems []Problem) string {
	if len(problems) == 0 {
		return "Nothing stands in the policy's way."
	}
	var message strings.Builder
	for _, problem := range problems {
		message.WriteString(problem.Message)
		if strings.HasSuffix(problem.Message, ".") {
			message.WriteString(" ")
		} else {
			// The problem ends in a command, which the next sentence must not run into.
			message.WriteString("\n")
		}
	}
	return text.Clip(strings.TrimSpace(message.String()), maxMessageLength)
}

func (h Health) trustedCondition(problems []Problem) metav1.Condition {
	condition := func(status metav1.ConditionStatus, reason v1alpha1.Reason, message string) metav1.Condition {
		return newCondition(v1alpha1.ConditionSourcesTrusted, status, reason, text.Clip(message, maxMessageLength))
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
		if !survey.Surveyed {
			return condition(metav1.ConditionUnknown, v1alpha1.ReasonSurveyPending, "The first survey by "+survey.Kind+" is under way.")
		}
		if len(survey.Pending) > 0 {
			return condition(metav1.ConditionUnknown, v1alpha1.ReasonSurveyPending, survey.PendingMessage(survey.Kind)+".")
		}
		if survey.Found > 0 || survey.NeedsNoSurvey {
			witnessed = true
		}
	}
	if !witnessed {
		return condition(metav1.ConditionUnknown, v1alpha1.ReasonUnwitnessed,
			"The last survey found no Ready Node of the policy to prove that its sources can see.")
	}
	return condition(metav1.ConditionTrue, v1alpha1.ReasonSurveyClean, "No source has been shown to miss a live Node.")
}

func (h Health) memoryCondition() metav1.Condition {
	if h.MemoryProblem != "" {
		return newCondition(v1alpha1.ConditionMemoryIntact, metav1.ConditionFalse, v1alpha1.ReasonMemoryLost, h.MemoryProblem)
	}
	return newCondition(v1alpha1.ConditionMemoryIntact, metav1.ConditionTrue, v1alpha1.ReasonMemoryIntact, "Nothing is wrong with the stored memory.")
}

func (h Health) notifyingCondition() metav1.Condition {
	if h.NotifyProblem != "" {
		return newCondition(v1alpha1.ConditionNotifying, metav1.ConditionFalse, v1alpha1.ReasonNotifyFailed, text.Sentence(h.NotifyProblem))
	}
	return newCondition(v1alpha1.ConditionNotifying, metav1.ConditionTrue, v1alpha1.ReasonNotifying, "No message is overdue.")
}
