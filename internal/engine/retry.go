package engine

import (
	"errors"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// The pause before a retry doubles from minRetryPause, which lets a cache catch up, to maxRetryPause.
	minRetryPause = 100 * time.Millisecond
	maxRetryPause = 15 * time.Second
	// maxDoublings keeps the pause from overflowing.
	maxDoublings = 10
	// After reportAfterAttempts failures in a row, a conflict or an outage is no longer a passing one.
	reportAfterAttempts = 5
	maxMessageLength    = 600
)

// Failures counts the failures in a row of one piece of work. The zero value has none.
type Failures struct {
	attempts int
	// Reported is set once a person should know.
	Reported *v1alpha1.WriteFailure
}

// After returns the count with one more failure, and when to try again. A failure with no kind of write is never reported.
func (f Failures) After(write v1alpha1.Write, err error, now time.Time) (Failures, time.Time) {
	doublings := min(f.attempts, maxDoublings)
	pause := min(minRetryPause<<doublings, maxRetryPause)
	f.attempts++
	f.Reported = f.nextReport(write, err, now)
	return f, now.Add(pause)
}

// nextReport returns Reported itself unless there is something new to tell.
func (f Failures) nextReport(write v1alpha1.Write, err error, now time.Time) *v1alpha1.WriteFailure {
	if write == "" {
		return f.Reported
	}
	message := text.Clip(text.Line(err.Error()), maxMessageLength)
	if f.Reported != nil && f.Reported.Write == write {
		if text.SameGist(f.Reported.Message, message) {
			return f.Reported
		}
		return &v1alpha1.WriteFailure{Write: write, Message: message, Since: f.Reported.Since}
	}
	if isReportedAtOnce(err) || f.attempts >= reportAfterAttempts {
		since := metav1.NewMicroTime(now.Truncate(time.Microsecond))
		return &v1alpha1.WriteFailure{Write: write, Message: message, Since: since}
	}
	return f.Reported
}

// isReportedAtOnce says whether a retry is unlikely to help, or whether several would take too long.
func isReportedAtOnce(err error) bool {
	if failed, ok := errors.AsType[requestError](err); ok && failed.slow {
		return true
	}
	// A webhook that is down may hold each attempt up for half a minute. The API server has no status reason for that.
	if apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook") {
		return true
	}
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}
