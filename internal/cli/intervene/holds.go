package intervene

import (
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// holdsOf returns the holds that an approval is about. Those are the record's own, unless a source's failure to answer has
// restarted the count. Then they are the holds from before the failure that are not approved yet.
func holdsOf(record *v1alpha1.NodeCleanup) []v1alpha1.HoldDetail {
	if record == nil {
		return nil
	}
	interrupted := record.Status.Interrupted
	if interrupted == nil {
		return record.Status.HoldDetails
	}
	isApproved := func(hold v1alpha1.HoldDetail) bool {
		return hold.Approvable && slices.Contains(record.Spec.ApprovedHolds, hold.Name)
	}
	return slices.DeleteFunc(slices.Clone(interrupted.Holds), isApproved)
}

func holdNamesOf(record *v1alpha1.NodeCleanup) []v1alpha1.Hold {
	return v1alpha1.HoldNames(holdsOf(record))
}

func hasHold(record *v1alpha1.NodeCleanup, hold v1alpha1.Hold) bool {
	return slices.Contains(holdNamesOf(record), hold)
}

// approval says which holds to lift. Unless holds are chosen, it lifts all or none:
// an approval left behind a hold that stays would take effect unseen, when that hold ends.
func approval(name string, record *v1alpha1.NodeCleanup, chosen []v1alpha1.Hold) Change {
	all := holdsOf(record)
	if len(all) == 0 {
		return refusal(name, "it is not held, and no approval overrules a source or shortens the count; "+
			"to see where it stands, run: kubectl node-cleanup explain "+name)
	}
	for _, hold := range chosen {
		if !hasHold(record, hold) {
			return Change{Node: name, Result: Refused, Message: fmt.Sprintf("it is not held by %s", hold), Remaining: all}
		}
	}

	var lifted, remaining []v1alpha1.HoldDetail
	var unapprovable []v1alpha1.Hold
	for _, hold := range all {
		switch {
		case len(chosen) > 0 && !slices.Contains(chosen, hold.Name):
			remaining = append(remaining, hold)
		case hold.Approvable:
			lifted = append(lifted, hold)
		default:
			unapprovable = append(unapprovable, hold.Name)
		}
	}
	if len(unapprovable) > 0 {
		message := text.Join(unapprovable) + " cannot be approved, so nothing was"
		if len(lifted) > 0 {
			message += "; to lift another hold all the same, name it with --hold"
		}
		return Change{Node: name, Result: Refused, Message: message, Remaining: all}
	}

	change := Change{Node: name, Result: Approved, Evidence: record.Status.Sources, Lifted: lifted, Remaining: remaining}
	if record.Status.Interrupted != nil {
		change.Message = "a source has failed to answer, so the approval takes effect once the count is complete again"
	}
	return change
}
