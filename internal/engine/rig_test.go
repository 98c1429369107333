package engine_test

import (
	"context"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/engine"
	"nodecleanup.dev/node-cleanup/internal/engine/offline"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/match"
	"nodecleanup.dev/node-cleanup/internal/existence/trust"
	"nodecleanup.dev/node-cleanup/internal/existence/trust/sourceset"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/test/doubles/providerdouble"
)

const interval = 150 * time.Second

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// rig is the engine on a cluster in memory, under a default policy in Automatic. It notes each request, and fails those in fails.
type rig struct {
	*offline.Cluster
	t      *testing.T
	clock  *offline.Clock
	engine *engine.Engine
	memory *existence.Memory
	saved  uint64
	cloud  *providerdouble.Provider
	policy v1alpha1.NodeCleanupPolicy

	fails    map[string]error
	requests []string
	events   []string
	renewing map[string]bool
	keptFor  map[string]types.UID
	// gone holds the Nodes that are deleted although the cache still has them. While watchLags, a delete only adds to it.
	gone      map[string]bool
	watchLags bool
	// before is called ahead of each request.
	before func(request string)
	// lag is how long all slow requests have taken. The engine's time is ahead of the clock by that much.
	lag time.Duration
	// slowPods, if set, take the place of the one pod that each Node has.
	slowPods *slowPods
}

func (r *rig) now() time.Time { return r.clock.Now().Add(r.lag) }

// onClock converts the engine's time to the clock's.
func (r *rig) onClock(at time.Time) time.Time {
	if at.IsZero() {
		return at
	}
	return at.Add(-r.lag)
}

// laggingScheduler lets time pass within a request.
type laggingScheduler struct {
	*offline.Scheduler
	rig *rig
}

func (s laggingScheduler) Now() time.Time { return s.rig.now() }

func (s laggingScheduler) Repeat(ctx context.Context, step func(context.Context) time.Time) (wake func()) {
	return s.Scheduler.Repeat(ctx, func(ctx context.Context) time.Time { return s.rig.onClock(step(ctx)) })
}

func newRig(t *testing.T) *rig {
	r := &rig{
		t: t, clock: offline.NewClock(start), memory: &existence.Memory{}, cloud: &providerdouble.Provider{},
		fails: map[string]error{}, renewing: map[string]bool{}, keptFor: map[string]types.UID{}, gone: map[string]bool{}, before: func(string) {},
	}
	r.Cluster = offline.NewCluster(nil, r.leases, nil, nil)
	r.policy.Name, r.policy.Spec.Mode = "all", v1alpha1.ModeAutomatic
	r.add("witness", nodes.Ready)
	r.cloud.Machines, r.renewing["witness"] = []infra.Machine{{ID: "fake://witness", State: infra.StateRunning}}, true
	return r
}

// add creates a Node with no machine. No two have failed together.
func (r *rig) add(name string, health nodes.Health, edits ...func(*nodes.Node)) nodes.Key {
	node := &nodes.Node{Name: name, UID: types.UID(name), ProviderID: "fake://" + name, Health: health, Since: start.AddDate(0, 0, -1-len(r.Nodes()))}
	for _, edit := range edits {
		edit(node)
	}
	r.Put(node)
	return node.Key()
}

func (r *rig) run(span time.Duration) {
	if ctx := r.t.Context(); r.engine == nil {
		reconcile := func(key nodes.Key) time.Time { return r.onClock(r.engine.Reconcile(ctx, key).WakeAt) }
		scheduler := laggingScheduler{offline.NewScheduler(ctx, r.clock, reconcile), r}
		observer := engine.Observer{Event: func(_ nodes.Key, eventType, reason, note string) {
			r.events = append(r.events, eventType+" "+reason+": "+note)
		}}
		r.engine = engine.Start(ctx, engine.Config{Cluster: r, Sources: r, Scheduler: scheduler, Observer: observer, Memory: r.memory}, r.Records(""))
		r.OnChange = r.engine.NodeChanged
		r.engine.SetPolicies(ctx, policy.NewSet(policy.Resolve(&r.policy, false)))
	}
	r.clock.RunUntil(r.clock.Now().Add(span), r.t.Failed)
}

func (r *rig) count(request string) int {
	return len(slices.DeleteFunc(slices.Clone(r.requests), func(other string) bool { return other != request }))
}

