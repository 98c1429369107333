package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// DescribeApproval says who approved what, and why.
func DescribeApproval(approval v1alpha1.Approval) string {
	said := fmt.Sprintf("%s approved %s", text.Line(approval.By), text.Join(approval.Holds))
	if approval.Reason != "" {
		said += fmt.Sprintf(", because %q", approval.Reason)
	}
	return said
}

// ApprovalsInForce leaves out the approvals that have become void. Those stay in the record, and must not be taken for a later one without a name.
func ApprovalsInForce(record *v1alpha1.NodeCleanup) []v1alpha1.Approval {
	// An approval's time has no fraction of a second.
	goneSince := timeOf(cmp.Or(record.Status.GoneSince, record.Status.FirstGoneAt)).Truncate(time.Second)
	isVoid := func(hold v1alpha1.Hold) bool { return !slices.Contains(record.Spec.ApprovedHolds, hold) }
	var inForce []v1alpha1.Approval
	for _, approval := range record.Spec.Approvals {
		if !approval.At.Time.Before(goneSince) && !slices.ContainsFunc(approval.Holds, isVoid) {
			inForce = append(inForce, approval)
		}
	}
	return inForce
}

// CanBeApproved says whether there are holds, and one approval would lift them all.
func CanBeApproved(holds []v1alpha1.HoldDetail) bool {
	for _, hold := range holds {
		if !hold.Approvable {
			return false
		}
	}
	return len(holds) > 0
}
