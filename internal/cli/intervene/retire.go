package intervene

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Retire writes the retirements that were proposed, and no others. A dry run still asks the API server whether it would allow that.
func (p *RetirementProposal) Retire(ctx context.Context, c *kube.Client, reason string, dryRun bool) (*Report, error) {
	user, err := userName(ctx, c)
	if err != nil {
		return nil, err
	}
	writer := c.Client
	if dryRun {
		writer = client.NewDryRunClient(writer)
	}

	report := &Report{DryRun: dryRun, Changes: slices.Clone(p.Changes), Notes: p.Notes}
	for i, shown := range p.Changes {
		if shown.Result != Retired {
			continue
		}
		c.Progress("Retiring %s", shown.Node)
		proposed := p.cases[shown.Node]
		retirement := lifecycle.NewRetirement(proposed.Node, user, reason, time.Now())
		err := retry.OnError(retry.DefaultRetry, operatorWroteFirst, func() error {
			current, err := proposed.readAgain(ctx, c)
			if err != nil {
				return err
			}
			report.Changes[i], err = current.confirm(proposed)
			if err != nil || report.Changes[i].Result != Retired {
				return err
			}
			return writeRetirement(ctx, writer, current, retirement)
		})
		if err != nil {
			report.Changes[i] = failure(shown.Node, err)
		}
	}
	return report, nil
}

func operatorWroteFirst(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// readAgain returns the case with its Node, record and Lease as they are now. The question may have been on the screen for hours.
func (r *retirementCase) readAgain(ctx context.Context, c *kube.Client) (*retirementCase, error) {
	name := r.Node.Name
	node, record, err := readNodeAndRecord(ctx, c, name)
	if err != nil {
		return nil, err
	}
	leases, err := c.ReadLeases(ctx, []string{name})
	if err != nil {
		return nil, err
	}
	current := *r
	current.Now = time.Now()
	current.Node = node
	current.Record = record
	current.leaseRenews = leases[name].ChangedSince(r.Lease.RenewTime)
	return &current, nil
}

// confirm judges a case that was read again. It fails if a retirement would now do more than was shown.
func (r *retirementCase) confirm(shown *retirementCase) (Change, error) {
	change := r.judge()
	if change.Result != Retired {
		return change, nil
	}
	if !isSameOutage(r.Node, shown.Node) {
		return Change{}, errors.New("it is no longer the Node, or the outage, that was shown; look at it again")
	}
	shownHolds := v1alpha1.HoldNames(shown.judge().Lifted)
	for _, hold := range change.Lifted {
		if !slices.Contains(shownHolds, hold.Name) {
			return Change{}, fmt.Errorf("it has just come to be held by %s; look at it again", hold.Name)
		}
	}
	return change, nil
}

func isSameOutage(node, shown *nodes.Node) bool {
	return node.UID == shown.UID && node.BootID == shown.BootID && node.Transition.Equal(shown.Transition)
}

// writeRetirement creates the record of a Node that has not been NotReady for long enough to have one.
func writeRetirement(ctx context.Context, writer client.Writer, r *retirementCase, retirement *v1alpha1.Retirement) error {
	if r.Record == nil {
		record := &v1alpha1.NodeCleanup{Spec: v1alpha1.NodeCleanupSpec{NodeName: r.Node.Name, NodeUID: r.Node.UID, Retirement: retirement}}
		record.Name = v1alpha1.RecordName(r.Node.Name, r.Node.UID)
		return writer.Create(ctx, record)
	}
	retired := r.Record.DeepCopy()
	retired.Spec.Retirement = retirement
	// The lock keeps a retirement from landing on a record that has shown life meanwhile.
	return writer.Patch(ctx, retired, client.MergeFromWithOptions(r.Record, client.MergeFromWithOptimisticLock{}))
}
