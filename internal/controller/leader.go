package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/leaderelection"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"nodecleanup.dev/node-cleanup/internal/engine"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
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
	settings.LeaderElectionResourceLockInterface, settings.RenewDeadline = lock, new(renewDeadline)
	fenced := rest.CopyConfig(config)
	fenced.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return fence{next: next, mayWrite: lock.mayWrite, namespace: settings.LeaderElectionNamespace}
	})
	if mgr, err = manager.New(fenced, settings); err != nil {
		return nil, nil, err
	}
	// The real lock comes last, as it needs the manager's event recorder. Its own client is not fenced.
	lock.Interface, err = leaderelection.NewResourceLock(rest.CopyConfig(config), mgr, leaderelection.Options{
		LeaderElection: true, LeaderElectionID: settings.LeaderElectionID, LeaderElectionNamespace: settings.LeaderElectionNamespace, RenewDeadline: renewDeadline,
	})
	return mgr, lock.mayWrite, err
}

// leaderLock knows how long the Lease is good for. client-go does not: after a freeze it leads on for a whole renew deadline.
type leaderLock struct {
	resourcelock.Interface
	clock clock.PassiveClock

	mu sync.Mutex
	// renewedAt is when the last successful renewal was begun, or zero if the Lease is not held.
	renewedAt time.Time
	lost      bool
}

func (l *leaderLock) mayWrite() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.lost:
		return errLeaseLost
	case l.renewedAt.IsZero():
		return errNotLeading
	// Round(0) compares by the wall clock, since a paused VM's monotonic clock may stand still.
	case max(l.clock.Since(l.renewedAt), l.clock.Now().Round(0).Sub(l.renewedAt)) >= renewDeadline:
		return errLeaseOverdue
	}
	return nil
}

// Get fails for good once another replica may have led, as what this one has counted is then stale.
// So the elector can neither take the Lease back nor release another's, and it ends the manager.
func (l *leaderLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	notOurs := apierrors.IsNotFound(err) || err == nil && record.HolderIdentity != l.Identity()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost = l.lost || notOurs && !l.renewedAt.IsZero(); l.lost {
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

func (l *leaderLock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	l.mu.Lock()
	lost, releasing := l.lost, record.HolderIdentity != l.Identity()
	if releasing {
		// Another replica may lead before the reply comes.
		l.renewedAt = time.Time{}
	}
	l.mu.Unlock()
	if lost {
		// The elector renews without a Get, and would overwrite the Lease that the last one read.
		return errLeaseLost
	}
	begun := l.clock.Now()
	if err := send(ctx, record); err != nil || releasing {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewedAt = begun
	return nil
}

// fence refuses writes to the API server while mayWrite objects.
type fence struct {
	next      http.RoundTripper
	mayWrite  func() error
	namespace string
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := f.mayWrite(); err != nil && !f.exempts(request) {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, fmt.Errorf("not sent: %w", err)
	}
	return f.next.RoundTrip(request)
}

// exempts passes reads, the reviews by which a standby guards its metrics, and the election's events, which alone use the core API.
func (f fence) exempts(request *http.Request) bool {
	paths := []string{"/apis/authentication.k8s.io/", "/apis/authorization.k8s.io/", "/api/v1/namespaces/" + f.namespace + "/events"}
	// The API server's address may have a path of its own.
	return request.Method == http.MethodGet || slices.ContainsFunc(paths, func(path string) bool { return strings.Contains(request.URL.Path, path) })
}

// fencedEtcd holds the one write that goes past the API server to the same rule.
type fencedEtcd struct {
	engine.Etcd
	mayWrite func() error
}

func (f fencedEtcd) RemoveEtcdMember(ctx context.Context, p *policy.Policy, node *nodes.Node, cluster []*nodes.Node, id string) error {
	if err := f.mayWrite(); err != nil {
		return err
	}
	return f.Etcd.RemoveEtcdMember(ctx, p, node, cluster, id)
}
