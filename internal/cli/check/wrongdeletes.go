package check

import (
	"context"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// mentionFor is how long a wrong delete that has been put right is still named.
	mentionFor      = 24 * time.Hour
	maxWrongDeletes = 10
)

func (c *checker) checkWrongDeletes(context.Context) error {
	noteWrongDeletes(c.report.about("Wrong deletes"), c.records, time.Now())
	return nil
}

// noteWrongDeletes names the kubelets that have no Node first, as those need a person.
func noteWrongDeletes(note noter, records []v1alpha1.NodeCleanup, now time.Time) {
	var withoutNode, recent []*v1alpha1.NodeCleanup
	for i := range records {
		status := &records[i].Status
		if lifecycle.IsWithoutNode(status) {
			withoutNode = append(withoutNode, &records[i])
		} else if status.ReturnedAt != nil && now.Sub(status.ReturnedAt.Time) < mentionFor {
			recent = append(recent, &records[i])
		}
	}
	all := slices.Concat(withoutNode, recent)
	for _, record := range all[:min(len(all), maxWrongDeletes)] {
		status := &record.Status
		if lifecycle.IsWithoutNode(status) {
			note(Failed, "%s: %s", record.Spec.NodeName, status.Message)
		} else {
			note(Warning, "%s was deleted at %s, although its machine was not gone. %s", record.Spec.NodeName, text.Time(status.DeletedAt.Time), status.Message)
		}
	}
	if more := len(all) - maxWrongDeletes; more > 0 {
		note(Warning, "%d more deletes have turned out wrong. To list all records, run: kubectl get nc", more)
	}
}
