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

// failOver sets the out-of-service taint straight after the surest read of the machine, and keeps it while the machine is off.
func (s *step) failOver() {
	before := s.freeze()
	s.Status.Reason = existence.PoweredOff.Reason()
	s.Status.Drain = nil
	s.Status.LeftBehind = nil
	s.setHolds(nil)
	s.clearForecast()
	switch {
	case s.in(v1alpha1.PhaseFailedOver) && s.Node.IsOutOfService():
		s.keepTaint(before)
	case s.mayTaintNow():
		s.setTaint()
	default:
		s.askBeforeTaint()
	}
}

// mayTaintNow says whether the machine was just read as off, with no survey left to settle.
func (f *facts) mayTaintNow() bool { return f.justChecked() && !f.surveyIsPending() }

func (s *step) askBeforeTaint() {
	if !s.in(v1alpha1.PhaseFailedOver) {
		s.Status.Phase = v1alpha1.PhaseConfirming
	}
	s.say("The Node is tainted out of service if a last check agrees.")
	if s.surveyIsPending() || s.Status.WriteFailure != nil {
		s.askAt(s.nextCheckUnlessOutdated(), directCheck)
	} else {
		s.askNow(directCheck)
	}
}

func (s *step) setTaint() {
	s.Status.Phase = v1alpha1.PhaseFailedOver
	if s.Status.Failover == nil {
		// A failover that is repeated in one outage keeps its first date, so it takes no new place under the rate limit.
		started := cmp.Or(s.Status.FailedOverAt, stamp(s.Now))
		s.Status.Failover = &v1alpha1.FailoverStatus{StartedAt: *started}
	}
	s.decision.Marks.OutOfService = true
	s.watchForStart()
}

func (s *step) keepTaint(before *facts) {
	if s.Lease == nil {
		s.need(NeedLease)
		return
	}
	if s.vetoes(before.Status) {
		s.askNow(routineCheck)
		return
	}
	// A taint that someone else has set stays theirs.
	s.decision.Marks.OutOfService = s.Node.Marks.OutOfService
	s.watchForStart()
}

// watchForStart looks at a failed-over Node's Lease and machine often, since its kubelet may not get a status through.
func (s *step) watchForStart() {
	s.say("The Node stays, and is tainted out of service until the machine is started, so that its pods and volumes move.")

	// Many failed-over Nodes share the calls that a few would cost.
	slowdown := time.Duration(1 + max(len(s.Deletions.failedOver)-1, 0)/closelyWatched)
	s.wakeBy(s.Now.Add(leasePoll * slowdown))

	// Checks fall on multiples of their pause, so that Nodes share a round.
	pause := startPoll * slowdown
	poll := s.lastAsked().Truncate(pause).Add(pause)
	s.askAt(earliest(poll, s.nextCheckUnlessOutdated()), routineCheck)
}

func (f *facts) nextCheckUnlessOutdated() time.Time {
	if f.lastAsked().IsZero() {
		return f.Now
	}
	return f.nextCheck()
}

// awaitLeftovers keeps the taint on a machine that was started again, until its old pods and attachments are gone.
// It waits no longer than VolumeWait: the taint may evict the very plugin that would unmount them. It is false if there is no wait.
func (s *step) awaitLeftovers() bool {
	if !s.mayKeepFailover() || !s.wasStarted() {
		return false
	}
	failover := *s.Status.Failover
	failover.ReturnedAt = cmp.Or(failover.ReturnedAt, s.readFailsSince(), stamp(s.startedAt()))
	deadline := failover.ReturnedAt.Add(VolumeWait)
	if !s.Now.Before(deadline) {
		return false
	}
	if s.Workload == nil {
		s.need(NeedWorkload)
		return true
	}
	left := slices.Concat(s.Workload.Terminating, s.Workload.Attachments)
	if len(left) == 0 {
		return false
	}

	const format = "The machine runs again. The out-of-service taint stays until %s at the latest, for %s to go."
	s.Status.Failover = &failover
	s.Status.Reason = existence.Running.Reason()
	s.Status.Message = fmt.Sprintf(format, text.Time(deadline), text.List(left, 3))
	s.decision.Marks.OutOfService = true
	s.pollUntil(deadline)
	return true
}

// mayKeepFailover says whether the Node has our taint from a failover, and its policy still allows that.
func (f *facts) mayKeepFailover() bool {
	if !f.in(v1alpha1.PhaseFailedOver) || f.Status.Failover == nil || !f.Node.Marks.OutOfService {
		return false
	}
	if f.Policy == nil || f.isLeftAlone() {
		return false
	}
	return f.Policy.Spec.StoppedMachines == v1alpha1.Failover && f.Policy.Mode != v1alpha1.ModeDryRun
}

// wasStarted is false for a kubelet that reports with its old bootID: that machine was never off.
func (f *facts) wasStarted() bool {
	if _, silent := f.Node.LastHeartbeat(); !silent {
		return f.Node.BootID != f.Status.Basis.BootID
	}
	if f.Status.Failover.ReturnedAt != nil {
		return true
	}
	return f.Answer != nil && existence.Decisive(f.Answer.Sources).Outcome.IsAlive()
}

// readFailsSince stands in for the time of the start, which is not recorded for as long as the Node's pods cannot be read.
func (f *facts) readFailsSince() *metav1.MicroTime {
	failure := f.Status.WriteFailure
	if failure == nil || failure.Write != v1alpha1.WriteRead {
		return nil
	}
	return &failure.Since
}

// startedAt is when the machine is taken to have been started. With no word from its kubelet, that may be just after it was last seen off.
func (f *facts) startedAt() time.Time {
	if !f.Node.IsSilent() {
		return f.Now
	}
	return latest(f.AskedAt, f.Now.Add(-startPoll))
}
