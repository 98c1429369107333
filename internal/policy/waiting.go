package policy

import (
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// Waiting are a policy's held Nodes that need a person.
type Waiting struct {
	Nodes []string
	// Since is when the first began to wait.
	Since time.Time
}

// WaitingAmong finds them.
func WaitingAmong(records []v1alpha1.NodeCleanup, policyName string) (w Waiting) {
	for i := range records {
		if status := &records[i].Status; status.Policy == policyName && status.WaitingSince != nil {
			if w.Nodes = append(w.Nodes, records[i].Spec.NodeName); w.Since.IsZero() || status.WaitingSince.Time.Before(w.Since) {
				w.Since = status.WaitingSince.Time
			}
		}
	}
	slices.Sort(w.Nodes)
	return w
}

// ReviewCommand shows what an approval of all of a policy's held Nodes would lift.
func ReviewCommand(policyName string) string {
	return "kubectl node-cleanup approve --all --policy " + policyName + " --dry-run"
}