func (r *rig) request(name string) error {
	r.before(name)
	r.requests = append(r.requests, name)
	return r.fails[name]
}

func (r *rig) leases(_ context.Context, names []string) (map[string]nodes.Lease, error) {
	leases := map[string]nodes.Lease{}
	for _, name := range names {
		lease := nodes.Lease{KeptFor: r.keptFor[name]}
		if r.renewing[name] {
			lease.RenewTime = r.now()
		}
		leases[name] = lease
	}
	return leases, nil
}

func (r *rig) Groups(context.Context, *policy.Policy, existence.Groups) existence.Groups {
	source, err := match.New(r.cloud, providerdouble.Traits(), nil, nil)
	if err != nil {
		r.t.Fatal(err)
	}
	config := sourceset.Config{Kind: "fake", Sources: []sourceset.Source{{Name: "fake", Source: source}}, Memory: r.memory, Leases: r.leases, Now: r.now}
	return existence.Groups{{Checker: trust.New(config), Kind: "fake"}}
}

func (*rig) NoSourceFix(*nodes.Node, existence.Pool) string { return "Add a source." }

func (r *rig) MissingRights(context.Context) (lifecycle.Access, error) {
	return lifecycle.Access{}, r.fails["check rights"]
}

func (r *rig) Workload(context.Context, *nodes.Node) (*lifecycle.Workload, error) {
	if r.slowPods != nil {
		return &lifecycle.Workload{Evictable: slices.Clone(r.slowPods.left)}, r.request("list pods")
	}
	return &lifecycle.Workload{Evictable: make([]metav1.ObjectMeta, 1)}, r.request("list pods")
}

// Departed knows a Node only once its record says that it is deleted, as the operator's cache does.
func (r *rig) Departed(key nodes.Key) *nodes.Node {
	r.before("look up the deleted Node")
	if record := r.Record(key); record == nil || record.Status.DeletedAt == nil {
		return nil
	}
	return r.Cluster.Departed(key)
}

func (r *rig) ReadNode(_ context.Context, name string) (*nodes.Node, error) {
	if r.gone[name] {
		return nil, r.request("read Node")
	}
	return r.Node(name), r.request("read Node")
}

func (r *rig) ReadLeases(ctx context.Context, names []string) (map[string]nodes.Lease, error) {
	if err := r.request("read Lease"); err != nil {
		return nil, err
	}
	return r.leases(ctx, names)
}

func (r *rig) Evict(ctx context.Context, _ *nodes.Node, pods []metav1.ObjectMeta) ([]string, error) {
	err := r.request("evict")
	if err != nil || r.slowPods == nil {
		return nil, err
	}
	return nil, r.slowPods.evict(ctx, pods)
}

func (r *rig) Mark(ctx context.Context, node *nodes.Node, want nodes.Marks) (*nodes.Node, error) {
	request := "unmark"
	switch {
	case want.OutOfService:
		request = "taint"
	case want.Cordon:
		request = "cordon"
	case want.Shutdown:
		request = "mark as shut down"
	}
	if err := r.request(request); err != nil {
		return nil, err
	}
	return r.Cluster.Mark(ctx, node, want)
}

func (r *rig) KeepLease(ctx context.Context, record *v1alpha1.NodeCleanup, _ *nodes.Node, _ nodes.Lease) (nodes.Lease, error) {
	if err := r.request("keep Lease"); err != nil {
		return nodes.Lease{}, err
	}
	name := record.Spec.NodeName
	r.keptFor[name] = record.Spec.NodeUID
	leases, err := r.leases(ctx, []string{name})
	return leases[name], err
}

func (r *rig) Delete(ctx context.Context, node *nodes.Node) error {
	if err := r.request("delete"); err != nil {
		return err
	}
	if r.watchLags {
		r.gone[node.Name] = true
		return nil
	}
	return r.Cluster.Delete(ctx, node)
}

func (r *rig) UpdateStatus(ctx context.Context, record *v1alpha1.NodeCleanup) error {
	if err := r.request("record " + string(record.Status.Phase)); err != nil {
		return err
	}
	return r.Cluster.UpdateStatus(ctx, record)
}

func (r *rig) SaveMemory(context.Context) error {
	if r.memory.Version() == r.saved {
		return nil
	}
	err := r.request("save memory")
	if err == nil {
		r.saved = r.memory.Version()
	}
	return err
}
