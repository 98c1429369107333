package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// approvalsApart is the least time between the rounds that approvals bring on, as a person is waiting.
const approvalsApart = time.Second

// judge handles a confirmed Node: it is held, drained or failed over. Only a fresh answer starts either of the last two.
func (s *step) judge() {
	if s.isUnderWay() {
		s.carryOn()
		return
	}
	if !s.hasFreshAnswer() {
		s.awaitAnswer()
		return
	}
	if need := s.needForHolds(); need != NeedNothing {
		s.need(need)
		return
	}
	if interrupted := s.Status.Interrupted; interrupted != nil {
		s.Status.WaitingSince = interrupted.WaitingSince
		s.Status.Interrupted = nil
	}

	if holds := s.holds(); len(holds) > 0 {
		s.hold(holds)
		return
	}
	if delay := s.delay(); delay.reason != "" {
		s.wait(delay)
		return
	}
	if s.failsOver() {
		s.failOver()
		return
	}
	s.Status.Drain = &v1alpha1.DrainStatus{StartedAt: *stamp(s.Now)}
	s.drain()
}

// isUnderWay says whether a drain or a failover has begun.
func (f *facts) isUnderWay() bool {
	if f.in(v1alpha1.PhaseDraining) {
		return f.Status.Drain != nil
	}
	return f.in(v1alpha1.PhaseFailedOver)
}

// carryOn goes on with a drain or a failover, unless a hold has come to apply since it began.
func (s *step) carryOn() {
	if need := s.needForWeakerEvidence(); need != NeedNothing {
		s.need(need)
		return
	}
	holds := s.holds()
	switch {
	case len(holds) > 0:
		s.hold(holds)
	case s.failsOver():
		s.failOver()
	default:
		s.drain()
	}
}

// awaitAnswer leaves the record as it is, and asks early if its holds are out of date.
func (s *step) awaitAnswer() {
	holds := s.holds()
	delay := s.delay()
	delayIsOver := s.in(v1alpha1.PhaseConfirming) && delay.reason == ""
	outdated := delayIsOver || s.differFromRecord(holds)
	if !outdated && s.Answer == nil && !s.AskedAt.IsZero() {
		s.askAt(s.nextCheck(), routineCheck)
		s.wakeBy(delay.until)
		s.wakeAtFirstEnd(holds)
		return
	}
	s.askNow(routineCheck)
	if s.decision.Ask != nil && outdated && len(s.approved) > 0 {
		s.decision.Ask.RoundsApart = approvalsApart
	}
}

// differFromRecord says whether those are other holds than the record's, or have come to have an end, as when a mass failure is over.
func (f *facts) differFromRecord(holds []hold) bool {
	if !slices.Equal(namesOf(holds), f.Status.Holds) {
		return true
	}
	return f.in(v1alpha1.PhaseHeld) && f.forecastAfter(holds).Fate != RecordedForecast(f.Status).Fate
}

// needForHolds names the next fact without which the list of holds would be incomplete.
func (f *facts) needForHolds() Need {
	switch {
	case f.Access == nil:
		return NeedAccess
	case f.Workload == nil && len(f.Access.Missing) == 0:
		return NeedWorkload
	case f.lacksTrialEviction():
		return NeedTrialEviction
	case f.removesEtcdMember() && f.Etcd == nil:
		return NeedEtcd
	}
	return NeedNothing
}

// lacksTrialEviction says whether it is yet to be seen that the budgets let the pods of a Node go that is only presumed gone.
func (f *facts) lacksTrialEviction() bool {
	if !f.presumed() || f.Refusals != nil {
		return false
	}
	return f.Workload != nil && len(f.Workload.Evictable) > 0
}

// needForWeakerEvidence names what a drain must look at again if it now rests on a presumption: it may have begun on more.
func (f *facts) needForWeakerEvidence() Need {
	if f.Answer == nil || !f.mayStillWrite() {
		return NeedNothing
	}
	if f.Workload == nil {
		return NeedWorkload
	}
	// While the evictions last, their own refusals show what the budgets allow.
	evictionsAreOver := f.Evicted == nil && f.Status.Drain != nil && f.Status.Drain.EvictedAt != nil
	if evictionsAreOver && f.lacksTrialEviction() {
		return NeedTrialEviction
	}
	return NeedNothing
}

// delay is what keeps a Node with no hold from being drained just yet. Its reason is empty if nothing does.
type delay struct {
	reason  v1alpha1.Reason
	message string
	// until is zero if that is not known.
	until time.Time
}

func (f *facts) delay() delay {
	if doubt, pending := f.pendingSurvey(); pending {
		return delay{reason: doubt.Reason, message: text.Sentence(doubt.Message)}
	}
	until := f.leaseIsWatchedUntil()
	if !f.Now.Before(until) {
		return delay{}
	}
	message := fmt.Sprintf("%s The Lease is watched until %s, in case the kubelet still renews it.", quote(f.decisive()), text.Time(until))
	return delay{reason: f.decisive().Reason, message: message, until: until}
}

