package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/leaderelection"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// renewDeadline is controller-runtime's default. Other replicas wait 15 s, which leaves a request 5 s to arrive.
const renewDeadline = 10 * time.Second

var (
	errNotLeading   = errors.New("this replica does not hold the leader Lease")
	errLeaseOverdue = fmt.Errorf("this replica has not renewed the leader Lease for %s", renewDeadline)
	errLeaseLost    = errors.New("the leader Lease was taken over or deleted since this replica held it")
)

// newManager returns a manager whose clients write only while mayWrite returns nil.
func newManager(config *rest.Config, settings manager.Options, clock clock.PassiveClock) (mgr manager.Manager, mayWrite func() error, err error) {
	if !settings.LeaderElection {
		mgr, err = manager.New(config, settings)
		return mgr, func() error { return nil }, err
	}

	lock := &leaderLock{clock: clock}
	settings.LeaderElectionResourceLockInterface = lock
	settings.RenewDeadline = new(renewDeadline)
	fenced := rest.CopyConfig(config)
	fenced.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return fence{next: next, mayWrite: lock.mayWrite, namespace: settings.LeaderElectionNamespace}
	})
	mgr, err = manager.New(fenced, settings)
	if err != nil {
		return nil, nil, err
	}

	// The real lock comes last, as it needs the manager's event recorder. The lock's own client is not fenced.
	lock.Interface, err = leaderelection.NewResourceLock(rest.CopyConfig(config), mgr, leaderelection.Options{
		LeaderElection:          true,
		LeaderElectionID:        settings.LeaderElectionID,
		LeaderElectionNamespace: settings.LeaderElectionNamespace,
		RenewDeadline:           renewDeadline,
	})
	return mgr, lock.mayWrite, err
}

// leaderLock knows how long the Lease is good for. client-go does not: after a freeze its elector leads on for a whole renew deadline.
type leaderLock struct {
	resourcelock.Interface
	clock clock.PassiveClock

	mu sync.Mutex
	// renewedAt is when the last successful renewal was begun, or zero if the Lease is not held.
	renewedAt time.Time
	// lost is set for good once another replica may have led after this one.
	lost bool
}

func (l *leaderLock) mayWrite() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost {
		return errLeaseLost
	}
	if l.renewedAt.IsZero() {
		return errNotLeading
	}
	// A paused VM's monotonic clock may stand still, and a wall clock may be set back, so the longer age counts.
	monotonicAge := l.clock.Since(l.renewedAt)
	wallAge := l.clock.Now().Round(0).Sub(l.renewedAt) // Round(0) strips the monotonic reading.
	if max(monotonicAge, wallAge) >= renewDeadline {
		return errLeaseOverdue
	}
	return nil
}

// Get fails for good once another replica may have led, as what this one has counted is then stale.
// So the elector can neither take the Lease back nor release another's, and ends the manager.
func (l *leaderLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	deleted := apierrors.IsNotFound(err)
	notOurs := err == nil && record.HolderIdentity != l.Identity()

	l.mu.Lock()
	defer l.mu.Unlock()
	wasLeading := !l.renewedAt.IsZero()
	if wasLeading && (deleted || notOurs) {
		l.lost = true
	}
	if l.lost {
		return nil, nil, errLeaseLost
	}
	return record, raw, err
}

func (l *leaderLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *leaderLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

// leaseWriter is the real lock's Create or Update.
type leaseWriter func(context.Context, resourcelock.LeaderElectionRecord) error

// write takes, renews or releases the Lease, and notes from when the Lease is good.
func (l *leaderLock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send leaseWriter) error {
	releasing := record.HolderIdentity != l.Identity()

	l.mu.Lock()
	lost := l.lost
	if releasing {
		// Another replica may lead before the reply comes.
		l.renewedAt = time.Time{}
	}
	l.mu.Unlock()
	if lost {
		// The elector renews without a Get, and would overwrite the Lease that the last Get read.
		return errLeaseLost
	}

	begun := l.clock.Now()
	if err := send(ctx, record); err != nil {
		return err
	}
	if releasing {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewedAt = begun
	return nil
}
