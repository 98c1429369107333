package intervene

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// mostApprovals is as many as a record keeps.
const mostApprovals = 8

// Selection says which Nodes and holds to approve. With no names, it is all held Nodes that pass the rest.
type Selection struct {
	Names  []string
	Labels labels.Selector
	Policy string
	// Holds are all of a Node's, if none is named.
	Holds []v1alpha1.Hold
}

// Proposal is an approval that has yet to be made. Its Report is that of a dry run.
type Proposal struct {
	*Report
	records []*v1alpha1.NodeCleanup
}

// Propose works out what an approval would lift.
func Propose(ctx context.Context, c *kube.Client, selection Selection) (*Proposal, error) {
	operator, err := c.Operator(ctx)
	if err != nil {
		return nil, err
	}
	p := &Proposal{Report: &Report{DryRun: true, Changes: []Change{}}}
	names := selection.Names
	if len(names) == 0 {
		if names, err = heldNames(ctx, c, selection.Policy); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		c.Progress("Reading %s", name)
		node, record, err := read(ctx, c, name)
		change := approval(name, record, selection.Holds)
		switch {
		case err != nil:
			change = failure(name, err)
		case len(selection.Names) == 0 && !selection.takes(node, record):
			continue
		}
		p.Changes, p.records = append(p.Changes, change), append(p.records, record)
	}
	if len(p.Changes) == 0 {
		p.Notes = append(p.Notes, "No such Node is held.")
	}
	if warning := operator.Warning(); warning != "" {
		p.Notes = append(p.Notes, warning)
	}
	return p, nil
}

func heldNames(ctx context.Context, c *kube.Client, policyName string) (names []string, _ error) {
	records, err := c.ListRecords(ctx)
	for _, record := range records {
		if len(holdsOf(&record)) > 0 && (policyName == "" || record.Status.Policy == policyName) {
			names = append(names, record.Spec.NodeName)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// holdsOf returns the holds that an approval is about: the Node's own, or those that it had before a source's failure to answer restarted its count.
func holdsOf(record *v1alpha1.NodeCleanup) []v1alpha1.HoldDetail {
	if record == nil {
		return nil
	}
	if interrupted := record.Status.Interrupted; interrupted != nil {
		return slices.DeleteFunc(slices.Clone(interrupted.Holds), func(hold v1alpha1.HoldDetail) bool {
			return hold.Approvable && slices.Contains(record.Spec.ApprovedHolds, hold.Name)
		})
	}
	return record.Status.HoldDetails
}

func hasHold(record *v1alpha1.NodeCleanup, hold v1alpha1.Hold) bool {
	return slices.Contains(v1alpha1.HoldNames(holdsOf(record)), hold)
}

// isSameCase says whether a record still rests on the verdicts, and has the holds, that were shown.
func isSameCase(record, shown *v1alpha1.NodeCleanup) bool {
	began := func(r *v1alpha1.NodeCleanup) *metav1.MicroTime {
		return cmp.Or(r.Status.GoneSince, r.Status.FirstGoneAt)
	}
	return began(record).Equal(began(shown)) && slices.Equal(v1alpha1.HoldNames(holdsOf(record)), v1alpha1.HoldNames(holdsOf(shown)))
}

// takes passes over a Node that is held as the user has asked: refusing those would make every --all fail.
func (s Selection) takes(node *nodes.Node, record *v1alpha1.NodeCleanup) bool {
	if record == nil || !s.Labels.Matches(&node.Labels) {
		return false
	}
	has := func(hold v1alpha1.Hold) bool { return hasHold(record, hold) }
	return !has(v1alpha1.HoldOptedOut) && !has(v1alpha1.HoldDryRun) && !slices.ContainsFunc(s.Holds, func(hold v1alpha1.Hold) bool { return !has(hold) })
}

func read(ctx context.Context, c *kube.Client, name string) (*nodes.Node, *v1alpha1.NodeCleanup, error) {
	history, err := c.History(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	node, err := c.ReadNode(ctx, name)
	if err != nil || node == nil {
		return nil, nil, cmp.Or(err, fmt.Errorf("there is no Node named %s", name))
	}
	return node, kube.RecordOf(node, history), nil
}

// Approve lifts the holds that were proposed, and no others. A dry run still asks the API server whether it would allow that.
func (p *Proposal) Approve(ctx context.Context, c *kube.Client, reason string, dryRun bool) (*Report, error) {
	review, err := c.Clientset.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("asking the API server who you are: %w", err)
	}
	report := &Report{DryRun: dryRun, Changes: slices.Clone(p.Changes), Notes: p.Notes}
	for i, change := range p.Changes {
		if change.Result != Approved {
			continue
		}
		c.Progress("Approving %s", change.Node)
		entry := v1alpha1.Approval{By: text.Clip(review.Status.UserInfo.Username, 256), At: metav1.Now(), Holds: v1alpha1.HoldNames(change.Lifted), Reason: reason}
		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return approveOne(ctx, c, p.records[i], entry, dryRun) }); err != nil {
			report.Changes[i] = failure(change.Node, err)
		}
	}
	return report, nil
}

func approveOne(ctx context.Context, c *kube.Client, shown *v1alpha1.NodeCleanup, entry v1alpha1.Approval, dryRun bool) error {
	record := &v1alpha1.NodeCleanup{}
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(shown), record); err != nil {
		return err
	}
	if !isSameCase(record, shown) {
		return errors.New("its count or its holds have just changed; look at it again")
	}
	approved := record.DeepCopy()
	for _, hold := range entry.Holds {
		if !slices.Contains(approved.Spec.ApprovedHolds, hold) {
			approved.Spec.ApprovedHolds = append(approved.Spec.ApprovedHolds, hold)
		}
	}
	earlier := approved.Spec.Approvals
	approved.Spec.Approvals = append(slices.Clone(earlier[max(0, len(earlier)+1-mostApprovals):]), entry)
	var options []client.PatchOption
	if dryRun {
		options = append(options, client.DryRunAll)
	}
	// The lock keeps an approval from landing on a count that was reset meanwhile.
	return c.Client.Patch(ctx, approved, client.MergeFromWithOptions(record, client.MergeFromWithOptimisticLock{}), options...)
}

// approval says which holds to lift. Unless holds are chosen it lifts all or none:
// an approval left behind a hold that stays would take effect unseen, when that one ends.
func approval(name string, record *v1alpha1.NodeCleanup, chosen []v1alpha1.Hold) Change {
	change := Change{Node: name, Result: Refused}
	all := holdsOf(record)
	if len(all) == 0 {
		change.Message = "it is not held, and no approval overrules a source or shortens the count; to see where it stands, run: kubectl node-cleanup explain " + name
		return change
	}
	for _, hold := range chosen {
		if !hasHold(record, hold) {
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
		if record.Status.Interrupted != nil {
			change.Message = "a source has failed to answer, so the approval takes effect once the count is complete again"
		}
		return change
	}
	change.Message = text.Join(firm) + " cannot be approved, so nothing was"
	if len(change.Lifted) > 0 {
		change.Message += "; to lift another hold all the same, name it with --hold"
	}
	change.Lifted, change.Remaining = nil, all
	return change
}