// leaseIsWatchedUntil is zero unless the count alone is too short to show that the Lease stands still.
func (f *facts) leaseIsWatchedUntil() time.Time {
	if !f.mayFitBetweenRenewals() {
		return time.Time{}
	}
	return f.Status.FirstGoneAt.Add(nodes.DefaultLeaseDuration)
}

// mayFitBetweenRenewals says whether a short count could have missed a kubelet that renews its Lease by a wrong clock.
func (f *facts) mayFitBetweenRenewals() bool {
	if f.Status.LeaseRenewTime == nil {
		return false
	}
	if !f.Node.IsSilent() {
		return true
	}
	// A retirement has no grace window in which a second reading of the Lease would fall.
	return f.isRetired() && f.leaseHistory() == existence.LeaseRenewedSinceSilence
}

// pendingSurvey returns the doubt about a Ready Node that the sources miss, and whose Lease has yet to tell.
func (f *facts) pendingSurvey() (v1alpha1.Doubt, bool) {
	for _, doubt := range existence.Doubts(f.Status.Sources) {
		if doubt.Reason == v1alpha1.ReasonSurveyPending {
			return doubt, true
		}
	}
	return v1alpha1.Doubt{}, false
}

func (f *facts) surveyIsPending() bool {
	_, pending := f.pendingSurvey()
	return pending
}

func (s *step) wait(delay delay) {
	s.Status.Phase = v1alpha1.PhaseConfirming
	s.Status.Reason = delay.reason
	s.Status.Message = delay.message
	s.setHolds(nil)
	s.askAt(s.nextCheck(), routineCheck)
	s.wakeBy(delay.until)
}

func (s *step) hold(holds []hold) {
	waitingSince := cmp.Or(s.Status.WaitingSince, stamp(s.Now))
	preview := s.previewLeftovers()
	forecast := s.forecastAfter(holds)
	s.Status.Phase = v1alpha1.PhaseHeld
	s.Status.Reason = v1alpha1.Reason(holds[0].name)
	s.Status.Message = s.describeHolds(holds, forecast)
	s.setHolds(holds)
	s.clearProgress()
	s.setLeftovers(preview)
	if claims := ClaimsThatWouldGo(s.Status, s.Policy); len(claims) > 0 {
		s.Status.Message += "\n" + DescribeClaimsThatWouldGo(claims)
	}
	s.setEarliest(forecast)
	if waitsForAPerson(holds) {
		s.Status.WaitingSince = waitingSince
	}
	s.askAt(s.nextCheck(), routineCheck)
	s.wakeAtFirstEnd(holds)
}

// waitsForAPerson says whether only a person can lift one of the holds, and may not know that.
func waitsForAPerson(holds []hold) bool {
	if slices.ContainsFunc(holds, hold.isAskedFor) {
		return false
	}
	return slices.ContainsFunc(holds, func(h hold) bool { return !h.endsByItself() })
}

// describeHolds puts what happens next, the evidence and the first hold in the first line, since a table and an event show no other.
func (f *facts) describeHolds(holds []hold, forecast Forecast) string {
	var whys []string
	for _, h := range holds {
		whys = append(whys, fmt.Sprintf("%s: %s", h.name, text.Sentence(h.why)))
	}
	next := fmt.Sprintf("Held by %s%s.", text.Join(namesOf(holds)), f.describeWayOut(holds, forecast))
	return next + " " + quote(f.decisive()) + " " + strings.Join(whys, "\n")
}

func (f *facts) describeWayOut(holds []hold, forecast Forecast) string {
	wayOut := " until that changes"
	if forecast.Fate != Held {
		wayOut = fmt.Sprintf(" until %s, and then %s", text.Time(forecast.At), forecast.Fate.Words())
	} else if waitsForAPerson(holds) {
		wayOut = ", and waits for a person"
	}
	// An approval behind a hold that stays would take effect unseen, when that one ends.
	if slices.ContainsFunc(holds, func(h hold) bool { return !h.approvable() }) {
		return wayOut
	}
	return wayOut + " (to approve: kubectl node-cleanup approve " + f.Node.Name + ")"
}

// endOfAll returns when the last of the holds ends. It is false unless time alone lifts them all.
func endOfAll(holds []hold) (time.Time, bool) {
	var end time.Time
	for _, h := range holds {
		if h.ends.IsZero() {
			return time.Time{}, false
		}
		end = latest(end, h.ends)
	}
	return end, true
}

func (s *step) setHolds(holds []hold) {
	s.Status.Holds = namesOf(holds)
	s.Status.HoldDetails = detailsOf(holds)
	s.Status.WaitingSince = nil
}

func (s *step) wakeAtFirstEnd(holds []hold) {
	for _, h := range holds {
		s.wakeBy(h.ends)
	}
}

func namesOf(holds []hold) []v1alpha1.Hold {
	var names []v1alpha1.Hold
	for _, h := range holds {
		names = append(names, h.name)
	}
	return names
}

func detailsOf(holds []hold) []v1alpha1.HoldDetail {
	var details []v1alpha1.HoldDetail
	for _, h := range holds {
		details = append(details, v1alpha1.HoldDetail{Name: h.name, Why: text.Sentence(h.why), Approvable: h.approvable()})
	}
	return details
}
