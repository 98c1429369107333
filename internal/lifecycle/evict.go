package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// A pass makes one round over the Node's pods, in batches. Each batch follows a fresh look at the Node and its Lease.
const (
	// A round that is not through after maxRoundTime or maxBatches ends, and the next goes on from the pod that it stopped at.
	maxRoundTime = 30 * time.Second
	maxBatches   = 30
	// minRoundTime is what a round gets even if drain.timeout is over, as it is after a restart or a cordon that was refused.
	minRoundTime = 10 * time.Second

	minEvictionWait = 3 * time.Second
	// maxEvictionWait is a little more than the API server grants an admission webhook.
	maxEvictionWait = 35 * time.Second
)

// Batch is what ActionEvict does.
type Batch struct {
	// Pods are those that the round has yet to reach, in order. One batch may take only the first few.
	Pods []metav1.ObjectMeta
	// Wait is how long the batch may take.
	Wait time.Duration
}

// NextBatch returns the batch for a snapshot whose record has the decision to evict.
func NextBatch(snapshot Snapshot, now time.Time) Batch {
	s := &step{Snapshot: snapshot}
	s.Now = now
	s.Status = &s.Record.Status
	round := s.Evicted
	if round == nil {
		round = &Evictions{StartedAt: now, Unasked: s.podsFromLastStop()}
	}

	// Each pod gets its share of the time, so that evictions which hang leave some for the pods behind them.
	timeLeft := s.endOfEvictions(round).Sub(now)
	share := timeLeft / time.Duration(len(round.Unasked))
	wait := min(max(share, minEvictionWait), maxEvictionWait)

	// Even the last batch before the pause must end before the evidence expires.
	untilPause := max(s.pauseForCheckAt().Sub(now), 0)
	wait = min(wait, untilPause+s.Policy.GraceWindow/4)
	return Batch{Pods: round.Unasked, Wait: wait}
}

// With returns the round after one more batch, which began at that time. e is nil before the first.
func (e *Evictions) With(began time.Time, refused []string, unfinished UnfinishedError) *Evictions {
	before := cmp.Or(e, &Evictions{StartedAt: began})
	return &Evictions{
		Refused:    slices.Concat(before.Refused, refused),
		Unanswered: slices.Concat(before.Unanswered, unfinished.Unanswered),
		Unasked:    unfinished.Unasked,
		StartedAt:  before.StartedAt,
		Batches:    before.Batches + 1,
	}
}

// evictPods is done once every eviction is accepted, since a dead kubelet confirms nothing, or at drain.timeout.
func (s *step) evictPods() outcome {
	progress := s.Status.Drain
	if progress.EvictedAt != nil {
		return done
	}
	if s.Workload == nil {
		s.Need = NeedWorkload
		return waiting
	}
	if s.hasAnotherBatch() {
		s.Action = ActionEvict
		// The last refusal stands until this round has an outcome.
		if s.Record == nil || s.Record.Status.Phase != v1alpha1.PhaseDraining {
			s.say("The Node is cordoned. Its pods are being evicted.")
		}
		return waiting
	}

	progress.ResumeAt = s.Evicted.resumeAt()
	staying := describeStaying(s.Evicted)
	deadline := s.drainDeadline()
	if len(staying) > 0 && s.Now.Before(deadline) {
		s.leaveBehind(staying)
		s.say("%s Until %s the evictions are tried again: %s.", s.describeCordon(), text.Time(deadline), firstLeftBehind(staying))
		return s.pollUntil(deadline)
	}
	if s.roundWasCutByCheck() {
		s.leaveBehind(staying)
		s.askAt(s.Now, false)
		return waiting
	}
	progress.EvictedAt = stamp(s.Now)
	progress.Attachments = new(int32(len(s.Workload.Attachments)))
	var staysAttached []string
	if !s.mayTaint() {
		staysAttached = s.Workload.Attachments
	}
	s.leaveBehind(staysAttached, staying, s.Workload.LocalVolumes, s.Workload.StuckPods)
	return done
}

func (s *step) describeCordon() string {
	if s.isLeftOut(v1alpha1.MarkCordon) {
		return "The Node could not be cordoned."
	}
	return "The Node is cordoned."
}

func (s *step) hasAnotherBatch() bool {
	round := s.Evicted
	if round == nil {
		return len(s.Workload.Evictable) > 0
	}
	if len(round.Unasked) == 0 || round.Batches >= maxBatches {
		return false
	}
	if s.Now.Sub(round.StartedAt) >= maxRoundTime {
		return false
	}
	if !s.Now.Before(s.pauseForCheckAt()) {
		return false
	}
	return s.Now.Before(s.endOfEvictions(round))
}

// roundWasCutByCheck says whether the last round deserves another. One that follows an answer had all the time there is, and is final.
func (s *step) roundWasCutByCheck() bool {
	if s.Answer != nil || s.Evicted == nil || len(s.Evicted.Unasked) == 0 {
		return false
	}
	return s.Now.Before(s.endOfEvictions(s.Evicted)) && !s.Now.Before(s.pauseForCheckAt())
}

// pauseForCheckAt is when a round must end for the sources to be asked, which happens only between passes.
// A check that is overdue by a whole grace window would start the count, and then the drain, all over.
func (s *step) pauseForCheckAt() time.Time {
	return s.nextCheck().Add(s.Policy.GraceWindow / 2)
}

func (s *step) drainDeadline() time.Time {
	return s.Status.Drain.StartedAt.Add(s.Policy.DrainTimeout)
}

func (s *step) endOfEvictions(round *Evictions) time.Time {
	return latest(s.drainDeadline(), round.StartedAt.Add(minRoundTime))
}

// describeStaying names the pods that a round did not evict.
func describeStaying(round *Evictions) []string {
	if round == nil {
		return nil
	}
	var lines []string
	if len(round.Unasked) == 1 {
		lines = append(lines, fmt.Sprintf("the pod %s was not asked to go", round.resumeAt()))
	} else if len(round.Unasked) > 1 {
		lines = append(lines, fmt.Sprintf("the pod %s and %d more were not asked to go", round.resumeAt(), len(round.Unasked)-1))
	}
	lines = append(lines, round.Refused...)
	if len(round.Unanswered) > 0 {
		lines = append(lines, NoAnswerAbout(round.Unanswered))
	}
	return lines
}

// NoAnswerAbout words evictions that got no answer.
func NoAnswerAbout(pods []metav1.ObjectMeta) string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = podName(pod)
	}
	return "the API server gave no answer in time on whether " + text.List(names, 2) + " may go"
}

func podName(pod metav1.ObjectMeta) string {
	return pod.Namespace + "/" + pod.Name
}

// resumeAt names the first pod that the round did not reach, if there is one.
func (e *Evictions) resumeAt() string {
	if e == nil || len(e.Unasked) == 0 {
		return ""
	}
	return podName(e.Unasked[0])
}

// podsFromLastStop puts the pods that the last round did not reach before those that it did.
func (s *step) podsFromLastStop() []metav1.ObjectMeta {
	pods := s.Workload.Evictable
	for i, pod := range pods {
		if podName(pod) == s.Status.Drain.ResumeAt {
			return slices.Concat(pods[i:], pods[:i])
		}
	}
	return pods
}
