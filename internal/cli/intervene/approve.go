package intervene

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Approve lifts the chosen holds of each Node, or all of them if none is chosen.
func Approve(ctx context.Context, c *kube.Client, names []string, chosen []v1alpha1.Hold, dryRun bool) (*Report, error) {
	operator, err := c.Operator(ctx)
	if err != nil {
		return nil, err
	}
	report := &Report{DryRun: dryRun}
	for _, name := range names {
		c.Progress("Approving %s", name)
		var change Change
		err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
			change, err = approveOne(ctx, c, name, chosen, dryRun)
			return err
		})
		if err != nil {
			change = failure(name, err)
		}
		report.Changes = append(report.Changes, change)
	}
	if warning := operator.Warning(); warning != "" {
		report.Notes = append(report.Notes, warning)
	}
	return report, nil
}

func approveOne(ctx context.Context, c *kube.Client, name string, chosen []v1alpha1.Hold, dryRun bool) (Change, error) {
	history, err := c.History(ctx, name)
	if err != nil {
		return Change{}, err
	}
	node, err := c.ReadNode(ctx, name)
	if err != nil {
		return Change{}, err
	}
	if node == nil {
		return Change{}, fmt.Errorf("there is no Node named %s", name)
	}
	record := kube.RecordOf(node, history)
	change := approval(name, record, chosen)
	if change.Result != Approved {
		return change, nil
	}
	approved := record.DeepCopy()
	for _, hold := range change.Lifted {
		if !slices.Contains(approved.Spec.ApprovedHolds, hold.Name) {
			approved.Spec.ApprovedHolds = append(approved.Spec.ApprovedHolds, hold.Name)
		}
	}
	var options []client.PatchOption
	if dryRun {
		options = append(options, client.DryRunAll)
	}
	// The lock keeps an approval from landing on a count that was reset meanwhile.
	return change, c.Client.Patch(ctx, approved, client.MergeFromWithOptions(record, client.MergeFromWithOptimisticLock{}), options...)
}

// approval says which holds to lift. Unless holds are chosen it lifts all or none:
// an approval left behind a hold that stays would take effect unseen, when that one ends.
func approval(name string, record *v1alpha1.NodeCleanup, chosen []v1alpha1.Hold) Change {
	change := Change{Node: name, Result: Refused}
	if record == nil || record.Status.Phase != v1alpha1.PhaseHeld {
		change.Message = "it is not held, and no approval overrules a source or shortens the count; to see where it stands, run: kubectl node-cleanup explain " + name
		return change
	}
	all := record.Status.HoldDetails
	for _, hold := range chosen {
		if !slices.Contains(record.Status.Holds, hold) {
			change.Message, change.Remaining = fmt.Sprintf("it is not held by %s", hold), all
			return change
		}
	}
	var firm []v1alpha1.Hold
	for _, hold := range all {
		switch {
		case len(chosen) > 0 && !slices.Contains(chosen, hold.Name):
			change.Remaining = append(change.Remaining, hold)
		case hold.Approvable:
			change.Lifted = append(change.Lifted, hold)
		default:
			firm = append(firm, hold.Name)
		}
	}
	if len(firm) == 0 {
		change.Result = Approved
		return change
	}
	change.Message = text.Join(firm) + " cannot be approved, so nothing was"
	if len(change.Lifted) > 0 {
		change.Message += "; to lift another hold all the same, name it with --hold"
	}
	change.Lifted, change.Remaining = nil, all
	return change
}
