package controller

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// twoClocks is a wall clock and a monotonic one that can be moved apart.
type twoClocks struct {
	wall      time.Time
	monotonic time.Duration
	// readings stands in for the monotonic reading that a real time.Time carries.
	readings map[time.Time]time.Duration
}

func (c *twoClocks) Now() time.Time {
	if _, read := c.readings[c.wall]; !read {
		c.readings[c.wall] = c.monotonic
	}
	return c.wall
}

func (c *twoClocks) Since(t time.Time) time.Duration { return c.monotonic - c.readings[t] }

func (c *twoClocks) step(wall, monotonic time.Duration) {
	c.wall, c.monotonic = c.wall.Add(wall), c.monotonic+monotonic
}

// storedLease is a Lease on an API server, as the replica "us" sees it.
type storedLease struct {
	resourcelock.Interface
	holder string
	err    error
	// beforeReply runs between a write and its reply.
	beforeReply func()
}

func (s *storedLease) Identity() string { return "us" }

func (s *storedLease) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	if s.err != nil {
		return nil, nil, s.err
	}
	return &resourcelock.LeaderElectionRecord{HolderIdentity: s.holder}, nil, nil
}

func (s *storedLease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return s.Update(ctx, record)
}

func (s *storedLease) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	if s.err == nil {
		s.holder = record.HolderIdentity
		s.beforeReply()
	}
	return s.err
}

func TestAReplicaMayWriteOnlyWhileItsLeaseIsGood(t *testing.T) {
	type step func(*testing.T, *leaderLock, *storedLease, *twoClocks)
	expect := func(t *testing.T, what string, got, want error) {
		t.Helper()
		if !errors.Is(got, want) {
			t.Errorf("%s returned %v, want %v", what, got, want)
		}
	}
	create := func(t *testing.T, l *leaderLock, _ *storedLease, _ *twoClocks) {
		expect(t, "Create", l.Create(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: "us"}), nil)
	}
	update := func(holder string, want error) step {
		return func(t *testing.T, l *leaderLock, s *storedLease, _ *twoClocks) {
			before := s.holder
			expect(t, "Update", l.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: holder}), want)
			if want != nil && s.holder != before {
				t.Errorf("the Lease passed from %q to %q", before, s.holder)
			}
		}
	}
	get := func(want error) step {
		return func(t *testing.T, l *leaderLock, _ *storedLease, _ *twoClocks) {
			_, _, err := l.Get(t.Context())
			expect(t, "Get", err, want)
		}
	}
	move := func(wall, monotonic time.Duration) step {
		return func(_ *testing.T, _ *leaderLock, _ *storedLease, c *twoClocks) { c.step(wall, monotonic) }
	}
	wait := func(d time.Duration) step { return move(d, d) }
	heldBy := func(holder string) step {
		return func(_ *testing.T, _ *leaderLock, s *storedLease, _ *twoClocks) { s.holder = holder }
	}
	failWith := func(err error) step {
		return func(_ *testing.T, _ *leaderLock, s *storedLease, _ *twoClocks) { s.err = err }
	}
	slowReplies := func(_ *testing.T, _ *leaderLock, s *storedLease, c *twoClocks) {
		s.beforeReply = func() { c.step(renewDeadline, renewDeadline) }
	}
	renew, almost := update("us", nil), renewDeadline-time.Millisecond
	down, notFound := errors.New("connection refused"), apierrors.NewNotFound(coordinationv1.Resource("leases"), "node-cleanup")

	for _, test := range []struct {
		name  string
		steps []step
		want  error
	}{
		{"a standby", []step{heldBy("other"), get(nil)}, errNotLeading},
		{"a standby that takes over", []step{heldBy("other"), get(nil), renew}, nil},
		{"the first leader", []step{failWith(notFound), get(notFound), failWith(nil), create}, nil},
		{"just before the deadline", []step{create, wait(almost)}, nil},
		{"at the deadline", []step{create, wait(renewDeadline)}, errLeaseOverdue},
		{"a renewal moves the deadline", []step{create, wait(almost), renew, wait(almost)}, nil},
		{"a failed renewal does not", []step{create, wait(almost), failWith(down), update("us", down), wait(almost)}, errLeaseOverdue},
		{"a renewal counts from when it was begun", []step{slowReplies, renew}, errLeaseOverdue},
		{"the monotonic clock stood still", []step{create, move(time.Minute, 0)}, errLeaseOverdue},
		{"the wall clock was set back", []step{create, move(-time.Hour, time.Minute)}, errLeaseOverdue},
		{"frozen while nobody else led", []step{create, wait(time.Hour), get(nil), renew}, nil},
		{"a failed read loses nothing", []step{create, failWith(down), get(down)}, nil},
		{"released", []step{create, update("", nil)}, errNotLeading},
		{"released, with no reply", []step{create, failWith(down), update("", down)}, errNotLeading},
		{"another leads", []step{create, heldBy("other"), get(errLeaseLost), update("us", errLeaseLost), update("", errLeaseLost)}, errLeaseLost},
		{"another has led and left", []step{create, wait(time.Hour), heldBy(""), get(errLeaseLost), update("us", errLeaseLost), get(errLeaseLost)}, errLeaseLost},
		{"the Lease was deleted", []step{create, failWith(notFound), get(errLeaseLost)}, errLeaseLost},
	} {
		t.Run(test.name, func(t *testing.T) {
			clocks := &twoClocks{wall: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), readings: map[time.Time]time.Duration{}}
			lease := &storedLease{beforeReply: func() {}}
			lock := &leaderLock{Interface: lease, clock: clocks}
			for _, step := range test.steps {
				step(t, lock, lease, clocks)
			}
			expect(t, "mayWrite", lock.mayWrite(), test.want)
		})
	}
}

