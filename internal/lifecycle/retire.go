package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// A retirement is a person's word that a machine is gone for good. It takes the place of the waits and of the approvals,
// but the sources and the Lease are still asked, and any sign of life voids it.

// maxBootIDLength is what a record has room for. A kubelet chooses its own bootID.
const maxBootIDLength = 256

// NewRetirement binds a person's word to the outage that the Node is in.
func NewRetirement(node *nodes.Node, by, reason string, now time.Time) *v1alpha1.Retirement {
	return &v1alpha1.Retirement{
		By:                 by,
		At:                 *stamp(now.Truncate(time.Microsecond)),
		Reason:             reason,
		LastTransitionTime: *stamp(node.Transition),
		BootID:             text.Clip(node.BootID, maxBootIDLength),
	}
}

// DescribeRetirement says who retired a Node, and why.
func DescribeRetirement(retirement *v1alpha1.Retirement) string {
	said := text.Line(retirement.By) + " retired the Node"
	if retirement.Reason != "" {
		said += fmt.Sprintf(", because %q", retirement.Reason)
	}
	return said
}

// StandingRetirement returns a record's retirement, or nil unless that counts for the Node as it is now. The record may be nil.
func StandingRetirement(record *v1alpha1.NodeCleanup, node *nodes.Node) *v1alpha1.Retirement {
	if record == nil {
		return nil
	}
	f := &facts{Snapshot: Snapshot{Node: node, Record: record}, Status: &record.Status}
	return f.retirement()
}

// WeighedRetirement returns the retirement on which a record's verdicts rest, or nil.
func WeighedRetirement(record *v1alpha1.NodeCleanup) *v1alpha1.Retirement {
	f := &facts{Status: &record.Status}
	if !f.hasWeighedRetirement() {
		return nil
	}
	return record.Spec.Retirement
}

// retirement returns the record's retirement, or nil unless that counts.
func (f *facts) retirement() *v1alpha1.Retirement {
	if f.Record == nil || f.Record.Spec.Retirement == nil || f.Node == nil {
		return nil
	}
	retirement := f.Record.Spec.Retirement
	if f.Status.VoidRetirement.Equal(&retirement.At) {
		return nil
	}
	sameBoot := retirement.BootID == text.Clip(f.Node.BootID, maxBootIDLength)
	if !sameBoot || !retirement.LastTransitionTime.Time.Equal(f.Node.Transition) {
		return nil
	}
	return retirement
}

// hasWeighedRetirement says whether the verdicts in the status take a retirement into account.
func (f *facts) hasWeighedRetirement() bool {
	return slices.ContainsFunc(f.Status.Sources, func(v v1alpha1.SourceVerdict) bool { return v.Source == existence.FromRetirement })
}

// isRetired says whether the sources have been asked since a retirement that counts, and none sees the machine run.
func (f *facts) isRetired() bool {
	return f.retirement() != nil && f.hasWeighedRetirement() && f.decisive().Outcome.IsGone()
}

// askForRetirement has the sources asked at once, as a person is waiting.
func (s *step) askForRetirement() {
	if s.retirement() == nil || s.hasWeighedRetirement() || s.Node.Terminating {
		return
	}
	s.askNow(routineCheck)
	if s.decision.Ask != nil {
		s.decision.Ask.RoundsApart = approvalsApart
	}
}

// voidRetirement follows a sign of life. The person was wrong, and their word must not fall on the machine when that is next switched off.
func (s *step) voidRetirement() {
	if retirement := s.retirement(); retirement != nil {
		s.Status.VoidRetirement = stamp(retirement.At.Time)
	}
}

// seesMachineRun says whether a source has seen the machine itself, and not a cache that has yet to forget it.
func (f *facts) seesMachineRun() bool {
	return slices.ContainsFunc(f.Status.Sources, func(v v1alpha1.SourceVerdict) bool {
		return existence.OutcomeOf(v).IsAlive() && !slices.Contains(f.Answer.Cached, v.Source)
	})
}

// quoteWithRetirement quotes the decisive verdict, and the person's word too if a source has outweighed that.
func (f *facts) quoteWithRetirement() string {
	decisive := f.decisive()
	said := quote(decisive)
	for _, verdict := range f.Status.Sources {
		if verdict.Source == existence.FromRetirement && decisive.Source != verdict.Source {
			said += " " + text.Sentence(verdict.Message)
		}
	}
	return said
}

// retirementNote says why a retirement has had no effect.
func (f *facts) retirementNote() string {
	if f.Record == nil || f.Record.Spec.Retirement == nil {
		return ""
	}
	if f.Status.VoidRetirement.Equal(&f.Record.Spec.Retirement.At) {
		return " Its retirement is void, as the machine has shown life since."
	}
	if f.retirement() == nil {
		return " Its retirement was for an earlier outage."
	}
	return " Its retirement waits until the source no longer lists the machine."
}
