package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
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
	reportAfter = 5
	// A read that takes slowRead to fail is reported at once. The answer that called for it would be too old before the fifth attempt.
	slowRead       = 5 * time.Second
	longestMessage = 600
)

// Failures counts the failures in a row of one piece of work. The zero value has none.
type Failures struct {
	attempts int
	// Reported is set once a person should know.
	Reported *v1alpha1.WriteFailure
}

// After returns the count with one more failure, and when to try again. A failure with no kind of write is never reported.
func (f Failures) After(write v1alpha1.Write, err error, now time.Time) (Failures, time.Time) {
	retryAt := now.Add(min(firstRetry<<min(f.attempts, 10), longestRetry))
	f.attempts++
	message := text.Clip(text.Line(err.Error()), longestMessage)
	switch again := f.Reported != nil && f.Reported.Write == write; {
	case write == "", again && text.SameGist(f.Reported.Message, message):
	case again:
		f.Reported = &v1alpha1.WriteFailure{Write: write, Message: message, Since: f.Reported.Since}
	case isReportedAtOnce(err) || f.attempts >= reportAfter:
		f.Reported = &v1alpha1.WriteFailure{Write: write, Message: message, Since: metav1.NewMicroTime(now.Truncate(time.Microsecond))}
	}
	return f, retryAt
}

func isReportedAtOnce(err error) bool {
	failed, _ := errors.AsType[writeError](err)
	if failed.slow {
		return true
	}
	// A webhook that is down may hold each attempt up for half a minute. The API server has no status reason for that.
	if apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook") {
		return true
	}
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

type writeError struct {
	error
	write v1alpha1.Write
	// slow is true for a read that took slowRead or longer.
	slow bool
}

func (e writeError) Unwrap() error { return e.error }

// wrote follows every write, and says of its error which write that was.
func (p *pass) wrote(write v1alpha1.Write, err error) error {
	p.leaseIsLast = false
	if err == nil {
		return nil
	}
	return writeError{error: err, write: write}
}

// didRead follows a read that began at that time, and marks its error as a read's.
func (p *pass) didRead(began time.Time, err error) error {
	if err == nil {
		return nil
	}
	return writeError{error: err, write: v1alpha1.WriteRead, slow: p.now().Sub(began) >= slowRead}
}

// fail has the pass repeated with the same answer, ever more slowly. A write or a read that keeps failing is reported.
func (p *pass) fail(ctx context.Context, decision lifecycle.Decision, err error) Result {
	failed, isMarked := errors.AsType[writeError](err)
	if !isMarked && !errors.Is(err, ErrEndless) {
		// Every write marks its error, so any other request was a read.
		failed.write = v1alpha1.WriteRead
	}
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
		p.event(p.key, corev1.EventTypeWarning, string(failure.Write.Reason()), failure.Message)
	}
	// A write that burdens the Node comes last, so all else is recorded, and the checks can go on.
	checksGoOn := decision.Status != nil && failed.write != v1alpha1.WriteRecord && failed.write != v1alpha1.WriteMemory &&
		(p.Node == nil || p.Node.Marks.Within(decision.Marks) == p.Node.Marks)
	if checksGoOn && failed.write == v1alpha1.WriteMarks && isAdmissionFailure(err) {
		status := lifecycle.WithoutRefusedMarks(p.Snapshot, decision, failure, p.now())
		if status != nil && p.writeStatus(ctx, status) == nil {
			// The drain keeps its place under the rate limit, and the next pass takes its next step.
			decision = lifecycle.Decision{Status: status, WakeAt: p.now().Add(firstRetry)}
			p.end(decision)
			return Result{Decision: decision, Answer: p.Answer, Err: err}
		}
	}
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

// isAdmissionFailure says whether the API server itself has turned a write down. A webhook chooses the status code of its denial,
// and one that cannot be reached gives an internal error, so this names the answers that say nothing against the write.
func isAdmissionFailure(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return false
	}
	return !apierrors.IsTooManyRequests(err) && !apierrors.IsUnauthorized(err)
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
