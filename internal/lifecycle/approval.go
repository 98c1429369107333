package lifecycle

import (
	"fmt"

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

// CanBeApproved says whether there are holds, and one approval would lift them all.
func CanBeApproved(holds []v1alpha1.HoldDetail) bool {
	for _, hold := range holds {
		if !hold.Approvable {
			return false
		}
	}
	return len(holds) > 0
}
