package check

import (
	"context"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

func (c *checker) checkWrongDeletes(context.Context) error {
	noteWrongDeletes(c.report.about("Wrong deletes"), c.records, time.Now())
	return nil
}

func noteWrongDeletes(note noter, records []v1alpha1.NodeCleanup, now time.Time) {
	const maxNamed = 10
	all := lifecycle.FreshWrongDeletes(records, now)
	for _, record := range all[:min(len(all), maxNamed)] {
		result := Warning
		if lifecycle.IsWithoutNode(&record.Status) {
			result = Failed
		}
		note(result, "%s: %s", record.Spec.NodeName, lifecycle.DescribeWrongDelete(&record.Status))
	}
	if more := len(all) - maxNamed; more > 0 {
		note(Warning, "%d more deletes have turned out wrong. To list all records, run: kubectl get nc", more)
	}
}
