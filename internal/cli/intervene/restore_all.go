package intervene

import (
	"context"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

// RestoreEach restores the Nodes of those names. One that fails does not stop the others.
func RestoreEach(ctx context.Context, c *kube.Client, names []string, force bool) (*Report, error) {
	all := &Report{Changes: []Change{}}
	for _, name := range names {
		report, err := Restore(ctx, c, name, force)
		if err != nil && len(names) == 1 {
			return nil, err
		}
		if err != nil {
			all.Changes = append(all.Changes, failure(name, err))
			continue
		}
		all.Changes = append(all.Changes, report.Changes...)
		all.Notes = append(all.Notes, report.Notes...)
	}
	return all, nil
}

// RestoreAll restores each deleted Node whose kubelet is known to run, and no other.
func RestoreAll(ctx context.Context, c *kube.Client, force bool) (*Report, error) {
	records, err := c.ListRecords(ctx)
	if err != nil {
		return nil, err
	}
	names := withoutNode(records)
	if len(names) == 0 {
		const note = "No kubelet is known to run without its Node. To restore any other deleted Node, name it."
		return &Report{Changes: []Change{}, Notes: []string{note}}, nil
	}
	return RestoreEach(ctx, c, names, force)
}

func withoutNode(records []v1alpha1.NodeCleanup) []string {
	var names []string
	for _, record := range records {
		if lifecycle.IsWithoutNode(&record.Status) {
			names = append(names, record.Spec.NodeName)
		}
	}
	return names
}
