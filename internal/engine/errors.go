package engine

import (
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// A read that takes slowRead to fail is reported at once. The answer that called for the read would be too old before the fifth attempt.
const slowRead = 5 * time.Second

// requestError is the error of a request to the API server, with the kind of request.
type requestError struct {
	error
	write v1alpha1.Write
	// slow is true for a read that took slowRead or longer.
	slow bool
}

func (e requestError) Unwrap() error { return e.error }

// afterWrite must follow every write. It notes that the Lease is no longer the last thing read, and wraps an error with the kind of write.
func (p *pass) afterWrite(write v1alpha1.Write, err error) error {
	p.leaseIsLast = false
	if err == nil {
		return nil
	}
	return requestError{error: err, write: write}
}

// afterRead wraps the error, if any, of a read that began at that time.
func (p *pass) afterRead(began time.Time, err error) error {
	if err == nil {
		return nil
	}
	took := p.now().Sub(began)
	return requestError{error: err, write: v1alpha1.WriteRead, slow: took >= slowRead}
}

// failedWrite returns the kind of request that ended a pass with that error, or "" if no request failed.
func failedWrite(err error) v1alpha1.Write {
	if failed, ok := errors.AsType[requestError](err); ok {
		return failed.write
	}
	if errors.Is(err, ErrEndless) {
		return ""
	}
	// Every write wraps its error, so any other request was a read.
	return v1alpha1.WriteRead
}

// isAdmissionFailure says whether the API server itself has turned a write down. A webhook chooses the status code of its denial,
// and one that cannot be reached gives an internal error. So every status counts, except those that say nothing against the write.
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
