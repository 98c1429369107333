package lifecycle

import (
	"fmt"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// IsWithoutNode says whether a record tells of a kubelet that runs although its Node is deleted.
func IsWithoutNode(status *v1alpha1.NodeCleanupStatus) bool {
	return status.Reason == v1alpha1.ReasonMachineReturned || status.Reason == v1alpha1.ReasonDeletedByOther
}

// IsFreshWrongDelete says whether a delete has turned out wrong, and either has yet to be put right or was so within the last day.
func IsFreshWrongDelete(status *v1alpha1.NodeCleanupStatus, now time.Time) bool {
	const mentionFor = 24 * time.Hour
	return IsWithoutNode(status) || (status.ReturnedAt != nil && now.Sub(status.ReturnedAt.Time) < mentionFor)
}

// FreshWrongDeletes returns the records of which IsFreshWrongDelete is true. The kubelets that have no Node come first, as those need a person.
func FreshWrongDeletes(records []v1alpha1.NodeCleanup, now time.Time) []*v1alpha1.NodeCleanup {
	var withoutNode, putRight []*v1alpha1.NodeCleanup
	for i := range records {
		if IsWithoutNode(&records[i].Status) {
			withoutNode = append(withoutNode, &records[i])
		} else if IsFreshWrongDelete(&records[i].Status, now) {
			putRight = append(putRight, &records[i])
		}
	}
	return append(withoutNode, putRight...)
}

// DescribeWrongDelete says where a delete stands that has turned out wrong.
func DescribeWrongDelete(status *v1alpha1.NodeCleanupStatus) string {
	message := text.FirstLine(status.Message)
	if IsWithoutNode(status) {
		return message
	}
	return fmt.Sprintf("The Node was deleted at %s, although its machine was not gone. %s", text.Time(timeOf(status.DeletedAt)), message)
}

// TurnedOutWrong says whether a change to a record is the one that shows its delete to have been wrong.
func TurnedOutWrong(before, status *v1alpha1.NodeCleanupStatus) bool {
	return before.ReturnedAt == nil && status.ReturnedAt != nil
}
