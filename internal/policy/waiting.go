package policy

import (
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// Waiting are a policy's held Nodes that need a person.
type Waiting struct {
	Nodes []string
	// Since is when the first of them began to wait.
	Since time.Time
}

// WaitingAmong finds the policy's waiting Nodes among the records.
func WaitingAmong(records []v1alpha1.NodeCleanup, policyName string) Waiting {
	var waiting Waiting
	for i := range records {
		record := &records[i]
		if record.Status.Policy != policyName || record.Status.WaitingSince == nil {
			continue
		}
		waiting.Nodes = append(waiting.Nodes, record.Spec.NodeName)
		since := record.Status.WaitingSince.Time
		if waiting.Since.IsZero() || since.Before(waiting.Since) {
			waiting.Since = since
		}
	}
	slices.Sort(waiting.Nodes)
	return waiting
}

// ReviewCommand shows what an approval of all of a policy's held Nodes would lift.
func ReviewCommand(policyName string) string {
	return "kubectl node-cleanup approve --all --policy " + policyName + " --dry-run"
}
