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

// Restore creates the last deleted Node of that name again. force passes the daily limit.
func Restore(ctx context.Context, c *kube.Client, name string, force bool) (*Report, error) {
	refuse := func(why string) (*Report, error) {
		return &Report{Changes: []Change{{Node: name, Result: Refused, Message: why}}}, nil
	}
	history, err := c.History(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := lifecycle.RefuseUnreadable(history); err != nil {
		return refuse(err.Error())
	}
	record := lifecycle.LastDeleted(history)
	if record == nil {
		node, err := c.ReadNode(ctx, name)
		if err != nil {
			return nil, err
		}
		if node != nil {
			return refuse("a Node named " + name + " exists, and is never overwritten; to see where it stands, run: kubectl node-cleanup explain " + name)
		}
		return refuse("there is no record of a deleted Node named " + name + "; restart the kubelet on the machine, and it registers a new Node")
	}
	c.Progress("Restoring %s", name)
	node, err := lifecycle.NodeToRestore(record, history, time.Now(), force)
	if err == nil {
		_, err = c.Restore(ctx, node)
	}
	if lifecycle.IsRefusal(err) {
		return refuse(err.Error())
	} else if err != nil {
		return nil, err
	}

	report := &Report{Changes: []Change{{Node: name, Result: Restored, Message: "from the record " + record.Name + ". " + lifecycle.AfterRestore(&record.Status)}}}
	if err := markRestored(ctx, c, record); err != nil {
		report.Notes = []string{fmt.Sprintf("The record could not be marked as restored, which is left to the operator: %v", err)}
	}
	return report, nil
}

// markRestored races with the operator, which does the same as soon as it sees the Node.
func markRestored(ctx context.Context, c *kube.Client, before *v1alpha1.NodeCleanup) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record := &v1alpha1.NodeCleanup{}
		if err := c.Client.Get(ctx, client.ObjectKeyFromObject(before), record); err != nil || !record.Status.RestoredAt.Equal(before.Status.RestoredAt) {
			return err
		}
		lifecycle.MarkRestored(&record.Status, time.Now())
		return c.Client.Status().Update(ctx, record)
	})
}
