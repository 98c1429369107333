package lifecycle

import (
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file holds what a record keeps for a whole outage, however often the count starts again.

// noteOutage records the facts that must not fade while the Node is down.
func (s *step) noteOutage() {
	status := s.Status
	// Moving a silent Node's pods by hand shows nothing about its machine.
	hasStorage := s.Node.HasVolumes || slices.Contains(status.Holds, v1alpha1.HoldStorage)
	if hasStorage && s.Node.IsSilent() {
		status.HadStorage = true
	}
	if status.Failover != nil && status.FailedOverAt == nil {
		status.FailedOverAt = stamp(status.Failover.StartedAt.Time)
	}
}

// forgetEarlierOutage drops what was noted before the Node's Ready condition changed, or before it booted.
func (s *step) forgetEarlierOutage() {
	status := s.Status
	booted := status.Basis.BootID != s.Node.BootID
	if booted || !timeOf(status.NotReadySince).Equal(s.Node.Since) {
		status.HadStorage = false
		status.FailedOverAt = nil
	}
	status.Sources = slices.Clone(status.Sources)
	for i, verdict := range status.Sources {
		if booted && existence.WasOnlyOff(verdict) {
			status.Sources[i].GoneKey = ""
			status.Sources[i].OnlyOff = false
		}
	}
}

// refutedKeys returns the gone keys that a Node refutes by showing life.
func refutedKeys(status *v1alpha1.NodeCleanupStatus, node *nodes.Node) []string {
	// A machine that was off may have been started. Only a kubelet that reports its old bootID shows that it never was off.
	neverOff := !node.IsSilent() && node.BootID == status.Basis.BootID
	var keys []string
	for _, verdict := range status.Sources {
		mayHaveBeenStarted := existence.WasOnlyOff(verdict) && !neverOff
		if verdict.GoneKey != "" && !mayHaveBeenStarted {
			keys = append(keys, verdict.GoneKey)
		}
	}
	return keys
}

// interrupt restarts the count after a source's failure to answer. The wait of a mass failure goes on.
// Approvals from before are void, as after any doubt. Those given from now on wait for the new count.
func (s *step) interrupt(before *facts) {
	decisive := s.decisive()
	was := before.Status
	if was.Interrupted != nil {
		s.restartCount(decisive.Reason, s.watchingMessage())
	} else {
		s.reset(decisive.Reason, s.watchingMessage())
	}
	if was.Interrupted == nil && was.Confirmations > 0 {
		s.Status.GoneSince = was.GoneSince
		s.Status.Interrupted = &v1alpha1.InterruptedCount{
			Reason:       before.decisive().Reason,
			Holds:        withApproved(was.HoldDetails, before.approved),
			WaitingSince: was.WaitingSince,
		}
	}
	if decisive.Outcome == existence.Waiting && slices.ContainsFunc(s.Status.Sources, isTimingAbsence) {
		// Absence must be observed, so a gap in the checks has to show.
		s.Status.LastGoneAt = stamp(s.Answer.At)
	}
}

func isTimingAbsence(verdict v1alpha1.SourceVerdict) bool { return verdict.MissingSince != nil }

// withApproved adds the holds that an approval had lifted, so that they can be approved again.
func withApproved(holds []v1alpha1.HoldDetail, approved []v1alpha1.Hold) []v1alpha1.HoldDetail {
	all := slices.Clone(holds)
	for _, name := range approved {
		if name.Approvable() && !slices.Contains(v1alpha1.HoldNames(all), name) {
			all = append(all, v1alpha1.HoldDetail{Name: name, Why: "It was approved before a source failed to answer, which voided that.", Approvable: true})
		}
	}
	return all
}
