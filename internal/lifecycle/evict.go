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
	f := &facts{Snapshot: snapshot, Status: &snapshot.Record.Status}
	f.Now = now
	round := f.Evicted
	if round == nil {
		round = &Evictions{StartedAt: now, Unasked: f.podsFromLastStop()}
	}

	// Each pod gets its share of the time, so that evictions which hang leave some for the pods behind them.
	timeLeft := f.endOfEvictions(round).Sub(now)
	share := timeLeft / time.Duration(len(round.Unasked))
	wait := min(max(share, minEvictionWait), maxEvictionWait)

	// Even the last batch before the pause must end before the evidence expires.
	untilPause := max(f.pauseForCheckAt().Sub(now), 0)
	wait = min(wait, untilPause+f.Policy.GraceWindow/4)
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
func (p *planner) evictPods() stageResult {
	if p.progress.EvictedAt != nil {
		return done
	}
	if p.Workload == nil {
		p.need = NeedWorkload
		return waiting
	}
	if p.hasAnotherBatch() {
		p.action = ActionEvict
		// The last refusal stands until this round has an outcome.
		if p.Record == nil || p.Record.Status.Phase != v1alpha1.PhaseDraining {
			p.sentence = "The Node is cordoned. Its pods are being evicted."
		}
		return waiting
	}

	p.progress.ResumeAt = p.Evicted.resumeAt()
	staying := describeStaying(p.Evicted)
	deadline := p.drainDeadline()
	if len(staying) > 0 && p.Now.Before(deadline) {
		p.leaveBehind(staying)
		p.sentence = fmt.Sprintf("%s Until %s the evictions are tried again: %s.", p.describeCordon(), text.Time(deadline), firstLeftBehind(staying))
		p.pollUntil = deadline
		return waiting
	}
	if p.roundWasCutByCheck() {
		p.leaveBehind(staying)
		p.check = routineCheck
		return waiting
	}

	p.progress.EvictedAt = stamp(p.Now)
	p.progress.Attachments = new(int32(len(p.Workload.Attachments)))
	var staysAttached []string
	left := p.Workload.Inventory.Take(p.Node)
	if !p.mayTaint() {
		staysAttached = p.Workload.Attachments
		left = append(left, p.Workload.Inventory.TakeAttachments()...)
	}
	p.leftovers = listLeftovers(p.Node, left)
	p.leaveBehind(staysAttached, staying, p.Workload.LocalVolumes, p.Workload.StuckPods)
	return done
}

func (f *facts) describeCordon() string {
	if f.isLeftOut(v1alpha1.MarkCordon) {
		return "The Node could not be cordoned."
	}
	return "The Node is cordoned."
}

func (f *facts) hasAnotherBatch() bool {
	round := f.Evicted
	if round == nil {
		return len(f.Workload.Evictable) > 0
	}
	if len(round.Unasked) == 0 || round.Batches >= maxBatches {
		return false
	}
	if f.Now.Sub(round.StartedAt) >= maxRoundTime {
		return false
	}
	if !f.Now.Before(f.pauseForCheckAt()) {
		return false
	}
	return f.Now.Before(f.endOfEvictions(round))
}

// roundWasCutByCheck says whether the last round deserves another. One that follows an answer had all the time there is, and is final.
func (f *facts) roundWasCutByCheck() bool {
	if f.Answer != nil || f.Evicted == nil || len(f.Evicted.Unasked) == 0 {
		return false
	}
	return f.Now.Before(f.endOfEvictions(f.Evicted)) && !f.Now.Before(f.pauseForCheckAt())
}

// pauseForCheckAt is when a round must end for the sources to be asked, which happens only between passes.
// A check that is overdue by a whole grace window would start the count, and then the drain, all over.
func (f *facts) pauseForCheckAt() time.Time {
	return f.nextCheck().Add(f.Policy.GraceWindow / 2)
}

func (f *facts) drainDeadline() time.Time {
	return f.Status.Drain.StartedAt.Add(f.Policy.DrainTimeout)
}

func (f *facts) endOfEvictions(round *Evictions) time.Time {
	return latest(f.drainDeadline(), round.StartedAt.Add(minRoundTime))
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
func (f *facts) podsFromLastStop() []metav1.ObjectMeta {
	pods := f.Workload.Evictable
	for i, pod := range pods {
		if podName(pod) == f.Status.Drain.ResumeAt {
			return slices.Concat(pods[i:], pods[:i])
		}
	}
	return pods
}
