package intervene

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Restore creates the last deleted Node of that name again, or gives a machine that has registered again what its Node had.
// force overrides the daily limit.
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
	cluster, err := c.ListNodes(ctx)
	if err != nil {
		return nil, err
	}
	var report *Report
	if rejoined := rejoinedNode(record, cluster); rejoined != nil {
		report, err = giveBack(ctx, c, record, rejoined)
	} else {
		report, err = recreate(ctx, c, lifecycle.Restoration{Record: record, History: history, Cluster: cluster, Now: time.Now(), Force: force})
	}
	if lifecycle.IsRefusal(err) {
		return refusedRestore(name, err.Error()), nil
	}
	return report, err
}

func recreate(ctx context.Context, c *kube.Client, restoration lifecycle.Restoration) (*Report, error) {
	manifest, err := restoration.Node()
	if err != nil {
		return nil, err
	}
	node, err := c.Restore(ctx, manifest)
	if err != nil {
		return nil, err
	}

	record := restoration.Record
	message := "from the record " + record.Name + ". " + lifecycle.AfterRestore(&record.Status)
	report := &Report{Changes: []Change{{Node: node.Name, Result: Restored, Message: message}}}
	if err := c.HandBackLease(ctx, record.Spec.NodeUID, node); err != nil && !apierrors.IsForbidden(err) {
		report.Notes = append(report.Notes, fmt.Sprintf("The Node could not be given its Lease, which is left to the operator: %v", err))
	}
	if lifecycle.IsWithoutNode(&record.Status) {
		// The operator marks the record, once it has stored that the kubelet has refuted the sources.
		return report, nil
	}
	if err := markRestored(ctx, c, record); err != nil {
		report.Notes = append(report.Notes, fmt.Sprintf("The record could not be marked as restored, which is left to the operator: %v", err))
	}
	return report, nil
}

// rejoinedNode returns the Node that a deleted Node's machine has registered by itself, or nil.
func rejoinedNode(record *v1alpha1.NodeCleanup, cluster []*nodes.Node) *nodes.Node {
	earlier := nodes.Recorded(record)
	if earlier == nil || record.Status.Phase != v1alpha1.PhaseDeleted {
		return nil
	}
	for _, node := range cluster {
		if node.UID != earlier.UID && node.RestoredFrom != record.Name && node.IsSameInstallation(earlier) {
			return node
		}
	}
	return nil
}

func giveBack(ctx context.Context, c *kube.Client, record *v1alpha1.NodeCleanup, node *nodes.Node) (*Report, error) {
	earlier, err := lifecycle.RecordedNode(record)
	if err != nil {
		return nil, err
	}
	given, err := c.GiveBack(ctx, node, earlier)
	if err != nil {
		return nil, err
	}
	change := Change{Node: node.Name, Result: Restored, Message: "from the record " + record.Name + ". " + lifecycle.DescribeGivenBack(given)}
	if len(given) == 0 {
		change.Result = Unchanged
	}
	report := &Report{Changes: []Change{change}}
	if len(given) == 0 {
		return report, nil
	}
	err = updateStatus(ctx, c, record, func(status *v1alpha1.NodeCleanupStatus) { lifecycle.MarkRejoined(status, given) })
	if err != nil {
		report.Notes = []string{fmt.Sprintf("The record could not be brought up to date: %v", err)}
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
		return refusedRestore(name, lifecycle.RefuseTakenName(name).Error()), nil
	}
	why := "there is no record of a deleted Node named " + name + "; restart the kubelet on the machine, and it registers a new Node"
	return refusedRestore(name, why), nil
}

// markRestored races with the operator, which does the same as soon as it sees the Node.
func markRestored(ctx context.Context, c *kube.Client, before *v1alpha1.NodeCleanup) error {
	return updateStatus(ctx, c, before, func(status *v1alpha1.NodeCleanupStatus) {
		if status.RestoredAt.Equal(before.Status.RestoredAt) {
			lifecycle.MarkRestored(status, time.Now())
		}
	})
}

func updateStatus(ctx context.Context, c *kube.Client, which *v1alpha1.NodeCleanup, change func(*v1alpha1.NodeCleanupStatus)) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record := &v1alpha1.NodeCleanup{}
		if err := c.Client.Get(ctx, client.ObjectKeyFromObject(which), record); err != nil {
			return err
		}
		change(&record.Status)
		return c.Client.Status().Update(ctx, record)
	})
}
