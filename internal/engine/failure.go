package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

// fail has the pass repeated with the same answer, ever more slowly. A write or a read that keeps failing is reported.
func (p *pass) fail(ctx context.Context, decision lifecycle.Decision, err error) Result {
	failure, retryAt := p.countFailure(err)
	retry := Result{Decision: lifecycle.Decision{WakeAt: retryAt}, Err: err}
	if failure == nil {
		return retry
	}

	if !p.onlyBurdenFailed(decision, failure.Write) {
		if p.Record != nil {
			p.recordFailure(ctx, &p.Record.Status, failure)
		} else {
			p.limits.freePlace(p.key.UID)
		}
		return retry
	}

	if failure.Write == v1alpha1.WriteMarks && isAdmissionFailure(err) {
		if next, ok := p.skipRefusedMarks(ctx, decision, failure); ok {
			p.end(next)
			return Result{Decision: next, Answer: p.Answer, Err: err}
		}
	}

	if !p.recordFailure(ctx, decision.Status, failure) {
		return retry
	}
	// The record holds all that the answer showed, so the answer is used up, and the checks go on.
	decision.Ask = nil
	decision.WakeAt = retryAt
	p.end(decision)
	return Result{Decision: decision, Answer: p.Answer, Err: err}
}

// countFailure adds the error to the Node's failures, and announces a new report as an event.
// The report that it returns is nil unless a person should know of this kind of request failing.
func (p *pass) countFailure(err error) (report *v1alpha1.WriteFailure, retryAt time.Time) {
	write := failedWrite(err)
	before := p.state.failures
	// After a restart, only the record knows what was reported.
	before.Reported = cmp.Or(before.Reported, p.recordedFailure())
	after, retryAt := before.After(write, err, p.now())
	p.setFailures(after)

	report = after.Reported
	if report == nil || report.Write != write {
		return nil, retryAt
	}
	if report != before.Reported {
		p.event(p.key, corev1.EventTypeWarning, string(write.Reason()), report.Message)
	}
	return report, retryAt
}

// onlyBurdenFailed says whether the pass got past freeing the Node and storing the decision. The writes that burden a Node come last.
func (p *pass) onlyBurdenFailed(decision lifecycle.Decision, failed v1alpha1.Write) bool {
	if decision.Status == nil {
		return false
	}
	if failed == v1alpha1.WriteRecord || failed == v1alpha1.WriteMemory {
		return false
	}
	if decision.HandBackLease && p.KeptLease != nil {
		return false
	}
	return !p.removesMarks(decision)
}

// skipRefusedMarks records that the drain goes on without the marks that admission has refused. ok is false if the drain cannot go on.
// The drain keeps its place under the rate limit, and the next pass takes its next step.
func (p *pass) skipRefusedMarks(ctx context.Context, decision lifecycle.Decision, failure *v1alpha1.WriteFailure) (next lifecycle.Decision, ok bool) {
	status := lifecycle.WithoutRefusedMarks(p.Snapshot, decision, failure, p.now())
	if status == nil {
		return lifecycle.Decision{}, false
	}
	if err := p.writeStatus(ctx, status); err != nil {
		return lifecycle.Decision{}, false
	}
	return lifecycle.Decision{Status: status, WakeAt: p.now().Add(minRetryPause)}, true
}

// recordFailure writes the status with the failure, and says whether that worked. A Node that is stuck gives up its place under the
// rate limit, so that others can go. Only a drain whose record does not show the failure keeps its place.
func (p *pass) recordFailure(ctx context.Context, status *v1alpha1.NodeCleanupStatus, failure *v1alpha1.WriteFailure) bool {
	recorded := false
	if p.Record != nil {
		err := p.writeStatus(ctx, lifecycle.WithWriteFailure(*status, failure))
		recorded = err == nil
	}
	if recorded || !p.isDraining() {
		p.limits.freePlace(p.key.UID)
	}
	return recorded
}

func (p *pass) recordedFailure() *v1alpha1.WriteFailure {
	if p.Record == nil {
		return nil
	}
	return p.Record.Status.WriteFailure
}

// clearFailure follows a write to the Node that has succeeded. The state machine clears the failure of a read.
func (p *pass) clearFailure(ctx context.Context) error {
	failure := p.recordedFailure()
	if failure == nil || failure.Write == v1alpha1.WriteRead {
		return nil
	}
	return p.writeStatus(ctx, lifecycle.WithWriteFailure(p.Record.Status, nil))
}

func (p *pass) setFailures(failures Failures) {
	if failures == p.state.failures {
		return
	}
	p.states.update(p.key, func(state *nodeState) {
		state.failures = failures
		if p.Policy != nil {
			state.failingPolicy = p.Policy.Name
		}
	})
	if !equality.Semantic.DeepEqual(failures.Reported, p.state.failures.Reported) {
		p.scheduleHousekeeping()
	}
	p.state.failures = failures
}

// WriteFailures returns the writes and reads that keep failing, the oldest first, by policy. Those under "" belong to none.
func (e *Engine) WriteFailures() map[string][]v1alpha1.WriteFailure {
	e.states.mu.Lock()
	defer e.states.mu.Unlock()
	byPolicy := map[string][]v1alpha1.WriteFailure{}
	for _, state := range e.states.byKey {
		if failure := state.failures.Reported; failure != nil {
			byPolicy[state.failingPolicy] = append(byPolicy[state.failingPolicy], *failure)
		}
	}
	for _, failures := range byPolicy {
		slices.SortFunc(failures, func(a, b v1alpha1.WriteFailure) int {
			return cmp.Or(a.Since.Compare(b.Since.Time), cmp.Compare(a.Message, b.Message))
		})
	}
	return byPolicy
}
