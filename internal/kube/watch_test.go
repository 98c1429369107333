package kube

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// watchRig is a Watch of Secrets on a server that cannot stream lists.
type watchRig struct {
	*Watch
	stream *watch.FakeWatcher
	lists  int
	// fault, if set, answers in place of the server.
	fault    func(context.Context) (watch.Interface, error)
	failures []error
}

func startWatchRig(t *testing.T) *watchRig {
	r := &watchRig{}
	r.Watch = &Watch{
		Synced: make(chan struct{}), what: "Secrets", example: &corev1.Secret{},
		store:    newObjectCache(func(_, _ *corev1.Secret) bool { return true }, func() {}),
		onChange: func(failure error) { r.failures = append(r.failures, failure) },
		list: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			r.lists++
			return &corev1.SecretList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}}, nil
		},
		open: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if options.SendInitialEvents != nil {
				refusal := watch.NewFakeWithChanSize(1, false)
				refusal.Error(&apierrors.NewInternalError(errors.New("etcd is too old")).ErrStatus)
				return refusal, nil
			}
			if r.fault != nil {
				return r.fault(ctx)
			}
			r.stream = watch.NewFake()
			return r.stream, nil
		},
	}
	go r.run(t.Context())
	r.pass(2 * time.Second)
	if !r.IsCurrent() || len(r.failures) > 0 {
		t.Fatalf("the watch has not started well: %v", r.failures)
	}
	return r
}

// pass moves the test's virtual clock.
func (*watchRig) pass(span time.Duration) {
	time.Sleep(span)
	synctest.Wait()
}

//nolint:unparam // Each fault must have the signature of a watch.
func TestAWatchThatCannotBeRenewedIsFailingUntilItHasListedAgain(t *testing.T) {
	for cause, fault := range map[string]func(context.Context) (watch.Interface, error){
		"connection refused": func(context.Context) (watch.Interface, error) { return nil, syscall.ECONNREFUSED },
		"slow down": func(context.Context) (watch.Interface, error) {
			return nil, apierrors.NewTooManyRequests("slow down", 1)
		},
		"connection broke": func(context.Context) (watch.Interface, error) { return watch.NewEmptyWatch(), nil },
		"did not answer": func(ctx context.Context) (watch.Interface, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		},
	} {
		t.Run(cause, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := startWatchRig(t)
				r.fault = fault
				r.stream.Stop()
				r.pass(0)
				if r.IsCurrent() {
					t.Error("a closed watch counts as current")
				}
				r.pass(time.Minute)
				if r.IsCurrent() || len(r.failures) != 1 || !strings.Contains(r.Failure().Error(), cause) {
					t.Fatalf("the failures are %v", r.failures)
				}
				r.fault = nil
				lists := r.lists
				r.pass(time.Minute)
				if !r.IsCurrent() || r.Failure() != nil || r.lists == lists {
					t.Errorf("after %d more lists, the failures are %v", r.lists-lists, r.failures)
				}
			})
		})
	}
}

func TestAWatchThatEndsInAnErrorOrNeverEndsIsFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startWatchRig(t)
		r.stream.Error(&apierrors.NewInternalError(errors.New("unable to decode")).ErrStatus)
		r.pass(0)
		if r.IsCurrent() || r.Failure() == nil {
			t.Error("an error in the stream went unnoticed")
		}
		r.failures = nil
		r.pass(11 * time.Minute)
		if len(r.failures) < 2 || !strings.Contains(r.failures[1].Error(), "stopped sending") {
			t.Errorf("the failures of a stream that outlasts its time are %v", r.failures)
		}
	})
}

func TestARenewedOrExpiredWatchIsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startWatchRig(t)
		r.stream.Stop()
		r.pass(2 * time.Second)
		if !r.IsCurrent() || r.lists != 1 {
			t.Errorf("a renewal took %d lists", r.lists-1)
		}
		r.stream.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
		r.pass(0)
		if r.IsCurrent() {
			t.Error("an expired watch counts as current")
		}
		r.pass(2 * time.Second)
		if !r.IsCurrent() || len(r.failures) > 0 {
			t.Errorf("the failures are %v", r.failures)
		}
	})
}
