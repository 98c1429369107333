package policy

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// unreadableKey marks a policy in memory only. The key is no valid name for an annotation, so no stored policy has it.
const unreadableKey = "unreadable because"

// MarkUnreadable notes that the object holds only those parts of a stored policy that could be decoded.
func MarkUnreadable(object *v1alpha1.NodeCleanupPolicy, cause string) {
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, unreadableKey, cause)
}

// MarkReadable undoes MarkUnreadable.
func MarkReadable(object *v1alpha1.NodeCleanupPolicy) {
	delete(object.Annotations, unreadableKey)
}

// UnreadableMessage says what is wrong with a policy that cannot be read, and how to fix it.
func (p *Policy) UnreadableMessage() string {
	return fmt.Sprintf("The policy %s cannot be read (%s), so it keeps its Nodes and only reports. To correct the value, run: kubectl edit ncp %[1]s",
		p.Name, p.Unreadable)
}

// UnreadableAmong returns the messages of the records that cannot be read, in order.
// If policyName is set, other policies' records are left out.
func UnreadableAmong(records []v1alpha1.NodeCleanup, policyName string) []string {
	var messages []string
	for i := range records {
		status := &records[i].Status
		if status.Reason != v1alpha1.ReasonUnreadable {
			continue
		}
		// A record whose policy is not known may be any policy's.
		if policyName == "" || status.Policy == "" || status.Policy == policyName {
			messages = append(messages, status.Message)
		}
	}
	slices.Sort(messages)
	return messages
}
