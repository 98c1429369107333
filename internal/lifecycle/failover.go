package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// Up to closelyWatched failed-over Nodes have their Lease read every leasePoll, and their machine every startPoll.
	closelyWatched = 10
	leasePoll      = 10 * time.Second
	startPoll      = time.Minute
)

func (s *step) callsForFailover(verdict existence.Conclusion) bool {
	return verdict.Reason == v1alpha1.ReasonMachinePoweredOff && s.Policy.Spec.StoppedMachines == v1alpha1.Failover
}

// failsOver says whether the count leads to a failover, and not to a delete.
func (s *step) failsOver() bool { return s.callsForFailover(existence.Decisive(s.Status.Sources)) }

// failOver sets the out-of-service taint straight after the surest read of the machine, and keeps it while the machine is off.
func (s *step) failOver() {
	status, before := s.Status, *s.Status
	s.setHolds(nil)
	s.setEarliest(nil)
	status.Reason, status.Drain, status.LeftBehind = v1alpha1.ReasonMachinePoweredOff, nil, nil
	switch {
	case s.in(v1alpha1.PhaseFailedOver) && s.Node.IsOutOfService():
		if s.Lease == nil {
			s.Need = NeedLease
			return
		}
		if leaseRenews(*s.Lease, &before, s.Now) {
			s.noteLease()
			s.veto(&before)
			s.askAt(s.Now, false)
			return
		}
		s.Marks.OutOfService = s.Node.Marks.OutOfService
		s.watchForStart()
	case !s.justChecked() || s.surveyPending():
		if !s.in(v1alpha1.PhaseFailedOver) {
			status.Phase = v1alpha1.PhaseConfirming
		}
		s.say("The Node is tainted out of service if a last check agrees.")
		if s.surveyPending() || before.WriteFailure != nil {
			s.askAt(s.nextCheckUnlessOutdated(), true)
		} else {
			s.askAt(s.Now, true)
		}
		return
	default:
		// A failover that is repeated in one outage keeps its first date, so it takes no new place under the rate limit.
		started := cmp.Or(status.FailedOverAt, stamp(s.Now))
		status.Phase = v1alpha1.PhaseFailedOver
		status.Failover = cmp.Or(status.Failover, &v1alpha1.FailoverStatus{StartedAt: *started})
		s.Marks.OutOfService = true
		s.watchForStart()
	}
	s.say("The Node stays, and is tainted out of service until the machine is started, so that its pods and volumes move.")
}

// watchForStart looks at a failed-over Node's Lease and machine often, since its kubelet may not get a status through.
func (s *step) watchForStart() {
	// Many failed-over Nodes share the calls that a few would cost.
	slowdown := time.Duration(1 + max(len(s.Deletions.failedOver)-1, 0)/closelyWatched)
	s.wakeBy(s.Now.Add(leasePoll * slowdown))

	// Checks fall on multiples of their pause, so that Nodes share a round.
	pause := startPoll * slowdown
	poll := s.lastAsked().Truncate(pause).Add(pause)
	s.askAt(earliest(poll, s.nextCheckUnlessOutdated()), false)
}

func (s *step) nextCheckUnlessOutdated() time.Time {
	if s.lastAsked().IsZero() {
		return s.Now
	}
	return s.nextCheck()
}

// awaitsLeftovers keeps the taint on a machine that was started again, until its old pods and attachments are gone.
// It waits no longer than VolumeWait: the taint may evict the very plugin that would unmount them.
func (s *step) awaitsLeftovers() bool {
	if !s.in(v1alpha1.PhaseFailedOver) || !s.Node.Marks.OutOfService || !s.mayKeepFailover() || !s.wasStarted() {
		return false
	}
	failover := *s.Status.Failover
	failover.ReturnedAt = cmp.Or(failover.ReturnedAt, s.readFailsSince(), stamp(s.startedAt()))
	deadline := failover.ReturnedAt.Add(VolumeWait)
	if !s.Now.Before(deadline) {
		return false
	}
	if s.Workload == nil {
		s.Need = NeedWorkload
		return true
	}
	left := slices.Concat(s.Workload.Terminating, s.Workload.Attachments)
	if len(left) == 0 {
		return false
	}
	s.Status.Failover, s.Status.Reason, s.Marks.OutOfService = &failover, v1alpha1.ReasonMachineRunning, true
	s.Status.Message = fmt.Sprintf("The machine runs again. The out-of-service taint stays until %s at the latest, for %s to go.", text.Time(deadline), text.List(left, 3))
	s.pollUntil(deadline)
	return true
}

// readFailsSince stands in for the time of the start, which is not recorded for as long as the Node's pods cannot be read.
func (s *step) readFailsSince() *metav1.MicroTime {
	failure := s.Status.WriteFailure
	if failure == nil || failure.Write != v1alpha1.WriteRead {
		return nil
	}
	return &failure.Since
}

// startedAt is when the machine is taken to have been started. With no word from its kubelet, that may be just after it was last seen off.
func (s *step) startedAt() time.Time {
	if !s.Node.IsSilent() {
		return s.Now
	}
	return latest(s.AskedAt, s.Now.Add(-startPoll))
}

func (s *step) mayKeepFailover() bool {
	p := s.Policy
	return p != nil && p.Spec.StoppedMachines == v1alpha1.Failover && p.Mode != v1alpha1.ModeDryRun && len(s.Rivals) == 0 && !s.Node.OptOut.Active(s.Now) && s.Status.Failover != nil
}

// wasStarted is false for a kubelet that reports with its old bootID: that machine was never off.
func (s *step) wasStarted() bool {
	if _, silent := s.Node.LastHeartbeat(); !silent {
		return s.Node.BootID != s.Status.Basis.BootID
	}
	return s.Status.Failover.ReturnedAt != nil || s.Answer != nil && existence.Decisive(s.Answer.Sources).Verdict == v1alpha1.VerdictRunning
}
