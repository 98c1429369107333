package intervene

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// A record has room for this many approvals, and for this many bytes of each one's user name.
const (
	maxApprovals      = 8
	maxUserNameLength = 256
)

// Approve lifts the holds that were proposed, and no others. A dry run still asks the API server whether it would allow that.
func (p *Proposal) Approve(ctx context.Context, c *kube.Client, reason string, dryRun bool) (*Report, error) {
	user, err := userName(ctx, c)
	if err != nil {
		return nil, err
	}

	report := &Report{DryRun: dryRun, Changes: slices.Clone(p.Changes), Notes: p.Notes}
	for i, change := range p.Changes {
		if change.Result != Approved {
			continue
		}
		c.Progress("Approving %s", change.Node)
		entry := v1alpha1.Approval{By: user, At: metav1.Now(), Holds: v1alpha1.HoldNames(change.Lifted), Reason: reason}
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			return approveOne(ctx, c, p.records[i], entry, dryRun)
		})
		if err != nil {
			report.Changes[i] = failure(change.Node, err)
		}
	}
	return report, nil
}

// userName is the user as the API server knows them.
func userName(ctx context.Context, c *kube.Client) (string, error) {
	review, err := c.Clientset.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("asking the API server who you are: %w", err)
	}
	return text.Clip(review.Status.UserInfo.Username, maxUserNameLength), nil
}

func approveOne(ctx context.Context, c *kube.Client, shown *v1alpha1.NodeCleanup, entry v1alpha1.Approval, dryRun bool) error {
	record := &v1alpha1.NodeCleanup{}
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(shown), record); err != nil {
		return err
	}
	if !isSameCase(record, shown) {
		return errors.New("its count or its holds have just changed; look at it again")
	}
	var options []client.PatchOption
	if dryRun {
		options = append(options, client.DryRunAll)
	}
	// The lock keeps an approval from landing on a count that was reset meanwhile.
	patch := client.MergeFromWithOptions(record, client.MergeFromWithOptimisticLock{})
	return c.Client.Patch(ctx, withApproval(record, entry), patch, options...)
}

// isSameCase says whether a record still rests on the verdicts, and has the holds, that were shown.
func isSameCase(record, shown *v1alpha1.NodeCleanup) bool {
	if !goneSince(record).Equal(goneSince(shown)) {
		return false
	}
	return slices.Equal(holdNamesOf(record), holdNamesOf(shown))
}

func goneSince(record *v1alpha1.NodeCleanup) *metav1.MicroTime {
	return cmp.Or(record.Status.GoneSince, record.Status.FirstGoneAt)
}

// withApproval returns a copy of the record that has the approval. The oldest approvals make room if they must.
func withApproval(record *v1alpha1.NodeCleanup, entry v1alpha1.Approval) *v1alpha1.NodeCleanup {
	approved := record.DeepCopy()
	spec := &approved.Spec
	for _, hold := range entry.Holds {
		if !slices.Contains(spec.ApprovedHolds, hold) {
			spec.ApprovedHolds = append(spec.ApprovedHolds, hold)
		}
	}
	spec.Approvals = append(spec.Approvals, entry)
	excess := len(spec.Approvals) - maxApprovals
	if excess > 0 {
		spec.Approvals = spec.Approvals[excess:]
	}
	return approved
}
