package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// The pause before a retry doubles from firstRetry, which lets a cache catch up, to longestRetry.
	firstRetry   = 100 * time.Millisecond
	longestRetry = 15 * time.Second
	// reportAfter that many failures in a row, a conflict or an outage is no longer a passing one.
	reportAfter    = 5
	longestMessage = 600
)

// Failures counts the failures in a row of one piece of work. The zero value has none.
type Failures struct {
	attempts int
	// Reported is set once a person should know.
	Reported *v1alpha1.WriteFailure
}

// After returns the count with one more failure, and when to try again. The write is empty for a read.
func (f Failures) After(write v1alpha1.Write, err error, now time.Time) (Failures, time.Time) {
	retryAt := now.Add(min(firstRetry<<min(f.attempts, 10), longestRetry))
	f.attempts++
	message := text.Clip(text.Line(err.Error()), longestMessage)
	refused := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	switch again := f.Reported != nil && f.Reported.Write == write; {
	case write == "", again && text.SameGist(f.Reported.Message, message):
	case again:
		f.Reported = &v1alpha1.WriteFailure{Write: write, Message: message, Since: f.Reported.Since}
	case refused || f.attempts >= reportAfter:
		f.Reported = &v1alpha1.WriteFailure{Write: write, Message: message, Since: metav1.NewMicroTime(now.Truncate(time.Microsecond))}
	}
	return f, retryAt
}

type writeError struct {
	error
	write v1alpha1.Write
}

func (e writeError) Unwrap() error { return e.error }

// wrote follows every write, and says of its error which write that was.
func (p *pass) wrote(write v1alpha1.Write, err error) error {
	if p.leaseIsLast = false; err != nil {
		return writeError{err, write}
	}
	return nil
}

// fail has the pass repeated with the same answer, ever more slowly. A write that keeps failing is reported.
func (p *pass) fail(ctx context.Context, decision lifecycle.Decision, err error) Result {
	failed, _ := errors.AsType[writeError](err)
	failures := p.state.failures
	failures.Reported = cmp.Or(failures.Reported, p.recordedFailure())
	known := failures.Reported
	failures, retryAt := failures.After(failed.write, err, p.now())
	p.setFailures(failures)
	retry := Result{Decision: lifecycle.Decision{WakeAt: retryAt}, Err: err}
	failure := failures.Reported
	if failure == nil || failure.Write != failed.write {
		return retry
	}

	if failure != known {
		p.event(p.key, corev1.EventTypeWarning, string(v1alpha1.ReasonWriteFailed), failure.Message)
	}
	// A write that burdens the Node comes last, so all else is recorded, and the checks can go on.
	checksGoOn := decision.Status != nil && failed.write != v1alpha1.WriteRecord && failed.write != v1alpha1.WriteMemory &&
		(p.Node == nil || p.Node.Marks.Within(decision.Marks) == p.Node.Marks)
	status := decision.Status
	if !checksGoOn && p.Record != nil {
		status = &p.Record.Status
	}
	noted := p.Record != nil && p.writeStatus(ctx, lifecycle.WithWriteFailure(*status, failure)) == nil
	if noted || p.Record == nil || p.Record.Status.Phase != v1alpha1.PhaseDraining {
		p.limits.freePlace(p.key.UID)
	}
	if !noted || !checksGoOn {
		return retry
	}
	decision.Ask, decision.WakeAt = nil, retryAt
	p.end(decision)
	return Result{Decision: decision, Answer: p.Answer, Err: err}
}

func (p *pass) recordedFailure() *v1alpha1.WriteFailure {
	if p.Record == nil {
		return nil
	}
	return p.Record.Status.WriteFailure
}

// clearFailure follows a write to the Node that has succeeded.
func (p *pass) clearFailure(ctx context.Context) error {
	if p.recordedFailure() == nil {
		return nil
	}
	return p.writeStatus(ctx, lifecycle.WithWriteFailure(p.Record.Status, nil))
}

func (p *pass) setFailures(failures Failures) {
	if failures == p.state.failures {
		return
	}
	p.states.with(p.key, func(state *nodeState) {
		if state.failures = failures; p.Policy != nil {
			state.failingPolicy = p.Policy.Name
		}
	})
	if !equality.Semantic.DeepEqual(failures.Reported, p.state.failures.Reported) {
		p.touch()
	}
	p.state.failures = failures
}

// WriteFailures returns the writes that keep failing, the oldest first, by policy. Those under "" belong to none.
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
