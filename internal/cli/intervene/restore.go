package intervene

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

// Restore creates the last deleted Node of that name again. force overrides the daily limit.
func Restore(ctx context.Context, c *kube.Client, name string, force bool) (*Report, error) {
	history, err := c.History(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := lifecycle.RefuseUnreadable(history); err != nil {
		return refusedRestore(name, err.Error()), nil
	}
	record := lifecycle.LastDeleted(history)
	if record == nil {
		return refuseWithoutRecord(ctx, c, name)
	}

	c.Progress("Restoring %s", name)
	node, err := lifecycle.NodeToRestore(record, history, time.Now(), force)
	if err == nil {
		_, err = c.Restore(ctx, node)
	}
	if lifecycle.IsRefusal(err) {
		return refusedRestore(name, err.Error()), nil
	}
	if err != nil {
		return nil, err
	}

	message := "from the record " + record.Name + ". " + lifecycle.AfterRestore(&record.Status)
	report := &Report{Changes: []Change{{Node: name, Result: Restored, Message: message}}}
	if err := markRestored(ctx, c, record); err != nil {
		report.Notes = []string{fmt.Sprintf("The record could not be marked as restored, which is left to the operator: %v", err)}
	}
	return report, nil
}

func refusedRestore(name, why string) *Report {
	return &Report{Changes: []Change{refusal(name, why)}}
}

// refuseWithoutRecord says what to do about a name that has no record of a deleted Node.
func refuseWithoutRecord(ctx context.Context, c *kube.Client, name string) (*Report, error) {
	node, err := c.ReadNode(ctx, name)
	if err != nil {
		return nil, err
	}
	if node != nil {
		why := "a Node named " + name + " exists, and is never overwritten; to see where it stands, run: kubectl node-cleanup explain " + name
		return refusedRestore(name, why), nil
	}
	why := "there is no record of a deleted Node named " + name + "; restart the kubelet on the machine, and it registers a new Node"
	return refusedRestore(name, why), nil
}

// markRestored races with the operator, which does the same as soon as it sees the Node.
func markRestored(ctx context.Context, c *kube.Client, before *v1alpha1.NodeCleanup) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record := &v1alpha1.NodeCleanup{}
		if err := c.Client.Get(ctx, client.ObjectKeyFromObject(before), record); err != nil {
			return err
		}
		if !record.Status.RestoredAt.Equal(before.Status.RestoredAt) {
			// The operator has marked the record first.
			return nil
		}
		lifecycle.MarkRestored(&record.Status, time.Now())
		return c.Client.Status().Update(ctx, record)
	})
}
