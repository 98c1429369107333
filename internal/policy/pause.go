package policy

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// PauseCommand stops a policy from deleting or failing over any Node.
func PauseCommand(policyName string) string {
	return "kubectl annotate ncp " + policyName + " --overwrite " + v1alpha1.AnnotationPaused + "=true"
}

// ResumeCommand ends a pause.
func ResumeCommand(policyName string) string {
	return "kubectl annotate ncp " + policyName + " " + v1alpha1.AnnotationPaused + "-"
}

// PausedSince is when the operator saw the pause begin. It is zero if the status shows none.
func PausedSince(status v1alpha1.NodeCleanupPolicyStatus) time.Time {
	paused := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionPaused)
	if paused == nil {
		return time.Time{}
	}
	return paused.LastTransitionTime.Time
}

// DescribePause says that a policy is paused, and how to end that. since may be zero.
func DescribePause(policyName string, since time.Time) string {
	state := "is paused"
	if !since.IsZero() {
		state = "has been paused since " + text.Time(since)
	}
	return "The policy " + state + ", so it deletes no Node. To resume, run: " + ResumeCommand(policyName)
}