func TestAStandbySendsNoWriteUnlessLeaderElectionIsOff(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	for _, elect := range []bool{true, false} {
		settings := manager.Options{LeaderElection: elect, LeaderElectionID: "node-cleanup", LeaderElectionNamespace: "ours"}
		settings.Metrics.BindAddress = "0"
		mgr, mayWrite, err := newManager(&rest.Config{Host: server.URL}, settings, &twoClocks{})
		if err != nil {
			t.Fatal(err)
		}
		if err := mayWrite(); (err != nil) != elect {
			t.Errorf("with leader election %t, mayWrite returned %v", elect, err)
		}
		for _, test := range []struct {
			method, path string
			fenced       bool
		}{
			{http.MethodGet, "/api/v1/nodes", false},
			{http.MethodPost, "/apis/authentication.k8s.io/v1/tokenreviews", false},
			{http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", false},
			{http.MethodPost, "/k8s/clusters/a/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", false},
			{http.MethodPost, "/api/v1/namespaces/ours/events", false},
			{http.MethodPost, "/apis/events.k8s.io/v1/namespaces/default/events", true},
			{http.MethodPost, "/api/v1/namespaces/ours/pods/events/eviction", true},
			{http.MethodPost, "/api/v1/nodes", true},
			{http.MethodPatch, "/api/v1/nodes/a", true},
			{http.MethodDelete, "/api/v1/nodes/a", true},
			{http.MethodPut, "/apis/nodecleanup.dev/v1alpha1/nodecleanups/a/status", true},
		} {
			request, err := http.NewRequestWithContext(t.Context(), test.method, server.URL+test.path, http.NoBody)
			if err != nil {
				t.Fatal(err)
			}
			var want error
			if elect && test.fenced {
				want = errNotLeading
			}
			reply, err := mgr.GetHTTPClient().Do(request)
			if err == nil {
				_ = reply.Body.Close()
			}
			if !errors.Is(err, want) {
				t.Errorf("with leader election %t, %s %s returned %v, want %v", elect, test.method, test.path, err, want)
			}
		}
	}
}
